"""The genetic algorithm: one call is one search."""

from collections.abc import Callable, Sequence

import numpy as np

from .space import Design, DesignSpace, new_design

TOURNAMENT_SIZE = 2
CROSSOVER_RATE = 0.75
MUTATION_RATE = 0.25


def evolve(
    space: DesignSpace,
    fitness: Callable[[Sequence[Design]], list[float]],
    current: Design | None,
    population: int,
    generations: int,
    rng: np.random.Generator,
) -> Design:
    """The fittest design seen; `fitness` scores a generation. The first counts as one, and a tie goes to the earlier.

    The course of a search depends only on `rng` and on the scores, so replaying it with the scores of an interrupted
    one continues that one exactly.
    """
    designs = [] if current is None else [current]
    if current is not None:
        designs += [neighbour(space, current, rng) for _ in range(round(space.mutant_share * (population - 1)))]
    designs += [new_design(space, rng, is_first=not index) for index in range(len(designs), population)]
    scores = fitness(designs)
    for _ in range(generations - 1):
        children = [designs[np.argmax(scores)]]
        while len(children) < population:
            parents = _tournament(designs, scores, rng), _tournament(designs, scores, rng)
            if rng.random() < CROSSOVER_RATE:
                parents = space.crossover(*parents, rng)
            children += [space.mutate(parent, MUTATION_RATE, rng) for parent in parents]
        designs = children[:population]
        scores = fitness(designs)
    return designs[np.argmax(scores)]


def neighbour(space: DesignSpace, design: Design, rng: np.random.Generator) -> Design:
    """A mutant that differs from the design, if a few tries find one."""
    mutants = (space.mutate(design, MUTATION_RATE, rng) for _ in range(20))
    return next((mutant for mutant in mutants if mutant != design), design)


def _tournament(designs: list[Design], scores: list[float], rng: np.random.Generator) -> Design:
    entrants = rng.choice(len(designs), TOURNAMENT_SIZE, replace=False).tolist()
    return designs[max(entrants, key=scores.__getitem__)]
