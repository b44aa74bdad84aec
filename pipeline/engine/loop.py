"""The timestep loop that serves every approach and every application."""

import json
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..common.errors import Diverged
from ..config.settings import ApplicationSettings
from ..datasets.splits import Fold
from .application import Application, InTimeOrder
from .approach import Approach, Choice, Context, Keep, Moment, Phase, Rule
from .candidates import Candidates
from .clock import Clock, imports_off_the_clock
from .evaluation import Evaluator
from .lineage import Held, Lineage, best_of
from .meta_features import meta_features
from .metrics import Metric
from .progress import DivergedEntry, Entry, Progress
from .space import Design
from .trace import scores_of, trace_row, with_schedule, with_scores

# Told of every evaluation and timestep, off the clock. The application is the one that can save the state.
Observer = Callable[[Progress, Application[Any]], None]


class Subject(Protocol):
    """What a cell runs on: an application, its data and its random streams."""

    @property
    def settings(self) -> ApplicationSettings: ...

    @property
    def metric(self) -> Metric: ...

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
    until: int | None = None,
) -> tuple[Progress, Application[Any]]:
    """Run to the end, from the beginning or from `start`, whose states are as `Application.save` gave them.

    With `until`, it pauses once the trace has so many rows, unless those are all.
    """
    settings, metric = subject.settings, subject.metric
    progress = replace(start, trace=with_scores(start.trace, metric)) if start else Progress()
    for index, phase in enumerate(approach.phases):
        done = len(progress.trace) - index * settings.timesteps
        if done >= settings.timesteps and phase is not approach.phases[-1]:
            continue
        clock = Clock()
        # A resumed phase has paid for its set-up in its first timestep.
        with clock.charge(None if done else "setup"):
            application = subject.application(phase.fold)
            if done:
                lineages = _loaded(progress, application, done, settings, metric)
            else:
                lineages = (Lineage("", (), metric.worst, False, Held(application.start())),)
        context = Context(settings, application.space, partial(subject.rng, phase.fold), metric)
        with clock.charge(None if done else "learner"):
            rule = phase.make_rule(context, progress.knowledge)
        progress = replace(progress, state=best_of(lineages).state, lineages=lineages)
        with closing(Evaluator(application, settings, metric, context.rng, cores)) as evaluator:
            loop = _Loop(phase, subject.folds[phase.fold], application, context, rule, evaluator, observe)
            for timestep in range(done, settings.timesteps):
                progress = loop.advance(progress, timestep, clock)
                observe(progress, application)
                clock = Clock()
                if len(progress.trace) == until and until < len(approach.phases) * settings.timesteps:
                    return progress, application
    reported = best_of(progress.lineages)
    trace = with_schedule(progress.trace, reported)
    return replace(progress, trace=trace, lineages=(reported,), notes=None), application


