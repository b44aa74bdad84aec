"""The evaluations of one timestep. Each is made once, however often it is asked for."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from ..common.errors import Diverged
from .clock import Clock
from .evaluation import Evaluator
from .ga import evolve
from .lineage import Held, Lineage
from .progress import Progress
from .space import Design


class Candidates:
    """A resumed timestep starts with the scores in its checkpoint, so its search replays for free up to there."""

    def __init__(
        self, evaluator: Evaluator, progress: Progress, t: int, clock: Clock, observe: Callable[[Progress], None]
    ) -> None:
        self._evaluator = evaluator
        self._progress = progress
        self._t = t
        self._clock = clock
        self._observe = observe
        self._designs: dict[str, Design] = {}
        self._scores = dict(progress.tried)
        self._asked: set[str] = set()
        self._alive: WeakValueDictionary[str, Held] = WeakValueDictionary()
        self._ran_the_ga = False
        clock.add("search", progress.searching)

    @property
    def evaluations(self) -> int:
        """Those asked for so far, so that a rule sees the same count when its timestep is replayed."""
        return len(self._asked)

    @property
    def diverged(self) -> int:
        return sum(self._scores[key] == self._evaluator.metric.worst for key in self._asked)

    @property
    def searched(self) -> bool:
        return self._ran_the_ga or self.evaluations > 1

    def scored(self) -> tuple[tuple[Design, float], ...]:
        """In the order in which they were first asked for."""
        return tuple((design, self._scores[key]) for key, design in self._designs.items())

    def key(self, design: Design) -> str:
        return self._evaluator.key(self._progress.state, design)

    def try_out(self, designs: Sequence[Design]) -> list[float]:
        keys = [self.key(design) for design in designs]
        self._asked.update(keys)
        for key, design in zip(keys, designs, strict=True):
            self._designs.setdefault(key, design)
        untried = {key: self._designs[key] for key in keys if key not in self._scores}
        seconds = self._known_search_seconds()
        with self._clock.charge(None):  # Each evaluation brings its own cost, wherever it ran.
            for key, score, cost in self._evaluator.run(self._t, self._progress.state, untried, seconds):
                self._clock.add("search", cost)
                self._note(key, score)
        return [self._scores[key] for key in keys]

    def search(self, current: Design | None) -> Design:
        self._ran_the_ga = True
        settings = self._evaluator.settings
        space = self._evaluator.application.space
        with self._clock.charge("search"):
            rng = self._evaluator.rng(self._t, "search")
            return evolve(space, self.try_out, current, settings.population, settings.generations, rng)

    def effect(self, lineage: Lineage, design: Design) -> str:
        with self._clock.charge(None):  # A state that is computed again has been paid for.
            state = lineage.state
        return self._evaluator.key(state, design)

    def step(self, lineage: Lineage, design: Design) -> Lineage:
        """A whole step, and not a trial, since the lineage may go on from it."""
        evaluator = self._evaluator
        if lineage.steps >= evaluator.settings.timesteps:
            raise ValueError(f"a lineage may take {evaluator.settings.timesteps} steps, and this one has taken them")
        effect = self.effect(lineage, design)
        key = hashlib.sha256(f"{lineage.key} {self._t} {effect}".encode()).hexdigest()[:20]
        self._asked.add(key)

        def take(state: Any) -> Any:
            return evaluator.application.step(state, design, evaluator.rng(self._t, "step", effect, lineage.steps))

        held = self._alive.get(key) or Held(after=(lineage.held, take))
        if key not in self._scores:
            with self._clock.charge("search"):
                try:
                    score = evaluator.performance(held.get())
                except Diverged:
                    score = evaluator.metric.worst
            with self._clock.charge(None):
                self._note(key, score)
        schedule = (*lineage.schedule, design)
        if self._scores[key] == evaluator.metric.worst:
            return Lineage(key, schedule, lineage.score, True, lineage.held)
        self._alive[key] = held
        return Lineage(key, schedule, self._scores[key], False, held)

    def _note(self, key: str, score: float) -> None:
        self._scores[key] = score
        self._observe(replace(self._progress, tried=dict(self._scores), searching=self._clock.spent["search"]))

    def _known_search_seconds(self) -> float:
        previous = self._progress.trace[-1].search_seconds if self._t else 0.0
        return max(self._clock.spent["search"].seconds, previous)
