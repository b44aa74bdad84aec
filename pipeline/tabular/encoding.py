"""Turns a table with categories and missing values into plain numbers.

Labels never enter, so one encoding serves every inner fold. Older pickles name this module and the class's fields.
"""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from .columns import Columns

MOST_CATEGORIES = 16
RAREST = 0.02
_FARTHEST = 1000  # Standard deviations. Polynomials of more would overflow.
_FEW_ROWS = 100  # For which plain Python is quicker than pandas.
_WHOLE = re.compile(r"-?\d+(\.0)?")


class Named(NamedTuple):
    """A column of categories. It is quicker to look up its few names than each of its rows."""

    names: list[str]  # As `category_names` spells them.
    indices: np.ndarray  # Of each row's name.

    @classmethod
    def of(cls, table: Columns, position: int) -> "Named":
        array = table.arrays[position]
        if len(array) <= _FEW_ROWS:
            values, indices = np.asarray(array, object), np.arange(len(array))
            names = [value if isinstance(value, str) else _name_of(value) for value in values]
            if None not in names:
                return cls(cast(list[str], names), indices)
        indices, distinct = pd.factorize(category_names(table.series(position)))
        return cls(distinct.tolist(), indices)

    def looked_up(self, known: Mapping[str, float], otherwise: float) -> np.ndarray:
        return np.array([known.get(name, otherwise) for name in self.names])[self.indices]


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
        numbers = _with_shares(*_split(Columns.of(table), shares), shares)
        fill = pd.DataFrame(numbers).median().fillna(0).to_numpy()
        numbers = np.where(np.isnan(numbers), fill, numbers)
        spread = np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1)
        return cls(shares, fill, numbers.mean(axis=0), spread)

    def __call__(self, table: pd.DataFrame | Columns) -> np.ndarray:
        return self.encoded(*_split(Columns.of(table), self.shares))

    def encoded(self, numbers: np.ndarray, categories: Sequence[Named]) -> np.ndarray:
        """For a table that has been split into its numeric and its categorical columns."""
        numbers = _with_shares(numbers, categories, self.shares)
        scaled = (np.where(np.isnan(numbers), self.fill, numbers) - self.mean) / self.spread
        parts = [scaled.clip(-_FARTHEST, _FARTHEST)]
        for column, shares in zip(categories, self.shares.values(), strict=True):
            common = {name: index for index, name in enumerate(_common(shares))}
            indices = _as_in_training(column, shares).looked_up(common, -1)
            parts.append(indices[:, None] == np.arange(len(common)))
        return np.hstack(parts)

    def sources(self) -> list[int]:
        """For each column that it gives, the position of the column that it is made from."""
        with_share = [position for position, shares in self.shares.items() if len(_common(shares)) < len(shares)]
        width = len(self.mean) - len(with_share) + len(self.shares)
        numeric = [position for position in range(width) if position not in self.shares]
        indicators = [position for position, shares in self.shares.items() for _ in _common(shares)]
        return numeric + with_share + indicators


def category_names(column: pd.Series) -> pd.Series:
    """A missing value is "". One of those turns a column of codes into floats, so 2.0 is "2"."""
    names = column.astype(str).where(column.notna(), "")
    if isinstance(column.dtype, pd.StringDtype):
        return names
    values = column.astype(object)
    whole = np.array([_is_whole_number(value) for value in values], bool)
    names[whole] = [str(int(value)) for value in values[whole]]
    return names


def _name_of(value: object) -> str | None:
    """As `category_names` spells a value that is no text, or None if its spelling depends on the column's type."""
    if _is_whole_number(value):
        return str(int(cast(float, value)))
    return "" if pd.isna(value) is True else None


def _is_whole_number(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return float(value).is_integer()
    return isinstance(value, int | np.integer) and not isinstance(value, bool)


def _as_in_training(column: Named, known: Container[str]) -> Named:
    """Training may have seen "2.0" for "2" or the reverse: as text, or in an estimator that onmar 0.1 saved."""

    def renamed(name: str) -> str:
        if name in known or not _WHOLE.fullmatch(name):
            return name
        other = name.removesuffix(".0") if name.endswith(".0") else f"{name}.0"
        return other if other in known else name

    return Named([renamed(name) for name in column.names], column.indices)


def _common(shares: dict[str, float]) -> list[str]:
    if len(shares) <= MOST_CATEGORIES:
        return list(shares)
    return [name for name in islice(shares, MOST_CATEGORIES) if shares[name] >= RAREST]


def _split(table: Columns, shares: dict[int, dict[str, float]]) -> tuple[np.ndarray, list[Named]]:
    numbers = table.floats([position for position in range(len(table.arrays)) if position not in shares])
    if np.isinf(numbers).any():
        raise ValueError("the table holds inf; leave such a value out, as NaN")
    return numbers, [Named.of(table, position) for position in shares]


def _with_shares(numbers: np.ndarray, categories: Sequence[Named], shares: dict[int, dict[str, float]]) -> np.ndarray:
    """The numeric columns, then the logarithm of the share for each categorical one that needs it."""
    parts = [numbers]
    for column, own in zip(categories, shares.values(), strict=True):
        if len(_common(own)) < len(own):
            rarest = next(reversed(own.values()))
            parts.append(np.log(_as_in_training(column, own).looked_up(own, rarest)))
    return np.column_stack(parts)
