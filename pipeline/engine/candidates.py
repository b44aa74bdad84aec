"""The evaluations of one timestep. Each is made and recorded once, however often it is asked for."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ..common.errors import Diverged
from .approach import Context
from .attempts import Attempts
from .clock import Clock
from .evaluation import Evaluator, Kind, Request
from .ga import evolve
from .lineage import Held, Lineage, best_of, best_so_far
from .progress import Progress
from .race import Raced, as_fitness, race
from .record import Evaluation, Record
from .space import Design, design_text


class BudgetSpent(BaseException):
    """A rule has asked for more than its enforced budget. It passes through a plug-in's `except Exception`."""


class _Asked(NamedTuple):
    lineage: Lineage
    effective: str
    request: Request


class Candidates:
    def __init__(
        self,
        evaluator: Evaluator,
        context: Context,
        progress: Progress,
        phase: int,
        t: int,
        clock: Clock,
        observe: Callable[[Progress], None],
        lineages: Sequence[Lineage],
        budget: int | None,
    ) -> None:
        """`lineages` are the rule's own. A `budget` is enforced."""
        self.ran_the_ga = False
        self.best_child: Lineage | None = None  # Only where a budget is enforced.
        self._budget = budget
        self._evaluator = evaluator
        self._context = context
        self._progress = progress
        self._phase = phase
        self._t = t
        self._clock = clock
        self._best = best_of(lineages)
        self._attempts = Attempts(evaluator, context.metric, progress, t, clock, observe)
        # In the order in which they were first asked for, so that a replayed rule sees what it saw before.
        self._evaluations: dict[str, Evaluation] = {}
        self._trials: dict[str, None] = {}
        self._record = progress.record
        self._unrecorded: list[Evaluation] = []
        self._alive: WeakValueDictionary[str, Held] = WeakValueDictionary()
        self._facts: dict[str, Mapping[str, float]] = {}
        self._raced: dict[str, Raced] = {}

    @property
    def count(self) -> int:
        return len(self._evaluations)

    @property
    def diverged(self) -> int:
        return sum(each.diverged for each in self._evaluations.values())

    @property
    def searched(self) -> bool:
        return self.ran_the_ga or self.count > 1

    def record(self) -> Record:
        """Of the whole cell so far."""
        if self._unrecorded:
            with self._clock.charge(None):
                self._record = self._record.plus(self._unrecorded)
            self._unrecorded = []
        return self._record

    def trials(self) -> tuple[tuple[Design, float], ...]:
        """The designs that were tried out, with their scores."""
        return tuple((self._evaluations[key].design, self._evaluations[key].score) for key in self._trials)

    def effect(self, lineage: Lineage, design: Design) -> str:
        """Designs that agree on this do the same from that lineage's state."""
        return design_text(self.genes_read(lineage, design))

    def genes_read(self, lineage: Lineage, design: Design) -> Design:
        return self._evaluator.algorithm.effective(self._state(lineage), design)

    def effective(self, design: Design) -> str:
        return self.effect(self._best, design)

    def facts(self, lineage: Lineage) -> Mapping[str, float]:
        if lineage.key not in self._facts:
            self._facts[lineage.key] = self._evaluator.algorithm.state_facts(self._state(lineage))
        return self._facts[lineage.key]

    def evaluate(self, steps: Iterable[tuple[Lineage, Design]]) -> list[Lineage]:
        """Whole steps, and not trials, since a lineage may go on from each."""
        asked = [self._whole_step(lineage, design) for lineage, design in steps]
        paid = self._affordable(asked)
        states = self._run(paid)
        children = [self._child(each, states.get(each.request.key)) for each in paid]
        if self._budget is not None and children:
            self.best_child = best_so_far(*filter(None, [self.best_child]), *children)
        if len(paid) < len(asked):
            raise BudgetSpent
        return children

    def step(self, lineage: Lineage, design: Design) -> Lineage:
        return self.evaluate([(lineage, design)])[0]

    def try_out(self, designs: Sequence[Design]) -> list[float]:
        asked = [self._from_the_best(design, "trial") for design in designs]
        if len(self._affordable(asked)) < len(asked):
            raise BudgetSpent
        self._run(asked)
        keys = [each.request.key for each in asked]
        self._trials |= dict.fromkeys(keys)
        return [self._evaluations[key].score for key in keys]

    def search(self, current: Design | None) -> Design:
        self.ran_the_ga = True
        context, settings = self._context, self._context.settings
        with self._clock.charge("search"):
            rng = context.rng(self._t, "search")
            fitness = partial(self._race, current) if settings.races_trials else self.try_out
            return evolve(context.space, fitness, current, settings.population, settings.generations, rng)

    def take(self, design: Design) -> Lineage:
        """The step of a `Choice`, which is no evaluation. If it diverges, the state stays as it was."""
        best = self._best
        asked = self._from_the_best(design, "step")
        (outcome,) = self._evaluator.run([asked.request])
        schedule, effects = (*best.schedule, design), (*best.effects, asked.effective)
        if outcome.score is not None and outcome.held:
            return Lineage(str(self._t), schedule, outcome.score, False, outcome.held, effects)
        score = best.score
        with suppress(Diverged):  # A state that has not been trained may have no score.
            score = self._evaluator.algorithm.score(best.state)
        return Lineage(str(self._t), schedule, score, True, best.held, effects)

    def _state(self, lineage: Lineage) -> Any:
        if not lineage.held.is_at_hand:
            with self._clock.charge(None):  # A state that is computed again has been paid for.
                lineage.held.get()
        return lineage.state

    def _from_the_best(self, design: Design, kind: Kind) -> _Asked:
        """A design's trial and its step share their random numbers.

        Where trials are raced, all designs do. A few batches tell designs apart only if they are the same batches.
        """
        effective = self.effective(design)
        purpose = (self._t, "step") if self._context.settings.races_trials else (self._t, "step", effective)
        key = f"race {effective}" if kind == "begin_trial" else effective
        return _Asked(self._best, effective, Request(key, self._best.held, design, purpose, kind))

    def _whole_step(self, lineage: Lineage, design: Design) -> _Asked:
        timesteps = self._context.settings.timesteps
        if lineage.steps >= timesteps:
            raise ValueError(f"a lineage may take {timesteps} steps, and this one has taken them")
        effective = self.effect(lineage, design)
        key = hashlib.sha256(f"{lineage.key} {self._t} {effective}".encode()).hexdigest()[:20]
        request = Request(key, lineage.held, design, (self._t, "step", effective, lineage.steps), "step")
        return _Asked(lineage, effective, request)

    def _new(self, asked: Sequence[_Asked]) -> list[_Asked]:
        new: dict[str, _Asked] = {}
        for each in asked:
            if each.request.key not in self._evaluations:
                new.setdefault(each.request.key, each)
        return list(new.values())

    def _affordable(self, asked: Sequence[_Asked]) -> Sequence[_Asked]:
        """As many of the first as the budget pays for."""
        if self._budget is None:
            return asked
        beyond = self._new(asked)[max(0, self._budget - self._progress.evaluations - self.count) :]
        return asked[: asked.index(beyond[0])] if beyond else asked

    def _run(self, asked: Sequence[_Asked]) -> dict[str, Held | None]:
        """Scores and records those that are new, and gives the states that it has computed."""
        new = self._new(asked)
        with self._clock.charge(None):  # Each evaluation brings its own cost, wherever it ran.
            states = dict(self._attempts.run(each.request for each in new))
            for each in new:
                score, cpu_seconds = self._attempts.tried[each.request.key]
                self._note(each, score, score == self._context.metric.worst, cpu_seconds)
        return states

    def _race(self, current: Design | None, designs: Sequence[Design]) -> list[float]:
        """The fitness of a generation. A design that lost an earlier generation's race does not run again."""
        worst = self._context.metric.worst
        asked = [self._from_the_best(design, "begin_trial") for design in designs]
        if len(self._affordable(asked)) < len(asked):
            raise BudgetSpent
        new = self._new(asked)
        holder = None if current is None else self._from_the_best(current, "begin_trial").request.key
        with self._clock.charge(None):
            self._raced |= race(self._attempts, [each.request for each in new], holder)
            for each in new:
                raced = self._raced[each.request.key]
                score = worst if raced.score is None else raced.score
                loss = raced.early_loss if math.isfinite(raced.early_loss) else None
                self._note(each, score, raced.has_diverged(worst), raced.cpu_seconds, loss)
        keys = [each.request.key for each in asked]
        self._trials |= dict.fromkeys(keys)
        return as_fitness([self._raced[key] for key in keys], worst)

    def _note(
        self, asked: _Asked, score: float, diverged: bool, cpu_seconds: float | None, early_loss: float | None = None
    ) -> None:
        evaluation = Evaluation(
            phase=self._phase,
            timestep=self._t,
            number=self._progress.evaluations + self.count,
            design=dict(asked.request.design),  # The rule may go on to change its own.
            effective=asked.effective,
            parent_design=asked.lineage.design,
            parent_facts=self.facts(asked.lineage),
            parent_score=asked.lineage.score,
            steps=asked.lineage.steps,
            score=score,
            diverged=diverged,
            cpu_seconds=cpu_seconds,
            early_loss=early_loss,
        )
        self._evaluations[asked.request.key] = evaluation
        self._unrecorded.append(evaluation)

    def _child(self, asked: _Asked, computed: Held | None) -> Lineage:
        parent, request = asked.lineage, asked.request
        evaluation = self._evaluations[request.key]
        schedule, effects = (*parent.schedule, request.design), (*parent.effects, asked.effective)
        if evaluation.diverged:
            return Lineage(request.key, schedule, parent.score, True, parent.held, effects)
        held = computed or self._alive.get(request.key)
        held = held or Held(after=(parent.held, partial(self._evaluator.stepped, request)))
        self._alive[request.key] = held
        return Lineage(request.key, schedule, evaluation.score, False, held, effects)
