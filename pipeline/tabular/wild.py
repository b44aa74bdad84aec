"""Wild values: the few that lie so far from the rest of their column that standardising would flatten it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

# Both count the ranges of the other values. In sound columns of real tables, the first seldom passes 10.
_FAR = 20
_ABSURD = 1e6  # Where the other values are too few to show their range, or the far ones are many.
_FEWEST_VARYING = 10
_MOST_WILD = 0.1  # Of the values that differ from the median. More are a cluster of their own.
_MOST_CODES = 2  # Codes such as -9999 may stand in many rows.
_MARGIN = 0.1  # So that a tree can still tell a wild value from the largest ordinary one.


@dataclass(frozen=True)
class Fence:
    """The range of a column's ordinary values, and how far from its median a value must lie to be wild."""

    low: float
    high: float
    median: float
    reach: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Fence":
        values = values[~np.isnan(values)]
        if not len(values):
            return cls(0.0, 0.0, 0.0, np.inf)
        median = np.sort(values)[(len(values) - 1) // 2]
        with np.errstate(over="ignore"):
            values = values[np.argsort(np.abs(values - median), kind="stable")]
            distances = np.abs(values - median)
            lows, highs = np.minimum.accumulate(values), np.maximum.accumulate(values)
            ranges, varying = highs - lows, np.cumsum(distances > 0)
            for last in np.flatnonzero((distances[1:] > _FAR * ranges[:-1]) & (ranges[:-1] > 0)):
                beyond = values[last + 1 :]
                are_few = len(beyond) <= _MOST_WILD * varying[last] or len(np.unique(beyond)) <= _MOST_CODES
                reach = ranges[last] * (_FAR if are_few and varying[last] >= _FEWEST_VARYING else _ABSURD)
                if len(beyond) < len(values) / 2 and distances[last + 1] > reach:
                    return cls(*map(float, (lows[last], highs[last], median, reach)))
            reach = (ranges[-1] or abs(median) or 1) * (_FAR if varying[-1] >= _FEWEST_VARYING else _ABSURD)
        return cls(*map(float, (lows[-1], highs[-1], median, reach)))

    def is_wild(self, values: np.ndarray) -> np.ndarray:
        return (values < self.median - self.reach) | (values > self.median + self.reach)

    def tamed(self, values: np.ndarray) -> np.ndarray:
        """A wild value is moved to just outside the ordinary ones."""
        margin = _MARGIN * (self.high - self.low)
        return np.where(self.is_wild(values), values.clip(self.low - margin, self.high + margin), values)

    def warning(self, name: object, column: pd.Series) -> str | None:
        """It names the farthest value, and its place in the index. An index of a file's lines is named line."""
        wild = column[self.is_wild(column.to_numpy())]
        if wild.empty:
            return None
        farthest = (wild - self.median).abs().argmax()
        place = "on line" if column.index.name == "line" else "in row"
        return (
            f"{name} is {wild.iloc[farthest]:g} {place} {wild.index[farthest]}, far outside its usual range of "
            f"{self.low:g} to {self.high:g}. A template takes such values to lie just outside that range. "
            "If they are mistakes, or stand for missing values, correct or remove them."
        )
