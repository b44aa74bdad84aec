"""The Parquet tables as DataFrames."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import InputError, unknown
from ..common.formatting import some
from ..experiment.cell import Cell
from .folder import Folder, Kind
from .manifest import read_manifest

_TABLES = ("results", "traces", "knowledge")


def load_results(directory: str | Path, table: Literal["results", "traces", "knowledge"] = "results") -> pd.DataFrame:
    """One table of an experiment, for its finished cells. Warns if others are not, and refuses a damaged file."""
    if table not in _TABLES:
        raise InputError(unknown("table", table, _TABLES))
    folder = Folder(Path(directory).expanduser())
    cells, stored = read_manifest(folder).experiment.cells(), {cell for cell, _ in folder.listing("results")}
    found, damaged = read_cells(folder, table, done := sorted(stored.intersection(cells)))
    if damaged:
        raise InputError(f"missing or damaged: {some([folder.path(table, cell) for cell in damaged])}")
    if found is None:
        raise InputError(f"no cell in {folder.root} has finished yet")
    if len(done) < len(cells):
        warnings.warn(f"{len(cells) - len(done):,} of the {len(cells):,} cells have not finished", stacklevel=2)
    return found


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
