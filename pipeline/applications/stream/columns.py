"""Turns a row's dictionary into numbers, with a bounded number of places however many columns and categories come.

Most learners read a dense vector. In a sparse stream only a few columns get a place there, and the others are *rare
keys*, which only the linear model reads. So a row's cost follows the keys that it has.
"""

import math
import zlib
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .history import Rare
from .normaliser import FIRST_VALUES, Normaliser

MOST_PLACES = 1000
MOST_CATEGORIES = 24  # Of one column. Later ones share a few places, by their hash.
MOST_RARE_KEYS = 50_000  # Later ones share those keys' places, by their hash.
_FIRST_COLUMNS = 32  # So many get a place at once. Then there is room for two more for each key of a row.
_STEADY = 3  # A later one must have been in so many rows running.
_SHARED_PLACES = 16
_NUMBERS = (int, Real, Decimal)  # The first is quicker to test for.
_LARGEST_RARE_VALUE = 5.0

Value = float | str | None


class Inputs(NamedTuple):
    """A row with its keys in a fixed order. Two are equal only if they are the same row."""

    names: tuple[Hashable, ...]
    values: tuple[Value, ...]  # A number, a category, or None where it is missing.

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> "Inputs":
        names = _in_order(tuple(row.keys()))
        values = tuple(map(row.__getitem__, names))
        if {*map(type, values)} == {float} and math.isfinite(sum(values)):  # The usual row, at a third of the cost.
            return cls(names, values)
        return cls(names, tuple(map(_value, values)))


@lru_cache(maxsize=8)
def _in_order(names: tuple[Hashable, ...]) -> tuple[Hashable, ...]:
    return tuple(sorted(names, key=repr))


def _value(given: Any) -> Value:
    if type(given) is float:
        return given if math.isfinite(given) else None
    if isinstance(given, _NUMBERS):
        try:
            return _value(float(given))
        except OverflowError:
            return None
    return None if pd.isna(given) is True else str(given)


@dataclass
class Column:
    """It gets each of its places when it first needs it, so that zero is right for all the rows before."""

    normaliser: Normaliser | None = None  # There is none until it has had a number.
    place: int | None = None  # Of the number.
    flag: int | None = None  # The place that says whether there is a number.
    categories: dict[str, int] = field(default_factory=dict)


class Columns:
    def __init__(self) -> None:
        self.rows = 0
        self.columns: dict[Hashable, Column] = {}
        self.blank: list[float] = []  # What a row without keys has in each place.
        self.shared: dict[int, int] = {}  # Places, by the hash of a category.
        self.rare: dict[tuple[Hashable, str | None], int] = {}  # Places, by the name and any category.
        self.streaks: dict[Hashable, int] = {}  # Of the last row's rare keys: how many rows running have had each.
        self.is_sparse = False  # Whether a row has come that had only new keys.

    def encode(self, inputs: Inputs) -> tuple[np.ndarray, Rare | None]:
        """A missing number is NaN. Whatever has no place yet is left out."""
        dense = self.blank.copy()
        rare = {}
        for name, value in zip(*inputs, strict=True):
            if value is None:
                continue
            column = self.columns.get(name)
            if column is None:
                if (place := self._rare_place(name, value)) is not None:
                    rare[place] = 1.0 if isinstance(value, str) else value
            elif isinstance(value, str):
                place = column.categories.get(value)
                if place is None and self._is_full(column):
                    place = self.shared.get(_hash(name, value) % _SHARED_PLACES)
                if place is not None:
                    dense[place] = 1.0
            elif column.normaliser:
                if column.place is not None:
                    dense[column.place] = column.normaliser.normalised(value)
                if column.flag is not None:
                    dense[column.flag] = 1 - self.blank[column.flag]
        if not rare:
            return np.array(dense), None
        values = np.arcsinh(list(rare.values())).clip(-_LARGEST_RARE_VALUE, _LARGEST_RARE_VALUE)
        return np.array(dense), Rare(np.array(list(rare)), values)

    def learn(self, inputs: Inputs) -> None:
        self.is_sparse = self.is_sparse or self.are_all_new(inputs)
        self.streaks = {name: self.streaks.get(name, 0) + 1 for name in inputs.names if name not in self.columns}
        numbers = set()
        for name, value in zip(*inputs, strict=True):
            if value is None:
                continue
            column = self.columns.get(name)
            if column is None and self._has_room(name, len(inputs.names)):
                column = self.columns[name] = Column()
            if column is None:
                if len(self.rare) < MOST_RARE_KEYS:
                    self.rare.setdefault(_rare_key(name, value), len(self.rare))
            elif isinstance(value, str):
                self._learn_category(name, column, value)
            else:
                if column.normaliser is None:
                    column.normaliser = Normaliser()
                    if self.rows >= FIRST_VALUES:  # The rows before lacked it, so its flag marks those that have it.
                        column.flag = self._new_place(0.0)
                column.normaliser.learn(value)
                if column.place is None and column.normaliser.unit:
                    column.place = self._new_place(math.nan)
                numbers.add(name)
        if len(numbers) < len(self.columns):
            for name, column in self.columns.items():
                if column.normaliser and column.flag is None and name not in numbers and len(self.blank) < MOST_PLACES:
                    column.flag = self._new_place(1.0)
        self.rows += 1

    def are_all_new(self, inputs: Inputs) -> bool:
        """Whether the row has values, and none is in a column that was learned."""
        if not self.columns.keys().isdisjoint(inputs.names):
            return False
        keys = [_rare_key(name, value) for name, value in zip(*inputs, strict=True) if value is not None]
        return bool(keys and self.columns) and self.rare.keys().isdisjoint(keys)

    def _has_room(self, name: Hashable, keys: int) -> bool:
        room = _FIRST_COLUMNS + (2 * keys if self.streaks[name] >= _STEADY else 0)
        return len(self.columns) < min(room, MOST_PLACES) and len(self.blank) < MOST_PLACES

    def _learn_category(self, name: Hashable, column: Column, category: str) -> None:
        if category in column.categories:
            return
        if not self._is_full(column):
            column.categories[category] = self._new_place(0.0)
        elif (number := _hash(name, category) % _SHARED_PLACES) not in self.shared:
            self.shared[number] = self._new_place(0.0)

    def _is_full(self, column: Column) -> bool:
        return len(column.categories) >= MOST_CATEGORIES or len(self.blank) >= MOST_PLACES

    def _rare_place(self, name: Hashable, value: Value) -> int | None:
        key = _rare_key(name, value)
        if key not in self.rare and len(self.rare) >= MOST_RARE_KEYS:
            return _hash(*key) % MOST_RARE_KEYS
        return self.rare.get(key)

    def _new_place(self, blank: float) -> int:
        self.blank.append(blank)
        return len(self.blank) - 1


def _rare_key(name: Hashable, value: Value) -> tuple[Hashable, str | None]:
    return name, value if isinstance(value, str) else None


def _hash(name: Hashable, category: str | None) -> int:
    """Unlike Python's own, it is the same in every process."""
    return zlib.crc32(repr((name, category)).encode())
