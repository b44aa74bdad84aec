"""The Parquet tables as DataFrames."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..experiment.cell import Cell
from .folder import Folder, Kind


def read_cells(
    folder: Folder, kind: Kind, cells: Sequence[Cell], columns: list[str] | None = None
) -> tuple[pd.DataFrame | None, list[Cell]]:
    """File by file and against the checksums, so that a damaged one is named and spoils no other."""
    tables, unreadable = [], []
    for cell in cells:
        try:
            with pq.ParquetFile(folder.path(kind, cell), page_checksum_verification=True) as file:
                tables.append(file.read(columns, use_threads=False))
        except (OSError, ValueError, pa.ArrowException):
            unreadable.append(cell)
    return pa.concat_tables(tables, promote_options="default").to_pandas() if tables else None, unreadable
