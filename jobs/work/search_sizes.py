"""How much a search of some size tries. Repeats are free, so it is far less than its population and generations say."""

import math
from collections.abc import Sequence
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from ...pipeline.config.settings import ApplicationSettings
from ...pipeline.engine.application import Application
from ...pipeline.engine.ga import evolve
from ...pipeline.engine.metrics import Metric
from ...pipeline.engine.race import promoted_among
from ...pipeline.engine.record import Record
from ...pipeline.engine.space import Design, design_text

_INSTANT = 1e-6  # Seconds. A clock may be too coarse for a trial.


class SearchSize(NamedTuple):
    evaluations: float
    finished: float  # Those of them whose trial goes on to its end.

    def whole_trials(self, early_share: float) -> float:
        """Its cost, if one that loses its race costs that share of a whole trial."""
        return self.finished + early_share * (self.evaluations - self.finished)


def search_size(
    application: Application[Any], state: Any, settings: ApplicationSettings, *, is_first: bool
) -> SearchSize:
    population = min(settings.population, 200)
    generations = min(settings.generations, 100)
    rng = np.random.default_rng(0)
    repeats = min(20, math.ceil(8000 / (population * generations)))
    new = [count for _ in range(repeats) for count in _new_designs(application, state, population, generations, rng)]
    scale = settings.population * settings.generations / (population * generations * repeats)
    if not settings.races_trials:
        return SearchSize(scale * sum(new), scale * sum(new))
    current = 0 if is_first else 1
    return SearchSize(scale * sum(new), scale * sum(map(promoted_among, new)) + current)


def _new_designs(
    application: Application[Any], state: Any, population: int, generations: int, rng: np.random.Generator
) -> list[int]:
    """In each generation of one search for the best of a random linear score."""
    space = application.space
    weights = rng.standard_normal(len(space.encode(space.sample(rng))))
    scores: dict[str, float] = {}
    counts = []

    def fitness(designs: Sequence[Design]) -> list[float]:
        keys = [design_text(application.effective(state, design)) for design in designs]
        counts.append(len(set(keys) - scores.keys()))
        values = [float(weights @ space.encode(design)) for design in designs]
        return [scores.setdefault(key, value) for key, value in zip(keys, values, strict=True)]

    evolve(space, fitness, None, population, generations, rng)
    return counts


def trial_seconds(record: Record, metric: Metric) -> tuple[float, float]:
    """Of a trial that lost its race, and of one that went on to its end. They are the same if none lost."""
    whole = mean([row.cpu_seconds or 0 for row in record if row.score != metric.worst] or [0])
    lost = [row.cpu_seconds or 0 for row in record if row.score == metric.worst and not row.diverged]
    return max(_INSTANT, mean(lost or [whole])), max(_INSTANT, whole)
