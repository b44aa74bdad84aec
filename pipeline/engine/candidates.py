"""The evaluations of one timestep. Each is made and recorded once, however often it is asked for."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from ..common.errors import Diverged
from .approach import Context
from .clock import Clock
from .evaluation import Evaluator, Request
from .ga import evolve
from .lineage import Held, Lineage, best_of
from .progress import Progress, Tried
from .record import Evaluation, Record
from .space import Design, design_text


class _Asked(NamedTuple):
    lineage: Lineage
    effective: str
    request: Request


class Candidates:
    """A resumed timestep starts with the scores in its checkpoint, so its search replays for free up to there."""

    def __init__(
        self,
        evaluator: Evaluator,
        context: Context,
        progress: Progress,
        phase: int,
        t: int,
        clock: Clock,
        observe: Callable[[Progress], None],
    ) -> None:
        self._evaluator = evaluator
        self._context = context
        self._progress = progress
        self._phase = phase
        self._t = t
        self._clock = clock
        self._observe = observe
        self._best = best_of(progress.lineages)
        self._tried = dict(progress.tried)
        # In the order in which they were first asked for, so that a replayed rule sees what it saw before.
        self._evaluations: dict[str, Evaluation] = {}
        self._trials: dict[str, None] = {}
        self._record = progress.record
        self._unrecorded: list[Evaluation] = []
        self._alive: WeakValueDictionary[str, Held] = WeakValueDictionary()
        self._facts: dict[str, Mapping[str, float]] = {}
        self._ran_the_ga = False
        clock.add("search", progress.searching)

    @property
    def count(self) -> int:
        return len(self._evaluations)

    @property
    def diverged(self) -> int:
        return sum(each.diverged for each in self._evaluations.values())

    @property
    def searched(self) -> bool:
        return self._ran_the_ga or self.count > 1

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
        states = self._run(asked)
        return [self._child(each, states.get(each.request.key)) for each in asked]

    def step(self, lineage: Lineage, design: Design) -> Lineage:
        return self.evaluate([(lineage, design)])[0]

    def try_out(self, designs: Sequence[Design]) -> list[float]:
        asked = [self._from_the_best(design, is_trial=True) for design in designs]
        self._run(asked)
        keys = [each.request.key for each in asked]
        self._trials |= dict.fromkeys(keys)
        return [self._tried[key].score for key in keys]

    def search(self, current: Design | None) -> Design:
        self._ran_the_ga = True
        context, settings = self._context, self._context.settings
        with self._clock.charge("search"):
            rng = context.rng(self._t, "search")
            return evolve(context.space, self.try_out, current, settings.population, settings.generations, rng)

    def take(self, design: Design) -> Lineage:
        """The step of a `Choice`, which is no evaluation. If it diverges, the state stays as it was."""
        best = self._best
        (outcome,) = self._evaluator.run([self._from_the_best(design, is_trial=False).request])
        schedule = (*best.schedule, design)
        if outcome.score is not None and outcome.held:
            return Lineage(str(self._t), schedule, outcome.score, False, outcome.held)
        score = best.score
        with suppress(Diverged):  # A state that has not been trained may have no score.
            score = self._evaluator.algorithm.score(best.state)
        return Lineage(str(self._t), schedule, score, True, best.held)

    def _state(self, lineage: Lineage) -> Any:
        if not lineage.held.is_at_hand:
            with self._clock.charge(None):  # A state that is computed again has been paid for.
                lineage.held.get()
        return lineage.state

    def _from_the_best(self, design: Design, is_trial: bool) -> _Asked:
        """A design's trial and its step share their random numbers."""
        effective = self.effective(design)
        request = Request(effective, self._best.held, design, (self._t, "step", effective), is_trial)
        return _Asked(self._best, effective, request)

    def _whole_step(self, lineage: Lineage, design: Design) -> _Asked:
        timesteps = self._context.settings.timesteps
        if lineage.steps >= timesteps:
            raise ValueError(f"a lineage may take {timesteps} steps, and this one has taken them")
        effective = self.effect(lineage, design)
        key = hashlib.sha256(f"{lineage.key} {self._t} {effective}".encode()).hexdigest()[:20]
        request = Request(key, lineage.held, design, (self._t, "step", effective, lineage.steps), False)
        return _Asked(lineage, effective, request)

    def _run(self, asked: Sequence[_Asked]) -> dict[str, Held | None]:
        """Scores and records those that are new, and gives the states that it has computed."""
        new: dict[str, _Asked] = {}
        for each in asked:
            if each.request.key not in self._evaluations:
                new.setdefault(each.request.key, each)
        untried = [each.request for key, each in new.items() if key not in self._tried]
        states = {}
        seconds = self._known_search_seconds()
        with self._clock.charge(None):  # Each evaluation brings its own cost, wherever it ran.
            for key, score, cost, held in self._evaluator.run(untried, seconds):
                self._clock.add("search", cost)
                self._tried[key] = Tried(self._context.metric.worst if score is None else score, cost.cpu_seconds)
                states[key] = held
                self._observe(replace(self._progress, tried=dict(self._tried), searching=self._clock.spent["search"]))
            for each in new.values():
                self._note(each)
        return states

    def _note(self, asked: _Asked) -> None:
        score, cpu_seconds = self._tried[asked.request.key]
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
            diverged=score == self._context.metric.worst,
            cpu_seconds=cpu_seconds,
        )
        self._evaluations[asked.request.key] = evaluation
        self._unrecorded.append(evaluation)

    def _child(self, asked: _Asked, computed: Held | None) -> Lineage:
        parent, request = asked.lineage, asked.request
        evaluation = self._evaluations[request.key]
        schedule = (*parent.schedule, request.design)
        if evaluation.diverged:
            return Lineage(request.key, schedule, parent.score, True, parent.held)
        held = computed or self._alive.get(request.key)
        held = held or Held(after=(parent.held, partial(self._evaluator.stepped, request)))
        self._alive[request.key] = held
        return Lineage(request.key, schedule, evaluation.score, False, held)

    def _known_search_seconds(self) -> float:
        previous = self._progress.trace[-1].search_seconds if self._t else 0.0
        return max(self._clock.spent["search"].seconds, previous)
