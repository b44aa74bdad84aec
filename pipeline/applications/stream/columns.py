"""Turns a row's dictionary into numbers, with a bounded number of places however many columns and categories come."""

import math
import zlib
from collections import Counter
from collections.abc import Hashable, Mapping
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

MOST_PLACES = 1000
MOST_CATEGORIES = 24  # Of one column. Later ones share a few places, by their hash.
_SHARED_PLACES = 16
_NUMBERS = (float, int, Real, Decimal)  # The first two are quicker to test for.
_LARGEST = 1e15  # Trees compute in single precision.


class Columns:
    def __init__(self) -> None:
        self.width = 0
        self._numbers: dict[Hashable, tuple[int, float]] = {}  # Its place, and its first value, which is subtracted.
        self._indicators: dict[Hashable, int] = {}
        self._categories: Counter[Hashable] = Counter()
        self._blank: list[float] = []

    def encode(self, row: Mapping[Any, Any]) -> np.ndarray:
        """A number that is missing is NaN. A category, and a value that is given as missing, sets an indicator."""
        values = self._blank.copy()
        for name, value in row.items():
            if not (isinstance(value, _NUMBERS) and math.isfinite(value)):
                values[self._indicator(name, value, values)] = 1.0
            elif name in self._numbers:
                place, first = self._numbers[name]
                values[place] = float(value) - first
            elif self.width < MOST_PLACES:
                self._numbers[name] = self._new_place(math.nan, values), float(value)
                values[-1] = 0.0
            else:
                values[self._shared(name, values)] += float(value)
        return np.minimum(np.maximum(np.array(values), -_LARGEST), _LARGEST)

    def _indicator(self, name: Hashable, value: Any, values: list[float]) -> int:
        is_missing = isinstance(value, Real) or pd.isna(value) is True
        key = name, None if is_missing else str(value)
        if key not in self._indicators:
            if self._categories[name] >= MOST_CATEGORIES or self.width >= MOST_PLACES:
                return self._shared(key, values)
            self._categories[name] += 1
            self._indicators[key] = self._new_place(0.0, values)
        return self._indicators[key]

    def _shared(self, key: Hashable, values: list[float]) -> int:
        number = zlib.crc32(repr(key).encode()) % _SHARED_PLACES
        if number not in self._indicators:
            self._indicators[number] = self._new_place(0.0, values)
        return self._indicators[number]

    def _new_place(self, blank: float, values: list[float]) -> int:
        self._blank.append(blank)
        values.append(blank)
        self.width += 1
        return self.width - 1
