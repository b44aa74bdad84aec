"""Designs, and the spaces that the GA draws them from."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

Design = Mapping[str, Any]  # A gene's name to its value; anything that JSON can hold.

_USUAL_DIGITS = 3
_FEWEST_VALUES = 20
_VALUES_IF_NARROW = 100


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

    def draw(self, rng: np.random.Generator) -> float:
        """Rounded, so that designs are easy to read and near twins are evaluated once."""
        value = float(f"{rng.uniform(self.low, self.high):.{self._digits()}g}")
        return min(max(value, self.low), self.high)

    def _digits(self) -> int:
        """Three significant ones, unless those would leave the interval too few values."""
        width = abs(self.high - self.low)
        if not width:
            return _USUAL_DIGITS
        largest = max(abs(self.low), abs(self.high)) * (1 - 1e-12)  # Just inside, since an end may be a power of ten.
        step = 10.0 ** (math.floor(math.log10(largest)) + 1 - _USUAL_DIGITS)
        if width / step >= _FEWEST_VALUES - 1e-6:
            return _USUAL_DIGITS
        return min(17, _USUAL_DIGITS + math.ceil(math.log10(_VALUES_IF_NARROW * step / width)))


def _draw(options: Sequence[Any] | Interval, rng: np.random.Generator) -> Any:
    if isinstance(options, Interval):
        return options.draw(rng)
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
