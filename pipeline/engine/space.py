"""Designs, and the spaces that the GA draws them from."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

Design = Mapping[str, Any]  # A gene's name to its value; anything that JSON can hold.


def design_text(design: Design) -> str:
    """The stored form. Equal designs give equal text."""
    return json.dumps(design, sort_keys=True)


class DesignSpace(Protocol):
    @property
    def mutant_share(self) -> float:
        """The share of a search's first generation that are mutants of the current design, and not random."""

    def sample(self, rng: np.random.Generator) -> Design: ...

    def crossover(self, first: Design, second: Design, rng: np.random.Generator) -> tuple[Design, Design]: ...

    def mutate(self, design: Design, rate: float, rng: np.random.Generator) -> Design: ...

    def encode(self, design: Design) -> list[float]:
        """The meta-learners' view of a design. Its length is the same for every design."""


@dataclass(frozen=True)
class Interval:
    """A gene that takes any real number between two."""

    low: float
    high: float


def _draw(options: Sequence[Any] | Interval, rng: np.random.Generator) -> Any:
    if isinstance(options, Interval):
        return min(max(float(f"{rng.uniform(options.low, options.high):.3g}"), options.low), options.high)
    return options[int(rng.integers(len(options)))]


@dataclass(frozen=True)
class Chromosome:
    """A fixed row of genes, each with a list of options or an interval."""

    genes: Mapping[str, Sequence[Any] | Interval]
    mutant_share: float = 0.0

    def sample(self, rng: np.random.Generator) -> Design:
        return {gene: _draw(options, rng) for gene, options in self.genes.items()}

    def crossover(self, first: Design, second: Design, rng: np.random.Generator) -> tuple[Design, Design]:
        """One point: the children swap every gene from a random cut onward."""
        tail = list(self.genes)[rng.integers(1, max(2, len(self.genes))) :]
        return {**first, **{gene: second[gene] for gene in tail}}, {**second, **{gene: first[gene] for gene in tail}}

    def mutate(self, design: Design, rate: float, rng: np.random.Generator) -> Design:
        """Each gene, with probability `rate`, takes another value."""
        mutant = dict(design)
        for (gene, options), draw in zip(self.genes.items(), rng.random(len(self.genes)), strict=True):
            if draw < rate:
                others = (
                    options if isinstance(options, Interval) else [each for each in options if each != design[gene]]
                )
                mutant[gene] = _draw(others, rng) if others else design[gene]
        return mutant

    def encode(self, design: Design) -> list[float]:
        values: list[float] = []
        for gene, options in self.genes.items():
            values += (
                [(design[gene] - options.low) / (options.high - options.low)]
                if isinstance(options, Interval)
                else [float(design[gene] == each) for each in options]
            )
        return values
