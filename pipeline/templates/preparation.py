"""What is done to a table before any template sees it, so that the way it is written down does not matter."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd

from ..tabular.columns import Columns
from ..tabular.dates import DATE_PARTS, as_written, clock_format, date_parts
from ..tabular.free_text import is_free_text
from ..tabular.wild import Fence
from ..tabular.zones import Zone
from .lesson import Lesson
from .summaries import Summary

Doubts = dict[str, str]  # A warning for a column, by its name.
# Trees break ties by a target's last digits, in which two units differ. So these digits are rounded away.
_TARGET_STEP = 2.0**-24  # Standard deviations.


@dataclass(frozen=True)
class Dates:
    form: str
    zone: Zone
    days: Fence  # Since 1970. The other parts of a date cannot be wild.


@dataclass(frozen=True)
class Preparation:
    """It sorts the columns by name, turns dates and free text into numbers, and tames wild values."""

    columns: dict[int, Fence | Dates | Summary | None]  # By position, in the order of their names. None: categories.

    @classmethod
    def of(cls, table: pd.DataFrame, doubts: Doubts) -> "Preparation":
        """No label enters this one, and it takes free text for categories."""
        order = sorted(range(table.shape[1]), key=lambda position: _name_order(str(table.columns[position])))
        return cls({position: _treatment(table.iloc[:, position], doubts) for position in order})

    def taught(self, table: pd.DataFrame, lesson: Lesson, doubts: Doubts) -> tuple["Preparation", pd.DataFrame]:
        """One that also reads free text, and the training rows as that one prepares them."""
        texts = [at for at, treatment in self.columns.items() if treatment is None and is_free_text(table.iloc[:, at])]
        columns, outputs = dict(self.columns), {}
        for position in texts:
            share = replace(lesson, seconds=lesson.seconds / len(texts))
            columns[position], outputs[position] = Summary.of_text(table.iloc[:, position], share)
        taught = Preparation(columns)
        return taught, taught._applied(Columns.of(table), outputs, doubts).frame()

    def __call__(self, table: pd.DataFrame, doubts: Doubts) -> pd.DataFrame:
        return self.applied(Columns.of(table), doubts).frame()

    def applied(self, table: Columns, doubts: Doubts) -> Columns:
        summaries = {position: each for position, each in self.columns.items() if isinstance(each, Summary)}
        return self._applied(table, {at: each.for_text(table.arrays[at]) for at, each in summaries.items()}, doubts)

    def positions(self, kind: type) -> list[int]:
        """Of the columns that it treats as `Dates`, or with a `Summary`."""
        return [position for position, treatment in self.columns.items() if isinstance(treatment, kind)]

    def sources(self) -> list[int]:
        """For each column that it gives, the position of the column that it is made from."""
        found = []
        for position, treatment in self.columns.items():
            if isinstance(treatment, Summary):
                found += [position] * len(treatment.intercepts)
            else:
                found += [position] * (DATE_PARTS if isinstance(treatment, Dates) else 1)
        return found

    def _applied(self, table: Columns, summaries: Mapping[int, np.ndarray], doubts: Doubts) -> Columns:
        numbers = self._numbers(table, doubts)
        parts = []
        for position, treatment in self.columns.items():
            if isinstance(treatment, Fence):
                parts.append(numbers[position])
            elif isinstance(treatment, Dates):
                parts += _calendar(table.series(position), treatment, doubts)
            elif isinstance(treatment, Summary):
                parts += list(summaries[position].T)
            else:
                parts.append(table.arrays[position])
        return Columns(parts, range(len(parts)), pd.RangeIndex(len(table.index)))

    def _numbers(self, table: Columns, doubts: Doubts) -> dict[int, np.ndarray]:
        """The numeric columns, by position. Those that have no wild value are handled all at once."""
        positions, lowest, highest, scales = self._bounds
        values = table.floats(positions)
        numbers = dict(zip(positions, (values / scales).T, strict=True))
        for at in np.flatnonzero(((values < lowest) | (values > highest) | np.isinf(values)).any(axis=0)):
            fence = cast(Fence, self.columns[positions[at]])
            numbers[positions[at]] = _tamed(table.series(positions[at]), fence, doubts)
        return numbers

    @cached_property
    def _bounds(self) -> tuple[list[int], np.ndarray, np.ndarray, np.ndarray]:
        fences = {position: each for position, each in self.columns.items() if isinstance(each, Fence)}
        bounds = [(each.median - each.reach, each.median + each.reach, _scale(each)) for each in fences.values()]
        lowest, highest, scales = np.reshape(bounds, (-1, 3)).T
        return list(fences), lowest, highest, scales


def _name_order(name: str) -> tuple[list[str | int], str]:
    """x2 comes before x10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))], name


