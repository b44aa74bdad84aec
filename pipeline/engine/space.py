"""Designs, and the spaces that the GA draws them from."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ..common.errors import unknown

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

    def at(self, place: float) -> float:
        """The inverse of `place`. Beyond an end, it gives that end."""
        if self.log:
            return self.nearest(self.low * (self.high / self.low) ** place)
        return self.nearest(self.low + place * (self.high - self.low))

    def holds(self, value: Any) -> bool:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and self.low <= value <= self.high and not (self.integer and value % 1)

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

    `start` is the design that you would use anyway, which is tried first. `anneal` names the gene that the approach
    `annealed` lowers towards 0 as a run nears its end, such as a learning rate.

    >>> space = Chromosome({"rate": Interval(1e-4, 0.1, log=True), "batch": [32, 64]})
    >>> sorted(space.sample(np.random.default_rng(0)))
    ['batch', 'rate']
    """

    genes: Mapping[str, Options]
    mutant_share: float = 0.0
    start: Design | None = field(default=None, kw_only=True)
    anneal: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.start is not None:
            object.__setattr__(self, "start", self.middle() | self._checked(self.start))
        if self.anneal is None:
            return
        if not isinstance(self.anneal, str) or self.anneal not in self.genes:
            raise ValueError(f"anneal: {unknown('gene', str(self.anneal), self.genes)}")
        rates = self.genes[self.anneal]
        if not isinstance(rates, Interval) or rates.integer or rates.low < 0:
            raise ValueError(f"anneal: {self.anneal} should have an Interval of real numbers that are not negative")
        if not (self.start or self.middle())[self.anneal]:
            raise ValueError(f"anneal: {self.anneal} should start above 0")

    def middle(self) -> dict[str, Any]:
        """The middle of each interval, and the first of each list."""
        return {gene: each.at(0.5) if isinstance(each, Interval) else each[0] for gene, each in self.genes.items()}

    def _checked(self, start: Design) -> dict[str, Any]:
        if not isinstance(start, Mapping):
            raise ValueError(f'start should be a design, such as {{"rate": 0.001}}, and is {start!r:.60}')
        checked = {}
        for gene, given in start.items():
            if gene not in self.genes:
                raise ValueError(f"start: {unknown('gene', str(gene), self.genes)}")
            options, value = self.genes[gene], given.item() if isinstance(given, np.generic) else given
            if isinstance(options, Interval) and options.holds(value):
                checked[gene] = int(value) if options.integer else float(value)
            elif not isinstance(options, Interval) and value in options:
                checked[gene] = options[options.index(value)]
            else:
                raise ValueError(f"start: {gene} = {value!r} is not in {options!r:.200}")
        return checked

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

    def __post_init__(self) -> None:
        """Its start is taken as it is."""

    def sample(self, rng: np.random.Generator) -> Design:
        return self.mutate(self.start, 0.25, rng)


def given_start(space: DesignSpace) -> Design | None:
    return space.start if isinstance(space, Chromosome) else None


def new_design(space: DesignSpace, rng: np.random.Generator, *, is_first: bool) -> Design:
    start = given_start(space) if is_first else None
    return start or space.sample(rng)
