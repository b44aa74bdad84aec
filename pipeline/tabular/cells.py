"""What every file format is read into: batches of columns, whose meaning is not yet settled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa

VALUES_AT_ONCE = 200_000
Value = TypeVar("Value")


class StoredNumber(str):
    """The text of a number that the file stores as a number. Its point can only be a decimal point."""


@dataclass(frozen=True)
class Cells:
    """One column of a batch. Both arrays are null where they have nothing, and None if they have nothing at all."""

    text: pa.Array | None
    numbers: pa.Array | None = None  # Those that the file stores as numbers, so that no decimal mark is in doubt.
    # Not None if the file declares the column to hold exact names. It may leave out names that are in use.
    declared: tuple[str, ...] | None = None
    unit: str | None = None  # Of time, if the file stores durations. The text then counts them in it.

    def only(self, rows: np.ndarray) -> "Cells":
        text = None if self.text is None else self.text.filter(rows)
        numbers = None if self.numbers is None else self.numbers.filter(rows)
        return Cells(text, numbers, self.declared, self.unit)


def cells_of(values: Sequence[str]) -> Cells:
    numbers = [float(value) if isinstance(value, StoredNumber) else None for value in values]
    return Cells(pa.array(values, pa.string()), pa.array(numbers, pa.float64()))


@dataclass(frozen=True)
class Batch:
    lines: np.ndarray  # Where each row stands in the file.
    columns: dict[str, Cells]

    def only(self, rows: np.ndarray) -> "Batch":
        if rows.all():
            return self
        return Batch(self.lines[rows], {name: cells.only(rows) for name, cells in self.columns.items()})


def rows_at_once(width: int) -> int:
    """Each column of a batch has a fixed cost, so a wide table gets up to five times the values."""
    return 1 + max(VALUES_AT_ONCE // width, min(500, 5 * VALUES_AT_ONCE // width))


def transposed(
    rows: Iterator[tuple[int, list[Value]]], width: int
) -> Iterator[tuple[np.ndarray, list[Sequence[Value]]]]:
    """Batches of rows, each as its lines and its columns."""
    while batch := dict(islice(rows, rows_at_once(width))):
        yield np.array(list(batch)), list(zip(*batch.values(), strict=True))
