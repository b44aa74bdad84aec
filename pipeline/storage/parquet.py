"""One cell's Parquet file, with checksums on its pages and its origin in its footer."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..common import atomic
from ..experiment.cell import Cell
from .origin import DamagedFile, parse_origin

_CELL, _ORIGIN = b"onmar.cell", b"onmar.origin"


def write_parquet(path: Path, table: pa.Table, cell: Cell, origin: str) -> None:
    write_in_parts(path, table.schema, [table], cell, origin)


def write_in_parts(path: Path, schema: pa.Schema, tables: Iterable[pa.Table], cell: Cell, origin: str) -> None:
    options = {"compression": "zstd", "write_statistics": False, "write_page_checksum": True}
    with atomic.writing(path) as file, pq.ParquetWriter(file, schema, **options) as writer:
        for table in tables:
            writer.write_table(table)
        writer.add_key_value_metadata({_CELL: str(cell), _ORIGIN: origin})


def read_parquet(
    path: Path, cell: Cell, columns: list[str] | None = None, groups: int | None = None
) -> tuple[pa.Table, str]:
    """The table, or so many of its row groups from the first to the last, and its origin.

    An OSError is no sign of damage: the file system may answer the next time.
    """
    content = path.read_bytes()
    try:
        with pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True) as file:
            every = file.num_row_groups
            if groups is None or every <= groups:
                table, rows = file.read(columns, use_threads=False), file.metadata.num_rows
            else:
                chosen = [place * (every - 1) // (groups - 1) for place in range(groups)]
                table = file.read_row_groups(chosen, columns, use_threads=False)
                rows = sum(file.metadata.row_group(group).num_rows for group in chosen)
            footer = file.metadata.metadata or {}
            if table.num_rows != rows or "\0" in "".join(file.schema.names):
                raise ValueError("its footer does not describe its rows")
        owner = footer.get(_CELL, b"").decode() or str(cell)
        if owner != str(cell):
            raise ValueError(f"it belongs to {owner}")
        origin = footer.get(_ORIGIN, b"").decode()
        parse_origin(cell.pair, origin)
    except (OSError, ValueError, KeyError, TypeError, pa.ArrowException) as error:
        raise DamagedFile(f"{path} is damaged ({str(error).strip()})") from error
    return table, origin
