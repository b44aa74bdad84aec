"""Designs as numbers. It needs only the designs themselves, so it fits any design space and any stored evaluation."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..engine.space import Design

UNREAD = -1
_MOST_NUMBERS = 12  # A numeric gene with more values is cut into bins.
_BINS = 6
_MOST_VALUES = 40  # Of any other gene. The rarer ones count as one value.


def genes_of(design: Design, prefix: str = "") -> dict[str, Any]:
    """Flat, with names such as `dense.0.width`. A list of layers also gives its length, under its own name."""
    genes = {}
    for key, value in design.items():
        name = f"{prefix}{key}"
        if isinstance(value, str | int | float):
            genes[name] = value
        elif isinstance(value, dict):
            genes |= genes_of(value, f"{name}.")
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            genes[name] = len(value)
            genes |= genes_of({str(place): each for place, each in enumerate(value)}, f"{name}.")
        else:
            genes[name] = json.dumps(value)
    return genes


@dataclass(frozen=True)
class Vocabulary:
    """Each value of each gene has a code. A gene's last code stands for any value that is not listed."""

    values: Mapping[str, Sequence[Any]]  # By gene. For a numeric gene, the edges between its bins.
    numeric: frozenset[str]

    @classmethod
    def of(cls, designs: Iterable[Design]) -> "Vocabulary":
        seen = defaultdict(list)
        for design in designs:
            for gene, value in genes_of(design).items():
                seen[gene].append(value)
        numeric = {gene for gene, values in seen.items() if not any(isinstance(each, str) for each in values)}
        values = {gene: _edges(seen[gene]) if gene in numeric else _commonest(seen[gene]) for gene in sorted(seen)}
        return cls(values, frozenset(numeric))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each gene's first code, and then the number of codes."""
        return np.cumsum([0, *(len(values) + 1 for values in self.values.values())])

    @cached_property
    def is_numeric(self) -> np.ndarray:
        return np.array([gene in self.numeric for gene in self.values], bool)

    @cached_property
    def _places(self) -> dict[str, tuple[int, int, dict[Any, int]]]:
        """For each gene: its column, its first code, and the codes of its values unless it is numeric."""
        return {
            gene: (column, start, {} if gene in self.numeric else {each: at for at, each in enumerate(values)})
            for column, (start, (gene, values)) in enumerate(
                zip(self.starts.tolist(), self.values.items(), strict=False)
            )
        }

    def codes(self, design: Design) -> list[int]:
        """One for each gene, which is UNREAD if the design lacks it."""
        codes = [UNREAD] * len(self.values)
        for gene, value in genes_of(design).items():
            if gene in self._places:
                column, start, known = self._places[gene]
                if known or isinstance(value, str):
                    codes[column] = start + known.get(value, len(known))
                else:
                    codes[column] = start + bisect_right(self.values[gene], value)
        return codes

    def columns(self, codes: np.ndarray) -> np.ndarray:
        """For trees: a numeric gene's bin, and a column of 0 and 1 for each value of any other gene."""
        bins = np.where(codes == UNREAD, np.nan, codes - self.starts[:-1])[:, self.is_numeric]
        chosen = np.zeros((len(codes), self.starts[-1] + 1), np.float32)
        np.put_along_axis(chosen, codes, 1, axis=1)
        return np.hstack([bins, chosen[:, self._named_codes]])

    @cached_property
    def _named_codes(self) -> np.ndarray:
        return np.flatnonzero(np.repeat(~self.is_numeric, np.diff(self.starts)))


def _edges(numbers: Sequence[float]) -> list[float]:
    distinct = np.unique(np.array(numbers, float))
    if len(distinct) <= _MOST_NUMBERS:
        return ((distinct[1:] + distinct[:-1]) / 2).tolist()
    return np.quantile(distinct, np.arange(1, _BINS) / _BINS).tolist()


def _commonest(values: Sequence[Any]) -> list[Any]:
    return sorted((value for value, _ in Counter(values).most_common(_MOST_VALUES)), key=repr)
