"""Whether a rule keeps to its budget over a whole cell, with made-up scores so that the cell takes seconds."""

import time
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from ..engine.algorithm import Algorithm
from ..engine.approach import Approach, Context
from ..engine.clock import Clock
from ..engine.loop import Loop
from ..engine.on_fold import OnFold
from ..engine.progress import Progress
from ..engine.space import Design
from ..engine.timestep import CUT_OFF
from ..experiment.problem import Problem

_MOST_SECONDS = 30


class _Enough(BaseException):
    """It passes through a plug-in's `except Exception`."""


class _MadeUp(Algorithm):
    """Every step gives the last state of a real cell, and a score near that state's."""

    def __init__(self, real: Algorithm, sample: Progress, context: Context) -> None:
        self.space = real.space
        self._real = real
        self._sample = sample
        self._metric = context.metric
        self._rng = np.random.default_rng(0)

    def start(self) -> Any:
        return self._real.start()

    def step(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        return self._sample.state

    def effective(self, state: Any, design: Design) -> Design:
        return self._real.effective(state, design)

    def state_facts(self, state: Any) -> Mapping[str, float]:
        return self._real.state_facts(state)

    def score(self, state: Any) -> float:
        return self._metric.clipped(self._sample.lineages[0].score * self._rng.normal(0.98, 0.01))

    def meta_features(self, state: Any, timestep: int) -> tuple[float, ...]:
        return self._sample.knowledge[-1].meta_features

    def trace_scores(self, state: Any, clock: Clock) -> dict[str, Any]:
        return {"validation_score": np.nan, "test_score": np.nan}


def timestep_of_overspending(problem: Problem, approach: Approach, sample: Progress) -> int | None:
    """None if it keeps to the budget, or takes too long to tell. `sample` is a short real cell."""
    settings, rng = problem.settings.model_copy(update={"trials": "whole"}), partial(problem.rng, 2)
    application = problem.application(2)
    context = Context(settings, application.space, rng, problem.metric, *problem.names)
    algorithm = _MadeUp(OnFold(application, problem.folds[2], settings, problem.metric, rng), sample, context)
    deadline = time.monotonic() + _MOST_SECONDS

    def is_over(progress: Progress) -> bool:
        return progress.stopped == CUT_OFF or progress.evaluations + len(progress.tried) > settings.most_evaluations

    def watch(progress: Progress) -> None:
        if is_over(progress) or time.monotonic() > deadline:
            raise _Enough(progress)

    with closing(Loop(approach, settings, lambda _: (algorithm, context), observe=watch)) as loop:
        try:
            while loop.remaining:
                loop.advance()
        except _Enough as enough:
            (progress,) = enough.args
            return len(progress.trace) - (not progress.tried) if is_over(progress) else None
    return None
