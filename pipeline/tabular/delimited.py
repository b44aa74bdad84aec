"""Delimited text as spreadsheets save it and people type it: any usual separator, a title above, empty rows."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from ..common.errors import InputError
from .header import HEADER_WITHIN, Lacking, Rows, check_header, choose_header, column_name, data_rows

# A space is tried only once no line is a header with any of the others.
_SEPARATOR_GROUPS = (",;\t|", " ")


class _Candidate(NamedTuple):
    """One way to read the start of a file as its header."""

    names: list[str]
    separator: str
    start: int  # The number of lines above it.


def read_delimited(lines: Iterator[str], source: str, lacking: Lacking, warnings: list[str]) -> tuple[list[str], Rows]:
    """The header, and the rows under it with their values stripped. Reads no further than the rows are asked for."""
    head = list(islice(lines, HEADER_WITHIN))
    try:
        candidates = [
            _candidate(head, start, separator)
            for group in _SEPARATOR_GROUPS
            for start in range(len(head))
            for separator in group
        ]
    except csv.Error as error:
        raise InputError(f"{source}: this is not a table in text ({error})") from None
    header = candidates[choose_header(source, [candidate.names for candidate in candidates], lacking)]
    check_header(source, header.names, lacking)
    rows = _rows(chain(head[header.start :], lines), header, source, warnings)
    next(rows)  # The header, whose quotes are checked as a row's are.
    return header.names, data_rows(header.names, rows)


def _candidate(head: list[str], start: int, separator: str) -> _Candidate:
    headings = _split(head[start], separator)
    if headings and headings[-1].endswith("\n"):  # A quote is still open, as in a heading that holds a line break.
        reader = csv.reader(head[start:], delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            whole = next(reader)
            if _quotes_close(head[start : start + reader.line_num], separator):
                headings = whole
    return _Candidate([column_name(heading) for heading in headings], separator, start)


def _rows(lines: Iterator[str], header: _Candidate, source: str, warnings: list[str]) -> Rows:
    record: list[str] = []  # The lines of the row being read.

    def recorded() -> Iterator[str]:
        # The extra line makes a quote that is left open in the last line span two, as any other open quote does.
        for line in chain(lines, ["\n"]):
            record.append(line)
            yield line

    width, separator = len(header.names), header.separator
    last, warned = header.start, False
    try:
        for row in csv.reader(recorded(), delimiter=separator, skipinitialspace=True):
            first, last = last + 1, last + len(record)
            if len(record) > 1:
                if not _quotes_close(record, separator):
                    raise _open_quote(source, first)
                if not warned and _look_like_rows(record, separator, width):
                    warned = True
                    warnings.append(
                        f"{source}: lines {first} to {last} look like rows, but are read as one row, since a quote "
                        f"opens on line {first} and closes on line {last}. Remove the quotes if they are a mistake."
                    )
            record.clear()
            values = [value.strip() for value in row]
            if any(values[width:]):
                raise InputError(
                    f"{source}, line {last}: {len(values)} values under {width} headings; "
                    f"a value that holds {separator!r} needs quotes around it"
                )
            yield last, values
    except csv.Error as error:
        if len(record) > 1:  # In a large file, an open quote runs into the limit on a value's length.
            raise _open_quote(source, last + 1) from None
        raise InputError(f"{source}, line {last + 1}: this is not a table in text ({error})") from None


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _quotes_close(record: Sequence[str], separator: str) -> bool:
    """Whether each quoted value ends where its field does. A stray quote ends nowhere, or in another row's field."""
    unpadded = [re.sub(r'" +', '" ' if separator == " " else '"', line) for line in record]
    try:
        next(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _look_like_rows(record: Sequence[str], separator: str, width: int) -> bool:
    return width > 1 and all(line.count(separator) == width - 1 for line in record if line.strip())


def _open_quote(source: str, line: int) -> InputError:
    return InputError(
        f'{source}, line {line}: a quote (") opens in this row and is never closed; close it, or remove it'
    )
