"""The designs that are tried in one timestep. Each is evaluated once, however often it is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from .clock import Clock
from .evaluation import DIVERGED, Evaluator
from .ga import evolve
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
        self._ran_the_ga = False
        clock.add("search", progress.searching)

    @property
    def evaluations(self) -> int:
        return len(self._scores)

    @property
    def diverged(self) -> int:
        return sum(score == DIVERGED for score in self._scores.values())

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
        for key, design in zip(keys, designs, strict=True):
            self._designs.setdefault(key, design)
        untried = {key: self._designs[key] for key in keys if key not in self._scores}
        seconds = self._known_search_seconds()
        with self._clock.charge(None):  # Each evaluation brings its own cost, wherever it ran.
            for key, score, cost in self._evaluator.run(self._t, self._progress.state, untried, seconds):
                self._scores[key] = score
                self._clock.add("search", cost)
                self._observe(replace(self._progress, tried=dict(self._scores), searching=self._clock.spent["search"]))
        return [self._scores[key] for key in keys]

    def search(self, current: Design | None) -> Design:
        self._ran_the_ga = True
        settings = self._evaluator.settings
        space = self._evaluator.application.space
        with self._clock.charge("search"):
            rng = self._evaluator.rng(self._t, "search")
            return evolve(space, self.try_out, current, settings.population, settings.generations, rng)

    def _known_search_seconds(self) -> float:
        previous = self._progress.trace[-1].search_seconds if self._t else 0.0
        return max(self._clock.spent["search"].seconds, previous)
