"""A file of any format as batches of columns."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from ..common.errors import InputError
from . import PARQUET_SUFFIXES, WORKBOOK_SUFFIXES, format_suffix, is_gzipped, is_table_file
from .arff import arff_batches
from .cells import Batch, Cells, cells_of, transposed
from .delimited import read_delimited
from .header import Lacking
from .parquet import parquet_batches
from .text_files import text_lines
from .workbook import read_workbook

_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".bz2", ".xz", ".7z", ".rar")


def check_is_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path}: this is a folder, and a file is needed")
    if not path.is_file():
        raise InputError(f"{path}: no such file")


def read_batches(path: Path, lacking: Lacking, encoding: str, warnings: list[str]) -> Iterator[Batch]:
    check_is_file(path)
    source, suffix = str(path), format_suffix(path.name)
    if suffix in _ARCHIVE_SUFFIXES or (is_gzipped(path.name) and suffix and not is_table_file(path.name)):
        raise InputError(f"{path}: unpack this first; a table is a CSV, ARFF, Parquet or Excel file")
    if suffix in PARQUET_SUFFIXES:
        yield from parquet_batches(path, lacking)
    elif suffix in WORKBOOK_SUFFIXES:
        with path.open("rb") as file:
            header, rows = read_workbook(file, source, lacking, warnings)
        for lines, columns in transposed(rows, len(header)):
            named = zip(header, columns, strict=True)
            yield Batch(lines, {name: cells_of(values) for name, values in named if name})
    else:
        with path.open("rb") as file, text_lines(file, source, encoding) as text:
            if suffix == ".arff":
                yield from arff_batches(text, source, lacking, warnings)
            else:
                yield from _delimited_batches(text, source, lacking, warnings)


def _delimited_batches(text: Iterator[str], source: str, lacking: Lacking, warnings: list[str]) -> Iterator[Batch]:
    header, rows = read_delimited(text, source, lacking, warnings)
    for lines, columns in transposed(rows, len(header)):
        named = zip(header, columns, strict=True)
        yield Batch(lines, {name: Cells(pa.array(values, pa.string())) for name, values in named if name})
