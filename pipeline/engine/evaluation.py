"""Evaluating candidates: one after another, or on the cores that no other cell is using."""

import math
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..common.errors import Diverged
from ..common.helpers import dismiss, helper_pool, signals_blocked
from ..config.settings import ApplicationSettings
from .application import Application, measured
from .clock import Clock, Spent
from .metrics import Metric
from .space import Design, design_text

WORTH_HELP = 1.0  # Seconds. A shorter search would gain less from helpers than they cost.
_inherited: list["Evaluator"] = []  # What a helper was forked from.


@dataclass
class Evaluator:
    application: Application[Any]
    settings: ApplicationSettings
    metric: Metric
    rng: Callable[..., np.random.Generator]
    cores: Callable[[], int]  # That this cell may use just now.
    _helpers: tuple[int, ProcessPoolExecutor] | None = field(default=None, init=False)

    def key(self, state: Any, design: Design) -> str:
        """Designs with the same key do the same from this state."""
        return design_text(self.application.effective(state, design))

    def performance(self, state: Any) -> float:
        """The signed score that designs are chosen by. Raises Diverged if it is infinitely bad."""
        metric = self.metric
        value = measured(self.application, state, self.settings.select_on, metric)
        if metric.is_share and not metric.worst < value <= 1:
            raise ValueError(f"a score lies between 0 and 1, and the application gave {value}")
        if metric.signed(value) == -math.inf:
            raise Diverged(f"{metric.name} is {value}")
        if not math.isfinite(value):  # A NaN would win every search.
            raise ValueError(f"the metric {metric.name} gave {value}")
        return metric.signed(value)

    def run(
        self, t: int, state: Any, designs: Mapping[str, Design], seconds: float
    ) -> Iterator[tuple[str, float, Spent]]:
        """Each design's key, score and cost. `seconds` is how long a search is known to take.

        The cost is what the trial took where it ran, so that a cell's time does not depend on the help it had.
        """
        cores = self.cores() if seconds >= WORTH_HELP and self.settings.device_name() == "cpu" else 1
        if cores == 1 or len(designs) < 2:
            yield from (self._one(t, state, key, design) for key, design in designs.items())
            return
        if not self._helpers or self._helpers[0] != cores:
            self.close()
            _inherited[:] = [self]
            self._helpers = cores, helper_pool(cores)
        saved = self.application.save(state)
        with signals_blocked():
            pending = [self._helpers[1].submit(_help, t, saved, key, design) for key, design in designs.items()]
        yield from (each.result() for each in as_completed(pending))

    def close(self) -> None:
        if self._helpers:
            dismiss(self._helpers[1])
            self._helpers = None

    def _one(self, t: int, state: Any, key: str, design: Design) -> tuple[str, float, Spent]:
        clock = Clock()
        with clock.charge("search"):
            try:
                score = self.performance(self.application.trial(state, design, self.rng(t, "step", key)))
            except Diverged:
                score = self.metric.worst
        return key, score, clock.spent["search"]


def _help(t: int, saved: Mapping[str, np.ndarray], key: str, design: Design) -> tuple[str, float, Spent]:
    evaluator = _inherited[0]
    return evaluator._one(t, evaluator.application.load(saved), key, design)
