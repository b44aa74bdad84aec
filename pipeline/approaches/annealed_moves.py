"""The changes that `annealed` makes to a design. It knows nothing of a gene but its options and its start."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np

from ..engine.ga import neighbour
from ..engine.space import Chromosome, Design, DesignSpace, Interval, Options

Move = Callable[[Design], Design]
_STRIDE = 0.25  # Of an interval's width.


def _is_a_scale(options: Sequence[object]) -> bool:
    return len(options) > 2 and all(isinstance(each, int | float) for each in options)


class Moves:
    """A usual recipe regularises lightly, so its genes lie near one end of their intervals.

    A move inward is expected to help a run that overfits, and a move outward one that does not. Both are only tried.
    """

    def __init__(self, space: DesignSpace, fixed: Collection[str], rng: np.random.Generator) -> None:
        self._space = space
        self._rng = rng
        self._genes: Mapping[str, Options] = {}
        self.rate: str | None = None
        if isinstance(space, Chromosome):
            self._genes, self.rate = space.genes, space.anneal
            self.start = space.start or space.middle()
        else:
            self.start = space.sample(rng)
        self.fixed = [gene for gene in self._genes if gene in fixed]
        self.free = [gene for gene in self._genes if gene not in fixed and gene != self.rate]

    def rate_of(self, design: Design) -> float:
        """It is never 0, so that one can divide by it."""
        return max(float(design[self.rate]), 1e-30) if self.rate else 1.0

    def scaled(self, design: Design, factor: float) -> Design:
        """With its rate multiplied, as far as the interval allows."""
        rates = self._genes.get(self.rate or "")
        if not self.rate or not isinstance(rates, Interval) or factor == 1:
            return design
        return {**design, self.rate: rates.nearest(design[self.rate] * factor)}

    def cooled(self, design: Design, factor: float) -> Design:
        """For one step. The interval bounds a run's highest rate, and a cool-down goes below it."""
        if not self.rate or factor == 1:
            return design
        return {**design, self.rate: float(f"{design[self.rate] * factor:.3g}")}

    def central(self, design: Design) -> Design:
        """It takes the start to the middle of every free gene that has one, and any other design as far that way."""
        moved = dict(design)
        for gene in self.free:
            options = self._genes[gene]
            if isinstance(options, Interval):
                moved[gene] = options.at(options.place(design[gene]) + 0.5 - options.place(self.start[gene]))
            elif _is_a_scale(options) and design[gene] in options and self.start[gene] in options:
                at = options.index(design[gene]) + len(options) // 2 - options.index(self.start[gene])
                moved[gene] = options[min(max(at, 0), len(options) - 1)]
        return moved

    def shifted(self, gene: str, inward: float, design: Design) -> Design:
        """In a list, inward is towards its end, and it goes round."""
        options = self._genes[gene]
        if isinstance(options, Interval):
            by = inward if options.place(self.start[gene]) < 0.5 else -inward
            return {**design, gene: options.at(options.place(design[gene]) + by * _STRIDE)}
        at = options.index(design[gene]) if design[gene] in options else 0
        return {**design, gene: options[(at + (1 if inward > 0 else -1)) % len(options)]}

    def singles(self, genes: Collection[str], inward: float) -> list[Move]:
        return [partial(self.shifted, gene, inward) for gene in genes]

    def random(self, design: Design) -> Design:
        """It is a small step in every interval, or a mutation."""
        intervals = {gene: each for gene, each in self._genes.items() if isinstance(each, Interval)}
        if not intervals or self._rng.random() < 0.3:
            return neighbour(self._space, design, self._rng)
        spread = _STRIDE / len(intervals) ** 0.5
        steps = {gene: each.at(self._rng.normal(each.place(design[gene]), spread)) for gene, each in intervals.items()}
        return {**design, **steps}

    def any_design(self) -> Design:
        return self._space.sample(self._rng)
