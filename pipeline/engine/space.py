"""Designs, and the spaces that the GA draws them from."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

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
    """A gene that takes any number from `low` to `high`. Both ends are included, and must be finite.

    With `log`, every factor of ten is as likely as any other, which suits a learning rate. With `integer`, the values
    are whole. Other values are rounded to three significant digits, or to more if the interval is narrow.

    >>> Interval(1e-5, 0.1, log=True).nearest(0.00123456)
    0.00123
    """

    low: float
    high: float
    log: bool = False
    integer: bool = False

    def __post_init__(self) -> None:
        if not (math.isfinite(self.low) and math.isfinite(self.high)):
            raise ValueError(f"{self} should have two finite ends")
        if self.low > self.high or (self.low == self.high and (self.log or self.integer)):
            raise ValueError(f"{self} should have its low end first")
        if self.log and self.low <= 0:
            raise ValueError(f"{self} is on a log scale, so both of its ends must be above 0")
        if self.integer and (self.low % 1 or self.high % 1):
            raise ValueError(f"{self} takes whole numbers, so both of its ends must be whole")

    def draw(self, rng: np.random.Generator) -> float:
        margin = 0.5 if self.integer else 0  # So that the ends get their full share of the draws.
        low, high = self.low - margin, self.high + margin
        if self.log:
            return self.nearest(math.exp(rng.uniform(math.log(low), math.log(high))))
        return self.nearest(rng.uniform(low, high))

    def nearest(self, number: float) -> float:
        """Rounded, so that designs are easy to read and near twins are evaluated once."""
        if self.integer:
            return round(min(max(number, self.low), self.high))
        return min(max(float(f"{number:.{self._digits()}g}"), self.low), self.high)

    def place(self, value: float) -> float:
        """From 0 at `low` to 1 at `high`."""
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low or 1)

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


Options = Sequence[Any] | Interval
Pick = Callable[[str, Options], Any]  # Given a parameter's name and options, it chooses the value.


@runtime_checkable
class Parametric(Protocol):
    """A design space whose designs follow from named parameters, which a tool such as Optuna can model."""

    def assemble(self, pick: Pick) -> Design:
        """Which parameters it asks for may depend on the values of earlier ones."""

    def parameters(self, design: Design) -> dict[str, Any]:
        """The values from which `assemble` gives this design, or one like it."""


def _draw(options: Options, rng: np.random.Generator) -> Any:
    if isinstance(options, Interval):
        return options.draw(rng)
    return options[int(rng.integers(len(options)))]


@dataclass(frozen=True)
class Chromosome:
    """A design space. A design is a dictionary with one value for each of its genes.

    `genes` gives each name an `Interval`, or a list of options that JSON can hold. `mutant_share` is the share of a
    search's first generation that are mutants of the current design. The others are random.

    >>> space = Chromosome({"rate": Interval(1e-4, 0.1, log=True), "batch": [32, 64]})
    >>> sorted(space.sample(np.random.default_rng(0)))
    ['batch', 'rate']
    """

    genes: Mapping[str, Options]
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
                [options.place(design[gene])]
                if isinstance(options, Interval)
                else [float(design[gene] == each) for each in options]
            )
        return values

    def assemble(self, pick: Pick) -> Design:
        return {gene: pick(gene, options) for gene, options in self.genes.items()}

    def parameters(self, design: Design) -> dict[str, Any]:
        return dict(design)


@dataclass(frozen=True, kw_only=True)
class Neighbourhood(Chromosome):
    """The designs around one that is known to be good. Every approach tries that one first."""

    start: Design
    mutant_share: float = 0.8

    def sample(self, rng: np.random.Generator) -> Design:
        return self.mutate(self.start, 0.25, rng)


def new_design(space: DesignSpace, rng: np.random.Generator, *, is_first: bool) -> Design:
    return space.start if is_first and isinstance(space, Neighbourhood) else space.sample(rng)
