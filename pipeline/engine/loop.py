"""The loop that takes an approach through its phases, one timestep at a time, and a whole cell that runs on it."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..config.settings import ApplicationSettings
from ..datasets.splits import Fold
from .algorithm import Algorithm
from .application import Application
from .approach import Approach, Context, Phase
from .clock import Clock, imports_off_the_clock
from .evaluation import Evaluator
from .lineage import Held, Lineage, best_of
from .metrics import Metric
from .on_fold import OnFold
from .progress import Progress
from .timestep import Stepper
from .trace import with_schedule


class Loop:
    """`build` gives the algorithm and the rule's context for a phase's fold.

    It goes on from `start`, whose states are as `Algorithm.save` gave them. After an error, make a new loop from
    `progress`: the rule may have been left in the middle of a timestep.
    """

    def __init__(
        self,
        approach: Approach,
        settings: ApplicationSettings,
        build: Callable[[int], tuple[Algorithm, Context]],
        start: Progress | None = None,
        observe: Callable[[Progress], None] = lambda _: None,
        cores: Callable[[], int] = lambda: 1,
        make_evaluator: Callable[..., Evaluator] = Evaluator,
    ) -> None:
        self.progress = start or Progress()
        self._phases = approach.phases
        self._timesteps = settings.timesteps
        self._build = build
        self._observe = observe
        self._cores = cores if settings.device_name() == "cpu" else lambda: 1
        self._make_evaluator = make_evaluator
        self._stepper: Stepper | None = None

    @property
    def remaining(self) -> int:
        return len(self._phases) * self._timesteps - len(self.progress.trace)

    @imports_off_the_clock()
    def advance(self) -> None:
        index, t = divmod(len(self.progress.trace), self._timesteps)
        clock, progress = Clock(), self.progress
        if self._stepper is None or t == 0:
            self.close()
            self._stepper, progress = self._enter(self._phases[index], t, clock)
        self.progress = self._stepper.advance(progress, t, clock)
        self._observe(self.progress)

    def result(self) -> Progress:
        """After the last timestep: the progress with only the lineage that is reported."""
        if self._stepper is None:  # It was resumed from its very end, and its states are still to be loaded.
            self._stepper, self.progress = self._enter(self._phases[-1], self._timesteps, Clock())
        reported = best_of(self.progress.lineages)
        trace = with_schedule(self.progress.trace, reported)
        return replace(self.progress, trace=trace, lineages=(reported,), notes=None)

    def close(self) -> None:
        if self._stepper:
            self._stepper.evaluator.close()

    def _enter(self, phase: Phase, t: int, clock: Clock) -> tuple[Stepper, Progress]:
        """A phase that is resumed has paid for its set-up in its first timestep."""
        with clock.charge(None if t else "setup"):
            algorithm, context = self._build(phase.fold)
            if t:
                lineages = [replace(each, held=Held(algorithm.load(each.state))) for each in self.progress.lineages]
            else:
                lineages = [Lineage("", (), context.metric.worst, False, Held(algorithm.start()))]
        with clock.charge(None if t else "learner"):
            rule = phase.make_rule(context, self.progress.knowledge)
        evaluator = self._make_evaluator(algorithm, context.rng, self._cores)
        progress = replace(self.progress, state=best_of(lineages).state, lineages=tuple(lineages))
        return Stepper(phase, algorithm, context, rule, evaluator, self._observe), progress


class Subject(Protocol):
    """What a cell runs on: an application, its data and its random streams."""

    @property
    def settings(self) -> ApplicationSettings: ...

    @property
    def metric(self) -> Metric: ...

    @property
    def folds(self) -> Mapping[int, Fold]: ...

    @property
    def names(self) -> tuple[str, str, int]:
        """Of the application, the dataset and the run."""

    @property
    def policy(self) -> object: ...

    def application(self, fold: int) -> Application[Any]: ...

    def rng(self, *purpose: str | int) -> np.random.Generator: ...


@imports_off_the_clock()
def run_cell(
    subject: Subject,
    approach: Approach,
    observe: Callable[[Progress, Application[Any]], None],
    start: Progress | None = None,
    cores: Callable[[], int] = lambda: 1,
) -> tuple[Progress, Application[Any]]:
    """Runs to the end, from the beginning or from `start`, whose states are as `Application.save` gave them.

    `observe` is told of every evaluation and timestep, off the clock, with the application that can save the states.
    """
    settings, metric = subject.settings, subject.metric
    application: Any = None

    def build(fold: int) -> tuple[Algorithm, Context]:
        nonlocal application
        application = subject.application(fold)
        rng = partial(subject.rng, fold)
        context = Context(settings, application.space, rng, metric, *subject.names, subject.policy)
        return OnFold(application, subject.folds[fold], settings, metric, rng), context

    with closing(Loop(approach, settings, build, start, lambda now: observe(now, application), cores)) as loop:
        while loop.remaining:
            loop.advance()
        return loop.result(), application
