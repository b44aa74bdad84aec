"""Each file format as batches of columns. What the values mean is left to the reader."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import InputError
from .delimited import SEPARATORS, Lacking, NoHeader, Rows, column_name, reading_text, rows_under_header

MAX_COLUMNS = 10_000
_VALUES_AT_ONCE = 200_000
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_ARFF_VALUE = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)\s*(?=,|$)")


@dataclass(frozen=True)
class Raw:
    lines: np.ndarray  # Where each row stands in the file.
    columns: dict[str, pa.Array]  # Text, or from Parquet also numbers.
    declared_text: frozenset[str] = frozenset()

    def only(self, rows: np.ndarray) -> "Raw":
        return Raw(
            self.lines[rows], {name: each.filter(rows) for name, each in self.columns.items()}, self.declared_text
        )


def check_is_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'this is a folder, and a file is needed' if path.is_dir() else 'no such file'}")


def raw_batches(path: Path, lacking: Lacking) -> Iterator[Raw]:
    check_is_file(path)
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xls", ".ods", ".zip", ".gz"):
        raise InputError(f"{path}: unpack or save this as a CSV, ARFF or Parquet file")
    if suffix in (".parquet", ".pq"):
        yield from _parquet(path, lacking)
        return
    with reading_text(path), path.open(encoding="utf-8-sig") as file:
        if suffix == ".arff":
            header, text, rows = _arff(enumerate(file, start=1), path)
        else:
            (header, rows), text = rows_under_header(file, str(path), lacking, (SEPARATORS, " ")), frozenset()
        _check_header(path, header, lacking)
        while batch := dict(islice(rows, 1 + _VALUES_AT_ONCE // len(header))):
            columns = zip(header, zip(*batch.values(), strict=True), strict=True)
            yield Raw(np.array(list(batch)), {name: pa.array(values) for name, values in columns if name}, text)


def _check_header(path: Path, header: list[str], lacking: Lacking) -> None:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path}: the table has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}")
    if missing := lacking(header):
        raise NoHeader(f"{path}: there is no column for {'; '.join(missing)}", header)
    if len(set(names := list(filter(None, header)))) < len(names):
        raise InputError(f"{path}: the column {next(name for name in names if names.count(name) > 1)} stands twice")


def _parquet(path: Path, lacking: Lacking) -> Iterator[Raw]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
            _check_header(path, header := [column_name(field.name) for field in fields], lacking)
            kinds = [field.type for field in fields]
            text = frozenset(name for name, kind in zip(header, kinds, strict=True) if pa.types.is_dictionary(kind))
            start = 1
            for batch in file.iter_batches(1 + _VALUES_AT_ONCE // len(header), columns=[each.name for each in fields]):
                columns = {name: _plain(column) for name, column in zip(header, batch.columns, strict=True) if name}
                yield Raw(np.arange(start, start := start + len(batch)), columns, text)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: this is not a whole Parquet file of numbers and text ({error})") from None


def _plain(column: pa.Array) -> pa.Array:
    numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return column.cast(pa.float64(), safe=False) if numeric else column.cast(pa.string()).fill_null("")


def _arff(lines: Iterator[tuple[int, str]], path: Path) -> tuple[list[str], frozenset[str], Rows]:
    content = ((number, text) for number, line in lines if (text := line.strip()) and not text.startswith("%"))
    attributes = []
    for _, line in content:
        if line.lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            attributes.append((column_name(_unquoted(match[1])), match[2].lower()))
    else:
        raise InputError(f"{path}: this is not an ARFF file: it has no @data line")

    def rows() -> Rows:
        for number, line in content:
            if line.startswith("{"):
                raise InputError(f"{path}, line {number}: sparse ARFF is not read; save it dense")
            values = _ARFF_VALUE.findall(line) if "'" in line or '"' in line else line.split(",")
            if len(values) != len(attributes):
                raise InputError(f"{path}, line {number}: {len(values)} values for {len(attributes)} attributes")
            yield number, [_unquoted(value.strip()) for value in values]

    nominal = frozenset(name for name, kind in attributes if not kind.startswith(("numeric", "real", "integer")))
    return [name for name, _ in attributes], nominal, rows()


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if len(text) > 1 and text[0] == text[-1] in "'\"" else text
