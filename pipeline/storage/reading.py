"""The Parquet tables as DataFrames."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from ..common.formatting import some
from ..experiment.cell import Cell
from .folder import Folder, Kind
from .manifest import Manifest
from .origin import DamagedFile
from .parquet import read_parquet
from .upgrades import lacks_columns, upgraded, with_nulls


def read_cells(
    folder: Folder, manifest: Manifest, kind: Kind, cells: Sequence[Cell], columns: list[str] | None = None
) -> tuple[pd.DataFrame | None, list[Cell]]:
    """The rows, and the cells whose file is missing, damaged or from other settings. Such a file spoils no other."""
    tables, unusable = [], []
    foreign: dict[tuple[Cell, str], bool] = {}
    for cell in cells:
        try:
            table, origin = read_parquet(folder.path(kind, cell), cell, columns)
            if lacks_columns(table, kind, columns):
                whole = table if columns is None else read_parquet(folder.path(kind, cell), cell)[0]
                whole = upgraded(whole, kind, manifest.setup_of(cell).settings.metric)
                table = with_nulls(whole, kind, None).select(columns) if columns else whole
        except (DamagedFile, FileNotFoundError):
            unusable.append(cell)
            continue
        kind_of_cell = cell._replace(run=0), origin
        if kind_of_cell not in foreign:
            foreign[kind_of_cell] = bool(manifest.changes_since(cell, origin))
        if foreign[kind_of_cell]:
            unusable.append(cell)
        else:
            tables.append(with_nulls(table, kind, columns))
    frame = pa.concat_tables(tables, promote_options="default").to_pandas() if tables else None
    return frame, unusable


def unusable_files(folder: Folder, kind: Kind, cells: Sequence[Cell]) -> str:
    """A message that names them, and the cure."""
    files = some([folder.path(kind, cell) for cell in cells])
    verb, pronoun = ("is", "it") if len(cells) == 1 else ("are", "them")
    results = pronoun if kind == "results" else some([folder.path("results", cell) for cell in cells])
    return (
        f"{files} {verb} missing, damaged or from other settings. "
        f"Delete {results}, and `onmar resume` or `onmar run` computes the same scores again."
    )
