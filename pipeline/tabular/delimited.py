"""Delimited text as spreadsheets save it and people type it: any usual separator, a title above, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ..common.errors import InputError

MAX_BYTES = 500_000_000
SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30  # Lines.

Lacking = Callable[[Collection[str]], list[str]]  # Names the columns that a row would still need to be the header.
Rows = Iterator[tuple[int, list[str]]]  # Each with where it stands in the file. Values are stripped.


class NoHeader(InputError):
    def __init__(self, message: str, header: list[str]) -> None:
        super().__init__(message)
        self.header = header  # The line that came nearest.


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, list[str]]  # By `column_name`. Values are stripped.
    lines: list[int]  # Where each row stands in the file.


def column_name(heading: str) -> str:
    """ "Test Accuracy" and "test-accuracy" are both test_accuracy."""
    return re.sub(r"[\s_-]+", "_", heading.strip().lower())


def read_sheet(path: Path, lacking: Lacking) -> Sheet:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: a table may hold at most {MAX_BYTES:,} bytes")
    return parse_sheet(path.read_bytes(), str(path), lacking)


def parse_sheet(content: bytes, path: str, lacking: Lacking) -> Sheet:
    with reading_text(path):
        header, found = rows_under_header(io.TextIOWrapper(io.BytesIO(content), "utf-8-sig"), path, lacking)
        rows = dict(found)
    if not rows:
        raise InputError(f"{path}: there are no rows under the header")
    return Sheet({name: [row[at] for row in rows.values()] for at, name in enumerate(header) if name}, list(rows))


@contextmanager
def reading_text(path: object) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: this is not a table in text ({error})") from None


def rows_under_header(
    lines: Iterable[str], path: str, lacking: Lacking, separators: Iterable[str] = (SEPARATORS,)
) -> tuple[list[str], Rows]:
    """Reads no further than the rows that are asked for. Each group of `separators` is tried before the next."""
    lines = iter(lines)
    head = list(islice(lines, _HEADER_WITHIN))
    guesses = [
        ([column_name(name) for name in next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])], at, mark)
        for group in separators
        for at, line in enumerate(head or [""])
        for mark in group
    ]
    header, at, mark = min(guesses, key=lambda guess: len(lacking(guess[0])))
    if missing := lacking(header):
        widest = max((guess[0] for guess in guesses), key=lambda names: sum(map(bool, names)))
        raise NoHeader(f"{path}: found no header with a column for {'; '.join(missing)}", widest)
    if twice := [name for index, name in enumerate(header) if name and name in header[:index]]:
        raise InputError(f"{path}, line {at + 1}: the column {twice[0]} stands twice")

    def rows() -> Rows:
        reader = csv.reader(chain(head[at + 1 :], lines), delimiter=mark, skipinitialspace=True)
        for row in reader:
            values, line = [value.strip() for value in row], at + 1 + reader.line_num
            if any(values[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: {len(values)} values under {len(header)} headings; "
                    f"a value that holds {mark!r} needs quotes around it"
                )
            # Files that were joined end to end repeat their header.
            if any(values) and not (column_name(values[0]) == header[0] and list(map(column_name, values)) == header):
                yield line, values[: len(header)] + [""] * (len(header) - len(values))

    return header, rows()
