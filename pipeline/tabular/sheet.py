"""A table that is read whole and as text: a file of labels, or of results."""

import os
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

from ..common.errors import InputError
from . import WORKBOOK_SUFFIXES, format_suffix
from .delimited import read_delimited
from .header import Lacking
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
    if not rows:
        raise InputError(f"{source}: there are no rows under the header")
    if len(rows) > max_rows:
        raise InputError(f"{source}: the table has too many rows; the limit is {max_rows:,}")
    columns = {name: [row[index] for row in rows.values()] for index, name in enumerate(header) if name}
    return Sheet(columns, list(rows), warnings)
