"""A table that is read whole and as text: a file of labels, or of results."""

import math
import os
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from ..common.errors import InputError
from . import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, format_suffix
from .cells import Cells, StoredNumber
from .delimited import read_delimited
from .header import Lacking
from .parquet import parquet_batches
from .text_files import text_lines
from .workbook import read_workbook

MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class Sheet:
    columns: dict[str, list[str]]  # By `column_name`. Values are stripped.
    lines: list[int]  # Where each row stands in the file.
    warnings: list[str]
    declared: frozenset[str] = frozenset()  # The columns of exact names, which only Parquet has.


def read_sheet(file: BinaryIO, source: str, lacking: Lacking, encoding: str, max_rows: int) -> Sheet:
    """`source` names the file in messages, and its suffix gives the format."""
    if file.seek(0, os.SEEK_END) > MAX_BYTES:
        raise InputError(f"{source}: a table may hold at most {MAX_BYTES:,} bytes")
    file.seek(0)
    warnings: list[str] = []
    if format_suffix(source) in WORKBOOK_SUFFIXES:
        header, found = read_workbook(file, source, lacking, warnings)
        rows = dict(islice(found, max_rows + 1))
    else:
        with text_lines(file, source, encoding) as text:
            header, found = read_delimited(text, source, lacking, warnings)
            rows = dict(islice(found, max_rows + 1))
    _check_length(source, len(rows), max_rows)
    columns = {name: [row[index] for row in rows.values()] for index, name in enumerate(header) if name}
    return Sheet(columns, list(rows), warnings)


def open_sheet(path: Path, lacking: Lacking, encoding: str, max_rows: int) -> Sheet:
    """As `read_sheet`, for a file on disk, which may also be Parquet."""
    if path.suffix.lower() not in PARQUET_SUFFIXES:
        with path.open("rb") as file:
            return read_sheet(file, str(path), lacking, encoding, max_rows)
    columns = defaultdict[str, list[str]](list)
    lines: list[int] = []
    declared = set()
    for batch in parquet_batches(path, lacking, as_records=True):
        lines += batch.lines.tolist()
        if len(lines) > max_rows:
            break
        for name, cells in batch.columns.items():
            columns[name] += _as_text(cells)
            if cells.declared is not None:
                declared.add(name)
    _check_length(str(path), len(lines), max_rows)
    return Sheet(dict(columns), lines, [], frozenset(declared))


def _as_text(cells: Cells) -> list[str]:
    values = cells.text if cells.numbers is None else cells.numbers
    return [] if values is None else [_text(value) for value in values.to_pylist()]


def _text(value: str | float | None) -> str:
    if isinstance(value, str):
        return value.strip()
    return "" if value is None or math.isnan(value) else StoredNumber(value)


def _check_length(source: str, rows: int, max_rows: int) -> None:
    if not rows:
        raise InputError(f"{source}: there are no rows under the header")
    if rows > max_rows:
        raise InputError(f"{source}: the table has too many rows; the limit is {max_rows:,}")
