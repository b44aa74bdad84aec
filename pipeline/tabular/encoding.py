"""Turns a table with categories and missing values into plain numbers.

Labels never enter, so one encoding serves every inner fold. Older pickles name this module and the class's fields.
"""

import re
from collections.abc import Container
from dataclasses import dataclass

import numpy as np
import pandas as pd

MOST_CATEGORIES = 16
RAREST = 0.02
_FARTHEST = 1000  # Standard deviations. Polynomials of more would overflow.


@dataclass(frozen=True)
class Encoding:
    """Numbers are standardised, and a missing one gets the median.

    A categorical column gives an indicator for each of its commonest values, and "missing" may be one of them. If that
    leaves any value out, the column also gives how common the row's value is.
    """

    shares: dict[int, dict[str, float]]  # For each categorical column, by its position: its values, commonest first.
    fill: np.ndarray
    mean: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Encoding":
        shares = {}
        for position, dtype in enumerate(table.dtypes):
            if not pd.api.types.is_numeric_dtype(dtype):
                counts = category_names(table.iloc[:, position]).value_counts(normalize=True, sort=False)
                shares[position] = counts.sort_values(ascending=False, kind="stable").to_dict()
        numbers = _numbers(table, shares)
        fill = pd.DataFrame(numbers).median().fillna(0).to_numpy()
        numbers = np.where(np.isnan(numbers), fill, numbers)
        spread = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1)
        return cls(shares, fill, numbers.mean(axis=0), spread)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        numbers = _numbers(table, self.shares)
        scaled = (np.where(np.isnan(numbers), self.fill, numbers) - self.mean) / self.spread
        parts = [scaled.clip(-_FARTHEST, _FARTHEST)]
        for position, shares in self.shares.items():
            common = _common(shares)
            indices = pd.Index(common).get_indexer(_as_in_training(table.iloc[:, position], shares))
            parts.append(indices[:, None] == np.arange(len(common)))
        return np.hstack(parts)


def category_names(column: pd.Series) -> pd.Series:
    """A missing value is "". One of those turns a column of codes into floats, so 2.0 is "2"."""
    names = column.astype(str).where(column.notna(), "")
    if isinstance(column.dtype, pd.StringDtype):
        return names
    values = column.astype(object)
    whole = np.array([_is_whole_number(value) for value in values], bool)
    names[whole] = [str(int(value)) for value in values[whole]]
    return names


def _is_whole_number(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return float(value).is_integer()
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _as_in_training(column: pd.Series, known: Container[str]) -> pd.Series:
    """Training may have seen "2.0" for "2" or the reverse: as text, or in an estimator that onmar 0.1 saved."""
    names = category_names(column)
    renamed = {}
    for name in names.unique():
        if name not in known and re.fullmatch(r"-?\d+(\.0)?", name):
            other = name.removesuffix(".0") if name.endswith(".0") else f"{name}.0"
            if other in known:
                renamed[name] = other
    return names.map(lambda name: renamed.get(name, name)) if renamed else names


def _common(shares: dict[str, float]) -> list[str]:
    if len(shares) <= MOST_CATEGORIES:
        return list(shares)
    return [name for name in list(shares)[:MOST_CATEGORIES] if shares[name] >= RAREST]


def _numbers(table: pd.DataFrame, shares: dict[int, dict[str, float]]) -> np.ndarray:
    """The numeric columns, then the logarithm of the share for each categorical one that needs it."""
    numeric = [position for position in range(table.shape[1]) if position not in shares]
    parts = [table.iloc[:, numeric].to_numpy(float, na_value=np.nan)]
    if np.isinf(parts[0]).any():
        raise ValueError("the table holds inf; leave such a value out, as NaN")
    for position, own in shares.items():
        if len(_common(own)) < len(own):
            share = _as_in_training(table.iloc[:, position], own).map(own).astype(float)
            parts.append(np.log(share.fillna(min(own.values()))))
    return np.column_stack(parts)
