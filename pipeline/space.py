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
    def sample(self, rng: np.random.Generator) -> Design: ...

    def crossover(self, first: Design, second: Design, rng: np.random.Generator) -> tuple[Design, Design]: ...

    def mutate(self, design: Design, rate: float, rng: np.random.Generator) -> Design: ...

    def encode(self, design: Design) -> list[float]:
        """The meta-learners' view of a design. Its length is the same for every design."""


@dataclass(frozen=True)
class Chromosome:
    """A fixed row of genes, each with a list of options."""

    genes: Mapping[str, Sequence[Any]]

    def sample(self, rng: np.random.Generator) -> Design:
        return {gene: options[int(rng.integers(len(options)))] for gene, options in self.genes.items()}

    def crossover(self, first: Design, second: Design, rng: np.random.Generator) -> tuple[Design, Design]:
        """One point: the children swap every gene from a random cut onward."""
        tail = list(self.genes)[rng.integers(1, len(self.genes)) :]
        return {**first, **{gene: second[gene] for gene in tail}}, {**second, **{gene: first[gene] for gene in tail}}

    def mutate(self, design: Design, rate: float, rng: np.random.Generator) -> Design:
        """Each gene, with probability `rate`, takes one of its other options."""
        mutant = dict(design)
        for (gene, options), draw in zip(self.genes.items(), rng.random(len(self.genes)), strict=True):
            if draw < rate and len(options) > 1:
                others = [option for option in options if option != design[gene]]
                mutant[gene] = others[rng.integers(len(others))]
        return mutant

    def encode(self, design: Design) -> list[float]:
        return [float(design[gene] == option) for gene, options in self.genes.items() for option in options]
