"""One timestep, for every approach and every algorithm."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..common.errors import InputError
from .algorithm import Algorithm
from .approach import Choice, Context, Keep, Moment, Phase, Rule
from .candidates import BudgetSpent, Candidates
from .clock import Clock
from .evaluation import Evaluator
from .lineage import Held, Lineage, best_of, best_so_far
from .progress import DivergedEntry, Entry, Progress
from .space import design_text
from .trace import trace_row

CUT_OFF = "it asked for more than its budget, and was cut off"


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
        is_held = self.phase.enforces_budget
        own = progress.lineages[1:] if is_held and t else progress.lineages  # The best so far is kept before them.
        budget = self.context.settings.most_evaluations if is_held else None
        candidates = Candidates(
            self.evaluator, self.context, progress, self.phase.fold, t, clock, self.observe, own, budget
        )
        features: tuple[float, ...] = ()
        if self.phase.meta_features:
            with clock.charge("meta_features"):
                features = self.algorithm.meta_features(best_of(own).state, t)
        moment = _moment(progress, own, t, features, candidates)
        try:
            if is_held and progress.stopped == CUT_OFF:
                raise BudgetSpent
            with clock.charge("learner"):
                decision = self.rule(moment)
            with clock.charge("step"):
                kept = decision if isinstance(decision, Keep) else self._taken(decision, moment, candidates)
        except BudgetSpent:
            if not (progress.lineages[0].steps or candidates.best_child):
                raise InputError(f"it asked for more than its budget of {budget:,} before it took any step") from None
            decision = kept = Keep(own, progress.notes, CUT_OFF)
        return self._record(progress, t, features, decision, kept, candidates, clock)

    def _taken(self, choice: Choice, moment: Moment, candidates: Candidates) -> Keep:
        """Under a budget every step counts as an evaluation, as it does for the built-in rules."""
        if self.phase.enforces_budget:
            return Keep([candidates.step(best_of(moment.lineages), choice.design)], moment.notes)
        return Keep([candidates.take(choice.design)], moment.notes)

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
        lineages = tuple(kept.lineages)
        own = best_of(lineages)
        if self.phase.enforces_budget:
            lineages = (best_so_far(progress.lineages[0], *filter(None, [candidates.best_child])), *lineages)
        for each in lineages:  # Off the clock, a state from a helper is loaded, and a replayed one is computed.
            each.held.get()
        best = best_of(lineages)
        choice = replace(decision, design=best.design) if isinstance(decision, Choice) else Choice(best.design)
        step_diverged = isinstance(decision, Choice) and own.diverged
        row = trace_row(
            earlier=progress.trace,
            phase=self.phase.fold,
            timestep=t,
            choice=choice,
            candidates=candidates,
            step_diverged=step_diverged and not self.phase.enforces_budget,  # There it was an evaluation.
            lineages=len(set(lineages)),
            scores=self.algorithm.trace_scores(best.state, clock),
            metric=self.context.metric,
            clock=clock,
        )
        knowledge = progress.knowledge
        if self.phase.adds_knowledge:
            tried = candidates.trials() if choice.remember else ()
            entry = Entry(t, features, own.design, own.score, tried)
            knowledge += (self._without_credit(entry, knowledge) if step_diverged else entry,)
        is_a_gates_search = candidates.ran_the_ga and isinstance(decision, Choice)
        return Progress(
            trace=(*progress.trace, row),
            knowledge=knowledge,
            state=best.state,
            lineages=lineages,
            notes=kept.notes,
            stopped=kept.stopped,
            evaluations=progress.evaluations + row.evaluations,
            record=candidates.record(),
            gate_searches=None if progress.gate_searches is None else progress.gate_searches + is_a_gates_search,
        )

    def _without_credit(self, entry: Entry, knowledge: tuple[Entry, ...]) -> DivergedEntry:
        """The score is the earlier state's. A meta-learner needs a finite one that speaks against this design."""
        worst_seen = min(each.performance for each in (*knowledge, entry))
        performance = 0.0 if self.context.metric.is_share else worst_seen
        return DivergedEntry.of(entry._replace(performance=performance), entry.performance)


def _moment(
    progress: Progress, own: Sequence[Lineage], t: int, features: tuple[float, ...], candidates: Candidates
) -> Moment:
    current = None
    if t:  # Where the engine keeps the best state beside the rule's own, the trace has that one's design.
        is_whole = len(own) == len(progress.lineages)
        current = json.loads(progress.trace[-1].design if is_whole else design_text(best_of(own).design))
    return Moment(
        timestep=t,
        meta_features=features,
        design=current,
        knowledge=progress.knowledge,
        search=partial(candidates.search, current),
        try_out=candidates.try_out,
        effective=candidates.effective,
        lineages=own,
        step=candidates.step,
        effect=candidates.effect,
        genes_read=candidates.genes_read,
        facts=candidates.facts,
        spent=lambda: progress.evaluations + candidates.count,
        notes=progress.notes,
        evaluate=candidates.evaluate,
        evaluations=candidates.record,
    )
