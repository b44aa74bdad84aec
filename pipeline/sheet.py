"""Delimited text as spreadsheets save it and people type it: any usual separator, a title above, empty rows."""

import csv
import io
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from .errors import InputError

MAX_BYTES = 500_000_000
_HEADER_WITHIN = 30  # Lines.

Lacking = Callable[[Collection[str]], list[str]]  # Names the columns that a row would still need to be the header.


class NoHeader(InputError):
    pass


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
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text; save it as CSV UTF-8") from None
    lines = io.StringIO(text, newline=None).readlines()
    try:
        guesses = [
            (
                [column_name(name) for name in next(csv.reader([line], delimiter=mark, skipinitialspace=True), [])],
                at,
                mark,
            )
            for at, line in enumerate(lines[:_HEADER_WITHIN] or [""])
            for mark in ",;\t|"
        ]
        header, at, mark = min(guesses, key=lambda guess: len(lacking(guess[0])))
        if missing := lacking(header):
            raise NoHeader(f"{path}: found no header with a column for {'; '.join(missing)}")
        if twice := [name for index, name in enumerate(header) if name and name in header[:index]]:
            raise InputError(f"{path}, line {at + 1}: the column {twice[0]} stands twice")
        rows, numbers = [], []
        reader = csv.reader(lines[at + 1 :], delimiter=mark, skipinitialspace=True)
        for row in reader:
            values, line = [value.strip() for value in row], at + 1 + reader.line_num
            if any(values[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: {len(values)} values under {len(header)} headings; "
                    f"a value that holds {mark!r} needs quotes around it"
                )
            # Files that were joined end to end repeat their header.
            if any(values) and not (column_name(values[0]) == header[0] and list(map(column_name, values)) == header):
                rows.append(values + [""] * (len(header) - len(values)))
                numbers.append(line)
    except csv.Error as error:
        raise InputError(f"{path}: this is not a table in text ({error})") from None
    if not rows:
        raise InputError(f"{path}: there are no rows under the header")
    return Sheet({name: [row[index] for row in rows] for index, name in enumerate(header) if name}, numbers)
