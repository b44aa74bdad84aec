"""An application for rehearsals. It begins as the real one, and then answers at once with what calibration saw."""

import math
import time
import zlib
from collections import Counter
from collections.abc import Callable, Mapping
from statistics import mean
from typing import Any, Literal

import numpy as np

from ...pipeline.engine.algorithm import Algorithm
from ...pipeline.engine.clock import Clock
from ...pipeline.engine.space import Design
from .calibration import Calibration

Trend = Literal["level", "rising", "falling"]  # Of the made-up scores.


def _merit_of(design: Design) -> float:
    """A good design stays good. Or each search would have a new winner, and OffMAR's classifier a new class."""
    return 0.05 * (zlib.crc32(repr(sorted(design.items())).encode()) / 2**31 - 1)


class StandIn(Algorithm):
    """The real algorithm's work is off the `clock`. `on_request` is called whenever a design is asked for."""

    def __init__(
        self,
        real: Algorithm,
        prices: Calibration,
        trend: Trend,
        timesteps: int,
        clock: Clock,
        on_request: Callable[[], None],
    ) -> None:
        self.space = real.space
        self.real_seconds = 0.0  # How much longer it stays real.
        self.calls: Counter[str] = Counter()
        # Of each real step, with its scoring. A first step may cost much more, as when it places the first clusters.
        self.step_seconds: dict[str, list[float]] = {"first step": [], "later step": []}
        self._real = real
        self._prices = prices
        self._trend = trend
        self._timesteps = timesteps
        self._clock = clock
        self._on_request = on_request
        self._rng = np.random.default_rng(0)
        self._timestep = 0
        self._fresh: Any = None
        self._merit = 0.0  # Of the design that gave the state that is scored next.
        self._last_real: str | None = None  # What gave the state that is scored next, if it was real.

    def start(self) -> Any:
        with self._clock.charge(None):
            self._fresh = self._real.start()
        return self._fresh

    def with_new_rows(self, timestep: int, state: Any, reported: Any) -> Any:
        self._timestep = timestep
        return self._answer("new rows", state, self._real.with_new_rows, timestep, state, reported)

    def step(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        self._merit = _merit_of(design)
        kind = "first step" if state is self._fresh else "later step"
        if self.real_seconds > 0:
            self.step_seconds[kind].append(0.0)
        return self._answer(kind, self._prices.state, self._real.step, state, design, rng)

    def trial(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        self._merit = _merit_of(design)
        return self._answer("trial", self._prices.state, self._real.trial, state, design, rng)

    def effective(self, state: Any, design: Design) -> Design:
        self._on_request()
        return self._real.effective(state, design)

    def state_facts(self, state: Any) -> Mapping[str, float]:
        return self._real.state_facts(state)

    def score(self, state: Any) -> float:
        return self._really(self._real.score, state) if self._last_real else self._made_up_score()

    def meta_features(self, state: Any, timestep: int) -> tuple[float, ...]:
        """Noise keeps the repeated rows apart, or a meta-learner's trees would stop growing early."""
        known = self._prices.knowledge[timestep % len(self._prices.knowledge)].meta_features
        made_up = tuple(known * self._rng.normal(1, 0.05, len(known)))
        return self._answer("meta-features", made_up, self._real.meta_features, state, timestep)

    def trace_scores(self, state: Any, clock: Clock) -> dict[str, Any]:
        return {"validation_score": math.nan, "test_score": math.nan}

    def _answer(self, kind: str, made_up: Any, method: Callable[..., Any], *arguments: Any) -> Any:
        self.calls[kind] += 1
        self._last_real = kind if self.real_seconds > 0 else None
        return self._really(method, *arguments) if self._last_real else made_up

    def _really(self, method: Callable[..., Any], *arguments: Any) -> Any:
        own = Clock()
        started = time.monotonic()
        try:
            with self._clock.charge(None), own.charge("step"):
                return method(*arguments)
        finally:
            self.real_seconds -= time.monotonic() - started
            if self._last_real in self.step_seconds:
                self.step_seconds[self._last_real][-1] += own.spent["step"].cpu_seconds

    def _made_up_score(self) -> float:
        metric = self._prices.problem.metric
        seen = [entry.state_score for entry in self._prices.knowledge if entry.state_score > metric.worst] or [0.0]
        if self._trend == "level":
            return metric.clipped(mean(seen) + abs(mean(seen)) * self._rng.normal(self._merit, 0.001))
        first = max(seen)
        change = (abs(first) or 1) / 2
        highest = metric.clipped(math.inf if metric.is_share else first + change)
        last = highest if self._trend == "rising" else first - change
        # A little noise gives each search another winner.
        share = (self._timestep + self._rng.uniform(0, 0.1)) / self._timesteps
        return metric.clipped(first + share * (last - first))
