"""The timestep loop that serves every approach and every application."""

import json
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..common.errors import Diverged
from ..config.settings import ApplicationSettings
from ..datasets.splits import Fold
from .application import Application
from .approach import Approach, Choice, Context, Moment, Phase, Rule
from .candidates import Candidates
from .clock import Clock, imports_off_the_clock
from .evaluation import Evaluator
from .meta_features import meta_features
from .progress import DivergedEntry, Entry, Progress
from .space import Design
from .trace import trace_row

# Told of every evaluation and timestep, off the clock. The application is the one that can save the state.
Observer = Callable[[Progress, Application[Any]], None]


class Subject(Protocol):
    """What a cell runs on: an application, its data and its random streams."""

    @property
    def settings(self) -> ApplicationSettings: ...

    @property
    def folds(self) -> Mapping[int, Fold]: ...

    def application(self, fold: int) -> Application[Any]: ...

    def rng(self, *purpose: str | int) -> np.random.Generator: ...


@imports_off_the_clock()
def run_cell(
    subject: Subject,
    approach: Approach,
    observe: Observer,
    start: Progress | None = None,
    cores: Callable[[], int] = lambda: 1,
) -> tuple[Progress, Application[Any]]:
    """Run to the end, from the beginning or from `start`, whose state is as `Application.save` gave it."""
    progress = start or Progress()
    settings = subject.settings
    for index, phase in enumerate(approach.phases):
        done = len(progress.trace) - index * settings.timesteps
        if done >= settings.timesteps and phase is not approach.phases[-1]:
            continue
        clock = Clock()
        # A resumed phase has paid for its set-up in its first timestep.
        with clock.charge(None if done else "setup"):
            application = subject.application(phase.fold)
            state = application.load(progress.state) if done else application.start()
        context = Context(settings, application.space, partial(subject.rng, phase.fold))
        with clock.charge(None if done else "learner"):
            rule = phase.make_rule(context, progress.knowledge)
        progress = replace(progress, state=state)
        with closing(Evaluator(application, settings, context.rng, cores)) as evaluator:
            loop = _Loop(phase, subject.folds[phase.fold], application, context, rule, evaluator, observe)
            for timestep in range(done, settings.timesteps):
                progress = loop.advance(progress, timestep, clock)
                observe(progress, application)
                clock = Clock()
    return progress, application


@dataclass(frozen=True)
class _Step:
    state: Any
    performance: float
    diverged: bool


@dataclass(frozen=True)
class _Loop:
    phase: Phase
    fold: Fold
    application: Application[Any]
    context: Context
    rule: Rule
    evaluator: Evaluator
    observe: Observer

    def advance(self, progress: Progress, t: int, clock: Clock) -> Progress:
        """One timestep of the paper's Algorithm 1. Its lines 4 to 11, which decide whether to search, are the rule."""
        candidates = Candidates(self.evaluator, progress, t, clock, self._save)
        with clock.charge("meta_features" if self.phase.meta_features else None):
            features = self._meta_features(progress.state, t)
        with clock.charge("learner"):
            choice = self._choose(progress, t, features, candidates)
        with clock.charge("step"):
            step = self._step(progress.state, t, choice.design)
        return self._record(progress, t, features, choice, step, candidates, clock)

    def _meta_features(self, state: Any, t: int) -> tuple[float, ...]:
        if not self.phase.meta_features:
            return ()
        return meta_features(self.application, state, self.fold, self.context.settings, t, self.context.rng)

    def _choose(self, progress: Progress, t: int, features: tuple[float, ...], candidates: Candidates) -> Choice:
        current = json.loads(progress.trace[-1].design) if t else None
        search = partial(candidates.search, current)
        return self.rule(Moment(t, features, current, progress.knowledge, search, candidates.try_out, candidates.key))

    def _step(self, state: Any, t: int, design: Design) -> _Step:
        """A design that diverges loses the timestep, and the state stays as it was."""
        rng = self.context.rng(t, "step", self.evaluator.key(state, design))
        try:
            state = self.application.step(state, design, rng)
        except Diverged:
            return _Step(state, self.evaluator.performance(state), diverged=True)
        return _Step(state, self.evaluator.performance(state), diverged=False)

    def _record(
        self,
        progress: Progress,
        t: int,
        features: tuple[float, ...],
        choice: Choice,
        step: _Step,
        candidates: Candidates,
        clock: Clock,
    ) -> Progress:
        row = trace_row(
            earlier=progress.trace,
            phase=self.phase.fold,
            timestep=t,
            choice=choice,
            candidates=candidates,
            step_diverged=step.diverged,
            validation=self.application.score(step.state, "validation"),
            test=self.application.score(step.state, "test"),
            clock=clock,
        )
        knowledge = progress.knowledge
        if self.phase.adds_knowledge:
            tried = candidates.scored() if choice.remember else ()
            entry = Entry(t, features, choice.design, step.performance, tried)
            if step.diverged:  # The score is the earlier state's, and no credit to this design.
                entry = DivergedEntry.of(entry, step.performance)
            knowledge += (entry,)
        return Progress((*progress.trace, row), knowledge, step.state)

    def _save(self, progress: Progress) -> None:
        self.observe(progress, self.application)
