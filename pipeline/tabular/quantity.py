"""The column to predict in regression: a number for each row."""

from dataclasses import dataclass

import numpy as np

from ..common.errors import InputError
from .cells import Cells
from .durations import DurationSurvey, read_durations
from .numbers import LARGEST, NumberSurvey, has_value, read_numbers, refusal
from .target import nothing_under

_FEWEST_SUMMED = 10  # Among fewer numbers, one may well be the sum of the others by chance.


@dataclass(frozen=True)
class Quantity:
    name: str
    decimal_mark: str
    values: np.ndarray  # Of the rows that have one.
    unlabelled_lines: list[int]  # Of the others.
    unit: str | None = None  # Of time, if the column holds durations or times of day.

    @property
    def rows(self) -> int:
        return len(self.values)

    @property
    def unlabelled(self) -> int:
        return len(self.unlabelled_lines)

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a number, and their numbers."""
        labelled = has_value(cells)
        if self.unit:  # The survey has refused any that cannot be read, so no line is ever named.
            return labelled, read_durations("", self.name, cells, np.zeros(len(labelled)), self.unit)[labelled]
        return labelled, read_numbers(cells, self.decimal_mark)[labelled]

    def unlabelled_in_words(self) -> str:
        lines = self.unlabelled_lines
        where = f"on line {lines[0]}" if len(lines) == 1 else f"the first on line {lines[0]}"
        return f"{nothing_under(self.name, len(lines))}, {where}"


class QuantitySurvey:
    """Keeps the column as it was typed, since other columns may have to settle its decimal mark."""

    def __init__(self, source: object, name: str) -> None:
        self.source, self.name = source, name
        self.numbers = NumberSurvey()
        self._unit: str | None = None
        self._cells: list[Cells] = []
        self._lines: list[np.ndarray] = []
        self._unlabelled_lines: list[int] = []

    def add(self, cells: Cells, lines: np.ndarray) -> np.ndarray:
        """Gives which rows have a number."""
        labelled = has_value(cells)
        if labelled.any() and not any(map(len, self._lines)):  # The first values show what the column holds.
            timed = DurationSurvey()
            timed.add(cells)
            self._unit = timed.unit if 2 * timed.durations > labelled.sum() else None
        if not self._unit:
            self.numbers.add(cells, lines)
        if self.numbers.word:
            cure = "correct it, or empty it"
            if not self.numbers.is_numeric:
                cure = 'if the column holds classes, leave out task = "regression"'
            raise refusal(self.source, self.name, self.numbers.word, f"but regression needs a number; {cure}")
        self._cells.append(cells.only(labelled))
        self._lines.append(lines[labelled])
        self._unlabelled_lines += lines[~labelled].tolist()
        return labelled

    def settle(self, decimal_mark: str) -> Quantity:
        if not any(map(len, self._lines)):
            raise InputError(f"{self.source}: {self.name} holds no number to predict")
        values = np.concatenate(self._numbers(decimal_mark))
        lines = np.concatenate(self._lines)
        huge = np.abs(values) > LARGEST
        if huge.any():
            raise InputError(f"{self.source}, line {lines[huge.argmax()]}: {self.name} is infinite or beyond 1e100")
        if not np.ptp(values):
            raise InputError(f"{self.source}: {self.name} is {values[0]:g} in every row, so there is nothing to learn")
        total = _row_of_totals(values)
        if total is not None:
            raise InputError(
                f"{self.source}, line {lines[total]}: {self.name} is the sum of all other rows. "
                "Delete this row of totals, which would be taken for an example"
            )
        return Quantity(self.name, decimal_mark, values, self._unlabelled_lines, self._unit)

    def _numbers(self, decimal_mark: str) -> list[np.ndarray]:
        if not self._unit:
            return [read_numbers(cells, decimal_mark) for cells in self._cells]
        batches = zip(self._cells, self._lines, strict=True)
        return [read_durations(self.source, self.name, cells, lines, self._unit) for cells, lines in batches]


def _row_of_totals(values: np.ndarray) -> int | None:
    """One such row would outweigh all the others in a squared error. It stands first or last, and may be rounded."""
    if len(values) <= _FEWEST_SUMMED:
        return None
    for row in (0, len(values) - 1):
        others = np.delete(values, row)
        stands_out = abs(values[row]) > 2 * np.abs(others).max()
        if stands_out and np.isclose(values[row], others.sum(), rtol=1e-3, atol=0):
            return row
    return None
