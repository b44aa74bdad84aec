"""An application on a fold, as the loop runs it. This adds the metric, the parts of the data and the meta-features."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..common.errors import Diverged
from ..config.settings import ApplicationSettings, Part
from ..datasets.splits import Fold
from .algorithm import Algorithm
from .application import ACCURACIES, Application, Raceable, measured
from .clock import Clock
from .meta_features import meta_features
from .metrics import Metric
from .space import Design


class OnFold(Algorithm):
    def __init__(
        self,
        application: Application[Any],
        fold: Fold,
        settings: ApplicationSettings,
        metric: Metric,
        rng: Callable[..., np.random.Generator],
    ) -> None:
        self.application = application
        self.space = application.space
        self._fold = fold
        self._settings = settings
        self._metric = metric
        self._rng = rng

    def start(self) -> Any:
        return self.application.start()

    def step(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        return self.application.step(state, design, rng)

    def trial(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        return self.application.trial(state, design, rng)

    def begin_trial(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        return self._raceable.begin_trial(state, design, rng)

    def early_loss(self, begun: Any) -> float:
        loss = self._raceable.early_loss(begun, self._settings.select_on)
        if not math.isfinite(loss):
            raise Diverged(f"the loss is {loss}")
        return loss

    def finish_trial(self, begun: Any, design: Design, rng: np.random.Generator) -> Any:
        return self._raceable.finish_trial(begun, design, rng)

    @property
    def _raceable(self) -> Raceable[Any]:
        assert isinstance(self.application, Raceable)  # Only those have the key `trials`.
        return self.application

    def effective(self, state: Any, design: Design) -> Design:
        return self.application.effective(state, design)

    def state_facts(self, state: Any) -> Mapping[str, float]:
        return {name: float(value) for name, value in self.application.state_facts(state).items()}

    def with_new_rows(self, timestep: int, state: Any, reported: Any) -> Any:
        return self.application.with_new_rows(timestep, state, reported)

    def save(self, state: Any) -> dict[str, np.ndarray]:
        return self.application.save(state)

    def load(self, saved: Mapping[str, np.ndarray]) -> Any:
        return self.application.load(saved)

    def score(self, state: Any) -> float:
        metric = self._metric
        value = measured(self.application, state, self._settings.select_on, metric)
        if metric.is_share and not metric.worst < value <= 1:
            raise ValueError(f"a score lies between 0 and 1, and the application gave {value}")
        if metric.signed(value) == -math.inf:
            raise Diverged(f"{metric.name} is {value}")
        if not math.isfinite(value):  # A NaN would win every search.
            raise ValueError(f"the metric {metric.name} gave {value}")
        return metric.signed(value)

    def meta_features(self, state: Any, timestep: int) -> tuple[float, ...]:
        return meta_features(self.application, state, self._fold, self._settings, timestep, self._rng)

    def trace_scores(self, state: Any, clock: Clock) -> dict[str, Any]:
        application, metric = self.application, self._metric
        with clock.charge("step"):  # Predicting the new rows is part of the work.
            own, previous = application.window_scores(state, metric)
        columns: dict[str, Any] = {"window_score": own, "previous_label_score": previous}
        parts: tuple[Part, ...] = ("validation", "test")
        for part in parts:
            score = None if self._fold.is_regression else application.score(state, part)
            columns |= {f"{part}_{name}": score and getattr(score, name) for name in ACCURACIES}
            is_known = metric.name in ACCURACIES
            value = columns[f"{part}_{metric.name}"] if is_known else application.measure(state, part, metric)
            columns[f"{part}_score"] = float(value)
        return columns | {"test_average_precision": score and score.average_precision}