def _treatment(column: pd.Series, doubts: Doubts) -> Fence | Dates | None:
    if pd.api.types.is_numeric_dtype(column.dtype):
        return Fence.of(_finite(column))
    form, doubt = clock_format(column)
    if doubt:
        doubts[str(column.name)] = (
            f"{column.name} looks like dates, but is treated as categories, since {doubt}. Write them as 2024-01-31."
        )
    if form is None:
        return None
    clock, marks = as_written(column, form)
    return Dates(form, Zone.of(column, clock, marks), Fence.of(date_parts(clock)[:, 0]))


def _finite(column: pd.Series) -> np.ndarray:
    values = column.to_numpy(float, na_value=np.nan)
    if np.isinf(values).any():
        raise ValueError(f"{column.name} holds inf; leave such a value out, as NaN")
    return values


def _tamed(column: pd.Series, fence: Fence, doubts: Doubts) -> np.ndarray:
    values = _finite(column)
    doubts.setdefault(str(column.name), str(fence.warning(column.name, pd.Series(values, column.index))))
    return fence.tamed(values) / _scale(fence)


def _scale(fence: Fence) -> float:
    """Dividing by it keeps squares within the range of floats. As a power of two, it changes no digit."""
    size = max(abs(fence.low), abs(fence.high))
    return 2.0 ** (np.frexp(size)[1] - 1) if size else 1.0


def _calendar(column: pd.Series, dates: Dates, doubts: Doubts) -> list[np.ndarray]:
    clock, marks = as_written(column, dates.form)
    days, *others = date_parts(clock).T
    name = str(column.name)
    if warning := dates.zone.warning(name, clock, marks):
        doubts.setdefault(name, warning)
    if (wild := dates.days.is_wild(days)).any():
        day = clock[wild.argmax()].astype("datetime64[D]")
        doubts.setdefault(
            name,
            f"{name} has {day}, which is far from its usual dates, and is taken to lie just outside them. "
            "If it is a mistake, or stands for a missing date, correct or remove it.",
        )
    return [dates.days.tamed(days), *others]


@dataclass(frozen=True)
class TargetScale:
    """A regressor learns its target in standard deviations from the mean, and without wild values."""

    fence: Fence
    centre: float
    spread: float

    @classmethod
    def of(cls, targets: np.ndarray) -> "TargetScale":
        fence = Fence.of(targets)
        size = _scale(fence)
        scaled = fence.tamed(targets) / size
        if fence.low == fence.high:
            return cls(fence, fence.low, size)
        return cls(fence, float(scaled.mean() * size), float(scaled.std() * size))

    def standardised(self, targets: np.ndarray) -> np.ndarray:
        return np.round((self.fence.tamed(targets) - self.centre) / self.spread / _TARGET_STEP) * _TARGET_STEP

    def restored(self, outputs: np.ndarray) -> np.ndarray:
        """In double precision, which a large offset needs. Some models give single."""
        return self.centre + self.spread * outputs.astype(float)

    def unit_of(self, metric: str) -> float:
        """What turns a score on standardised targets into one on the user's. A scorer is given the user's."""
        return self.spread if metric in ("rmse", "mae") else 1.0

    def for_a_scorer(self, values: np.ndarray) -> np.ndarray:
        """Restored, and a 0 that rounding has moved is 0 again. Some scorers refuse anything below it."""
        restored = self.restored(values)
        return np.where(np.abs(restored) < _TARGET_STEP * self.spread, 0, restored)
