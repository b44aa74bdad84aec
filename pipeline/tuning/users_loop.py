"""The user's `step` and `score`, as an algorithm that the loop can run."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..common.errors import Diverged
from ..config.settings import ApplicationSettings, RuleOptions
from ..engine.algorithm import Algorithm
from ..engine.approach import Context
from ..engine.clock import Clock, Spent
from ..engine.evaluation import Evaluator, Outcome, Request
from ..engine.lineage import Held, best_of
from ..engine.meta_features import COMMON_NAMES
from ..engine.metrics import Scale
from ..engine.progress import Progress
from ..engine.randomness import seed_from, stream
from ..engine.space import Chromosome, Design, Interval, design_text
from .calls import Call
from .functions import Done, Order
from .states import Kept, States
from .workers import Workers


class TunerSettings(ApplicationSettings):
    def rule_options(self) -> RuleOptions:
        """Nothing is known of the loop, and one step's score would favour the designs that settle early."""
        return RuleOptions(race=True)


class Scored(NamedTuple):
    state: Kept
    schedule: tuple[Design, ...]  # Without the steps that diverged.
    score: float | None  # The first state is never scored, since an untrained model may not be able to predict.
    number: int | None = None  # Of the call that gave it.


@dataclass(frozen=True)
class _UsersScale(Scale):
    higher_is_better: bool
    name: str = "score"


@dataclass(frozen=True)
class Question:
    """What decides a tuner's course, besides the user's functions and first state."""

    space: Chromosome
    approach: str
    settings: ApplicationSettings
    maximise: bool
    seed: int
    fixed: tuple[str, ...] = ()
    workers: int = 1


@dataclass
class Findings:
    """Of the calls of `step` so far."""

    calls: list[Call]
    best: list[Scored]  # The few best states, where more than one is wanted.
    timestep: int = 0


class UsersLoop(Algorithm):
    def __init__(self, question: Question, first: Kept, states: States, workers: Workers, keep_best: int) -> None:
        self.question = question
        self.space = question.space
        self.scale = _UsersScale(question.maximise)
        self.first = first
        self.states = states
        self.workers = workers
        self.keep_best = keep_best
        self.findings = Findings([], [])

    def for_a_phase(self, fold: int) -> tuple[Algorithm, Context]:
        """The user's functions hold the data, so the phases differ only in their random streams."""
        return self, Context(self.question.settings, self.space, partial(self._rng, fold), self.scale)

    def start(self) -> Scored:
        return Scored(self.first, (), None)

    def step(self, state: Scored, design: Design, rng: np.random.Generator) -> Scored:
        ((after, _),) = self.steps([(state, design)])
        if after is None:
            raise Diverged
        return after

    def steps(self, steps: Sequence[tuple[Scored, Design]]) -> Iterator[tuple[Scored | None, Spent]]:
        orders = [(parent.state, self.order(parent.schedule, design)) for parent, design in steps]
        dones = self.workers.run(orders)
        for (parent, _), (_, order) in zip(steps, orders, strict=True):
            yield self._noted(parent, order.design, next(dones))  # No variable holds on to the state.

    def order(self, schedule: Sequence[Design], design: Design) -> Order:
        """Candidates for the same step get the same seed, so that they differ by their designs and not by luck."""
        build_seed = None if schedule else seed_from(self._rng("build"))
        return Order(self._as_given(schedule, design), seed_from(self._rng("user", len(schedule))), build_seed)

    def effective(self, state: Scored, design: Design) -> Design:
        return self._as_given(state.schedule, design) if self.question.fixed else design

    def score(self, state: Scored) -> float:
        return self.scale.worst if state.score is None else self.scale.signed(state.score)

    def meta_features(self, state: Scored, timestep: int) -> tuple[float, ...]:
        return tuple(float(timestep) if name == "timestep" else math.nan for name in COMMON_NAMES)

    def trace_scores(self, state: Scored, clock: Clock) -> dict[str, Any]:
        return {"validation_score": self.scale.signed(self.score(state)), "test_score": math.nan}

    def with_fixed_genes(self, progress: Progress) -> Progress:
        """A rule may have asked to change one. Its lineages and the trace then say what the step was really given."""
        if not self.question.fixed:
            return progress
        lineages = tuple(
            replace(each, schedule=tuple(self._as_given(each.state.schedule, design) for design in each.schedule))
            for each in progress.lineages
        )
        *earlier, row = progress.trace
        trace = (*earlier, row._replace(design=design_text(best_of(lineages).design)))
        return replace(progress, lineages=lineages, trace=trace)

    def _as_given(self, schedule: Sequence[Design], design: Design) -> dict[str, Any]:
        """With the run's own fixed genes, and with the user's own options where JSON has made lists of tuples."""
        given = dict(design) | {gene: schedule[0][gene] for gene in self.question.fixed if schedule}
        for gene, options in self.question.space.genes.items():
            if isinstance(given.get(gene), list | dict) and not isinstance(options, Interval):
                text = design_text({gene: given[gene]})
                same = [each for each in options if each == given[gene] or design_text({gene: each}) == text]
                given[gene] = same[0] if same and given[gene] not in same else given[gene]
        return given

    def _noted(self, parent: Scored, design: Design, done: Done) -> tuple[Scored | None, Spent]:
        findings, schedule = self.findings, (*parent.schedule, design)
        number = len(findings.calls)
        outcome = done.score, done.metrics, done.error, done.seconds
        findings.calls.append(Call(findings.timestep, parent.number, len(schedule), design, *outcome))
        if done.error:
            return None, Spent(0 if math.isnan(done.seconds) else done.seconds, done.cpu_seconds)
        after = Scored(self.states.add(done.saved), schedule, done.score, number)
        if self.keep_best > 1 and all(each.schedule != schedule for each in findings.best):
            findings.best = sorted([*findings.best, after], key=self.score, reverse=True)[: self.keep_best]
        return after, Spent(done.seconds, done.cpu_seconds)

    def _rng(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.question.seed, "tuner", *purpose)


class UsersEvaluator(Evaluator):
    """It hands each batch to the tuner's workers."""

    algorithm: UsersLoop

    def run(self, requests: Iterable[Request], search_seconds: float = 0.0) -> Iterator[Outcome]:
        requests = list(requests)
        steps = self.algorithm.steps([(request.parent.get(), request.design) for request in requests])
        for request, (after, cost) in zip(requests, steps, strict=True):
            score = None if after is None else self.algorithm.score(after)
            yield Outcome(request.key, score, cost, Held(after) if after and request.kind == "step" else None)