def _loaded(
    progress: Progress, application: Application[Any], done: int, settings: ApplicationSettings, metric: Metric
) -> tuple[Lineage, ...]:
    if progress.lineages:
        return tuple(replace(each, held=Held(application.load(each.state))) for each in progress.lineages)
    # A checkpoint of format 1 or 2 has one state, and its trace is the schedule.
    schedule = tuple(json.loads(row.design) for row in progress.trace[-done:])
    score = metric.signed(getattr(progress.trace[-1], f"{settings.select_on}_score"))
    return (Lineage(str(done - 1), schedule, score, False, Held(application.load(progress.state))),)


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
        with clock.charge("step"):
            progress = self._with_new_rows(progress, t)
        candidates = Candidates(self.evaluator, progress, t, clock, self._save)
        with clock.charge("meta_features" if self.phase.meta_features else None):
            features = self._meta_features(progress.state, t)
        with clock.charge("learner"):
            decision = self._decide(progress, t, features, candidates)
        with clock.charge("step"):
            if isinstance(decision, Choice):
                kept = Keep([self._step(best_of(progress.lineages), t, decision.design)], progress.notes)
            else:
                kept = decision
        return self._record(progress, t, features, decision, kept, candidates, clock)

    def _with_new_rows(self, progress: Progress, t: int) -> Progress:
        """On a stream, every lineage is scored on the newest rows, so that none lives on an old score."""
        application = self.application
        if not isinstance(application, InTimeOrder):
            return progress
        lineages = []
        for each in progress.lineages:
            state = application.at(t, each.state, progress.state)
            score = self.evaluator.performance(state) if each.steps else each.score
            lineages.append(replace(each, score=score, held=Held(state)))
        return replace(progress, lineages=tuple(lineages), state=best_of(lineages).state)

    def _meta_features(self, state: Any, t: int) -> tuple[float, ...]:
        if not self.phase.meta_features:
            return ()
        return meta_features(self.application, state, self.fold, self.context.settings, t, self.context.rng)

    def _decide(self, progress: Progress, t: int, features: tuple[float, ...], candidates: Candidates) -> Choice | Keep:
        current = json.loads(progress.trace[-1].design) if t else None
        moment = Moment(
            timestep=t,
            meta_features=features,
            design=current,
            knowledge=progress.knowledge,
            search=partial(candidates.search, current),
            try_out=candidates.try_out,
            effective=candidates.key,
            lineages=progress.lineages,
            step=candidates.step,
            effect=candidates.effect,
            spent=lambda: progress.evaluations + candidates.evaluations,
            notes=progress.notes,
        )
        return self.rule(moment)

    def _step(self, lineage: Lineage, t: int, design: Design) -> Lineage:
        """A design that diverges loses the timestep, and the state stays as it was."""
        schedule = (*lineage.schedule, design)
        rng = self.context.rng(t, "step", self.evaluator.key(lineage.state, design))
        try:
            state = self.application.step(lineage.state, design, rng)
            return Lineage(str(t), schedule, self.evaluator.performance(state), False, Held(state))
        except Diverged:
            score = lineage.score
            with suppress(Diverged):  # A state that has not been trained may have no score.
                score = self.evaluator.performance(lineage.state)
            return Lineage(str(t), schedule, score, True, lineage.held)

    def _record(
        self,
        progress: Progress,
        t: int,
        features: tuple[float, ...],
        decision: Choice | Keep,
        kept: Keep,
        candidates: Candidates,
        clock: Clock,
    ) -> Progress:
        best = best_of(kept.lineages)
        choice = decision if isinstance(decision, Choice) else Choice(best.design)
        step_diverged = isinstance(decision, Choice) and best.diverged
        scores = {}
        if isinstance(self.application, InTimeOrder):
            with clock.charge("step"):  # Predicting is a stream's real work.
                own, previous = self.application.window_scores(best.state, self.context.metric)
            scores = {"window_score": own, "previous_label_score": previous}
        row = trace_row(
            earlier=progress.trace,
            phase=self.phase.fold,
            timestep=t,
            choice=choice,
            candidates=candidates,
            step_diverged=step_diverged,
            lineages=len(set(kept.lineages)),
            scores=scores | scores_of(self.application, best.state, self.fold, self.context.metric),
            metric=self.context.metric,
            clock=clock,
        )
        knowledge = progress.knowledge
        if self.phase.adds_knowledge:
            tried = candidates.scored() if choice.remember else ()
            entry = Entry(t, features, choice.design, best.score, tried)
            knowledge += (self._without_credit(entry, knowledge) if step_diverged else entry,)
        return Progress(
            trace=(*progress.trace, row),
            knowledge=knowledge,
            state=best.state,
            lineages=tuple(kept.lineages),
            notes=kept.notes,
            stopped=kept.stopped,
            evaluations=progress.evaluations + row.evaluations,
        )

    def _without_credit(self, entry: Entry, knowledge: tuple[Entry, ...]) -> DivergedEntry:
        """The score is the earlier state's. A meta-learner needs a finite one that speaks against this design."""
        worst_seen = min(each.performance for each in (*knowledge, entry))
        performance = 0.0 if self.context.metric.is_share else worst_seen
        return DivergedEntry.of(entry._replace(performance=performance), entry.performance)

    def _save(self, progress: Progress) -> None:
        self.observe(progress, self.application)
