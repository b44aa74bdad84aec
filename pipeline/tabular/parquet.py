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


def parquet_batches(path: Path, lacking: Lacking) -> Iterator[Batch]:
    try:
        with pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
            fields = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            header = [column_name(name) for name in fields]
            check_header(str(path), header, lacking)
            first = 1
            for batch in file.iter_batches(rows_at_once(len(header)), columns=fields):
                columns = {name: _cells(column) for name, column in zip(header, batch.columns, strict=True) if name}
                yield Batch(np.arange(first, first + len(batch)), columns)
                first += len(batch)
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path}: this is not a whole Parquet file of numbers and text ({error})") from None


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
