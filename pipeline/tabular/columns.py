"""A table as a list of arrays. Building a DataFrame after each step would take most of the time for a single row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Columns:
    arrays: list[Any]  # Of numpy for plain floats, and of pandas for anything else.
    names: Sequence[Any]
    index: pd.Index

    @classmethod
    def of(cls, table: "pd.DataFrame | Columns") -> "Columns":
        if isinstance(table, Columns):
            return table
        numeric = [position for position, dtype in enumerate(table.dtypes.tolist()) if dtype == np.float64]
        return cls.with_floats(table, numeric)

    @classmethod
    def with_floats(cls, table: pd.DataFrame, positions: list[int]) -> "Columns":
        """Only the numeric columns at these positions become floats."""
        numeric = table if len(positions) == table.shape[1] else table.take(positions, axis=1)
        floats = dict(zip(positions, numeric.to_numpy(float, na_value=np.nan).T, strict=True))
        arrays = [floats[at] if at in floats else table.iloc[:, at].array for at in range(table.shape[1])]
        return cls(arrays, table.columns.tolist(), table.index)

    def floats(self, positions: Sequence[int]) -> np.ndarray:
        """Row by column."""
        arrays = (self.arrays[position] for position in positions)
        floats = [each if isinstance(each, np.ndarray) else each.to_numpy(float, na_value=np.nan) for each in arrays]
        return np.array(floats, float).reshape(len(positions), len(self.index)).T

    def series(self, position: int) -> pd.Series:
        array = self.arrays[position]
        dtype = object if array.dtype.name == "object" else None  # Or pandas would infer another.
        return pd.Series(array, self.index, dtype, self.names[position], copy=False)

    def rows(self, first: int, count: int) -> "Columns":
        if count >= len(self.index):
            return self
        part = slice(first, first + count)
        return Columns([each[part] for each in self.arrays], self.names, self.index[part])

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(dict(enumerate(self.arrays)), self.index).set_axis(list(self.names), axis=1)
