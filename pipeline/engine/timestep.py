"""One timestep, for every approach and every algorithm."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from .algorithm import Algorithm
from .approach import Choice, Context, Keep, Moment, Phase, Rule
from .candidates import Candidates
from .clock import Clock
from .evaluation import Evaluator
from .lineage import Held, best_of
from .progress import DivergedEntry, Entry, Progress
from .trace import trace_row


@dataclass(frozen=True)
class Stepper:
    """It serves one phase."""

    phase: Phase
    algorithm: Algorithm
    context: Context
    rule: Rule
    evaluator: Evaluator
    observe: Callable[[Progress], None]

    def advance(self, progress: Progress, t: int, clock: Clock) -> Progress:
        """One timestep of the paper's Algorithm 1. Its lines 4 to 11, which decide whether to search, are the rule."""
        with clock.charge("step"):
            progress = self._with_new_rows(progress, t)
        candidates = Candidates(self.evaluator, self.context, progress, self.phase.fold, t, clock, self.observe)
        features: tuple[float, ...] = ()
        if self.phase.meta_features:
            with clock.charge("meta_features"):
                features = self.algorithm.meta_features(progress.state, t)
        with clock.charge("learner"):
            decision = self.rule(_moment(progress, t, features, candidates))
        with clock.charge("step"):
            if isinstance(decision, Choice):
                kept = Keep([candidates.take(decision.design)], progress.notes)
            else:
                kept = decision
        return self._record(progress, t, features, decision, kept, candidates, clock)

    def _with_new_rows(self, progress: Progress, t: int) -> Progress:
        """A lineage that has new rows is scored on them, so that none lives on an old score."""
        lineages = []
        for each in progress.lineages:
            state = self.algorithm.with_new_rows(t, each.state, progress.state)
            if state is not each.state:
                score = self.algorithm.score(state) if each.steps else each.score
                each = replace(each, score=score, held=Held(state))
            lineages.append(each)
        return replace(progress, lineages=tuple(lineages), state=best_of(lineages).state)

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
        for each in kept.lineages:  # Off the clock, a state from a helper is loaded, and a replayed one is computed.
            each.held.get()
        best = best_of(kept.lineages)
        choice = decision if isinstance(decision, Choice) else Choice(best.design)
        step_diverged = isinstance(decision, Choice) and best.diverged
        row = trace_row(
            earlier=progress.trace,
            phase=self.phase.fold,
            timestep=t,
            choice=choice,
            candidates=candidates,
            step_diverged=step_diverged,
            lineages=len(set(kept.lineages)),
            scores=self.algorithm.trace_scores(best.state, clock),
            metric=self.context.metric,
            clock=clock,
        )
        knowledge = progress.knowledge
        if self.phase.adds_knowledge:
            tried = candidates.trials() if choice.remember else ()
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
            record=candidates.record(),
        )

    def _without_credit(self, entry: Entry, knowledge: tuple[Entry, ...]) -> DivergedEntry:
        """The score is the earlier state's. A meta-learner needs a finite one that speaks against this design."""
        worst_seen = min(each.performance for each in (*knowledge, entry))
        performance = 0.0 if self.context.metric.is_share else worst_seen
        return DivergedEntry.of(entry._replace(performance=performance), entry.performance)


def _moment(progress: Progress, t: int, features: tuple[float, ...], candidates: Candidates) -> Moment:
    current = json.loads(progress.trace[-1].design) if t else None
    return Moment(
        timestep=t,
        meta_features=features,
        design=current,
        knowledge=progress.knowledge,
        search=partial(candidates.search, current),
        try_out=candidates.try_out,
        effective=candidates.effective,
        lineages=progress.lineages,
        step=candidates.step,
        effect=candidates.effect,
        genes_read=candidates.genes_read,
        facts=candidates.facts,
        spent=lambda: progress.evaluations + candidates.count,
        notes=progress.notes,
        evaluate=candidates.evaluate,
        evaluations=candidates.record,
    )
