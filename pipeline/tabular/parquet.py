"""Parquet files. A row's number stands for its line."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import InputError
from .cells import Batch, Cells, rows_at_once
from .header import Lacking, check_header, column_name

_MOST_DECLARED = 1000  # A longer list of categories would be slow to convert for every batch.


def parquet_batches(path: Path, lacking: Lacking, *, as_records: bool = False) -> Iterator[Batch]:
    """A table of examples uses every column. One of records is read by name, and may hold anything beside that."""
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            fields = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            ranges = _named_ranges(file.schema_arrow) if as_records else {}
            if as_records:
                fields = [name for name in fields if _is_plain(file.schema_arrow.field(name).type)]
            header = [column_name(name) for name in (*fields, *ranges)]
            check_header(str(path), header, lacking)
            first = 1
            for batch in file.iter_batches(rows_at_once(len(header)), columns=fields):
                arrays = [*batch.columns, *(pa.array(each[first - 1 :][: len(batch)]) for each in ranges.values())]
                arrays = [_in_seconds(each) for each in arrays] if as_records else arrays
                columns = {name: _cells(column) for name, column in zip(header, arrays, strict=True) if name}
                yield Batch(np.arange(first, first + len(batch)), columns)
                first += len(batch)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: this is not a whole Parquet file of numbers and text ({error})") from None


def _named_ranges(schema: pa.Schema) -> dict[str, range]:
    """Where a DataFrame's index counts evenly, pandas stores only its ends."""
    indexes = (schema.pandas_metadata or {}).get("index_columns", [])
    ranges = [each for each in indexes if isinstance(each, dict) and each["name"]]
    return {str(each["name"]): range(each["start"], each["stop"], each["step"]) for each in ranges}


def _in_seconds(column: pa.Array) -> pa.Array:
    if not pa.types.is_duration(column.type):
        return column
    return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))


def _is_plain(kind: pa.DataType) -> bool:
    """Whether its values are numbers, or have a form as text."""
    if pa.types.is_dictionary(kind):
        return _is_plain(kind.value_type)
    is_bytes = pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind)
    return not (is_bytes or pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType))


def _cells(column: pa.Array) -> Cells:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return Cells(None, column)
    text = column.cast(pa.string())
    if pa.types.is_decimal(column.type):
        return Cells(text, text.cast(pa.float64()))
    if pa.types.is_dictionary(column.type):
        names = column.dictionary[:_MOST_DECLARED].cast(pa.string()).drop_null()
        return Cells(text, declared=tuple(names.to_pylist()))
    return Cells(text, unit=column.type.unit if pa.types.is_duration(column.type) else None)
