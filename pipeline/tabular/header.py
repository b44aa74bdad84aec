"""Finding a table's header, which may stand below a title, and the rows that belong to it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from ..common.errors import InputError

MAX_COLUMNS = 10_000
HEADER_WITHIN = 30  # Lines.

Lacking = Callable[[Collection[str]], list[str]]  # Names the columns that a row would still need to be the header.
Rows = Iterator[tuple[int, list[str]]]  # Each row with its line in the file.


class NoHeader(InputError):
    def __init__(self, message: str, header: list[str]) -> None:
        super().__init__(message)
        self.header = header  # The row that looks most like one.


def column_name(heading: str) -> str:
    """Gives test_accuracy for both "Test Accuracy" and "test-accuracy"."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def choose_header(source: str, candidates: Sequence[list[str]], lacking: Lacking) -> int:
    """The index of the first candidate that has every column needed."""
    for index, names in enumerate(candidates):
        if not lacking(names):
            return index
    missing = min(map(lacking, candidates), key=len, default=lacking([]))
    widest = max(candidates, key=lambda names: len(names) - names.count(""), default=[])
    raise NoHeader(f"{source}: found no header with a column for {'; '.join(missing)}", widest)


def check_header(source: str, header: list[str], lacking: Lacking) -> None:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source}: the table has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}")
    if missing := lacking(header):
        raise NoHeader(f"{source}: there is no column for {'; '.join(missing)}", header)
    for name, times in Counter(header).items():
        if name and times > 1:
            raise InputError(
                f"{source}: the column {name} stands twice; "
                "headings must differ in more than letter case, spaces and hyphens"
            )


def data_rows(header: list[str], rows: Rows) -> Rows:
    """Each is as long as the header. Empty rows are skipped, and so is the header where joined files repeat it."""
    width = len(header)
    for line, values in rows:
        if not any(values):
            continue
        if column_name(values[0]) == header[0] and [column_name(value) for value in values] == header:
            continue
        yield line, values[:width] + [""] * (width - len(values))
