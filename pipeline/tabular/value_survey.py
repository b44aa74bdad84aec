"""What a file's values show once they are read: wild ones, and columns of identifiers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .free_text import is_free_text
from .identifiers import identifier_warning
from .quantity import Quantity
from .schema import NumberColumn
from .table import LabelledTable
from .wild import Fence

_SAMPLED_CELLS = 1_000_000
_FEWEST_SAMPLED, _MOST_SAMPLED = 200, 20_000  # Rows.


class ValueSurvey:
    """It keeps a sample of the rows, and each column's two extremes among all rows."""

    def __init__(self, table: LabelledTable[Any], inputs: Sequence[str]) -> None:
        self._table, self._inputs = table, list(inputs)
        self._numeric = [name for name in inputs if isinstance(table.columns[name], NumberColumn)]
        if isinstance(table.target, Quantity):
            self._numeric.append(table.target.name)
        self._share = np.clip(_SAMPLED_CELLS / len(inputs), _FEWEST_SAMPLED, _MOST_SAMPLED) / table.rows
        self._rng = np.random.default_rng(0)
        self._samples: list[pd.DataFrame] = []
        # The lowest values, negated, and then the highest.
        self._extremes = np.full(2 * len(self._numeric), -np.inf)
        self._lines = np.zeros(len(self._extremes), int)

    def add(self, inputs: pd.DataFrame, targets: np.ndarray) -> None:
        if inputs.empty:
            return
        rows = pd.concat([inputs, pd.Series(targets, inputs.index, name=self._table.target.name)], axis=1)
        self._samples.append(rows[self._rng.random(len(rows)) < self._share])
        values = rows[self._numeric].to_numpy(float)
        signed = np.nan_to_num(np.hstack([-values, values]), nan=-np.inf)
        farthest = signed.max(axis=0)
        self._lines = np.where(farthest > self._extremes, rows.index[signed.argmax(axis=0)], self._lines)
        self._extremes = np.maximum(farthest, self._extremes)

    def warnings(self, cure: str, reads_text: bool = False) -> list[str]:
        """`cure` says how to leave a column out. Unless the model `reads_text`, a column of free text is named too."""
        sample = pd.concat(self._samples)
        found = []
        extremes, lines = self._extremes.reshape(2, -1).T * [-1, 1], self._lines.reshape(2, -1).T
        for name, values, places in zip(self._numeric, extremes, lines, strict=True):
            fence = Fence.of(sample[name].to_numpy(float))
            if np.isfinite(values).all() and fence.is_wild(values).any():
                found.append(fence.warning(name, pd.Series(values, pd.Index(places, name="line"))))
        for name in self._inputs:
            if not getattr(self._table.columns[name], "unit", None):
                found.append(identifier_warning(name, sample[name], cure))
            if not reads_text and is_free_text(sample[name]):
                found.append(
                    f'{name} is free text. Unless templates have preparation = "full", its words are not read.'
                )
        return [f"{self._table.path}: {warning}" for warning in found if warning]
