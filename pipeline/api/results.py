"""An experiment's tables, for a user's own analysis."""

import warnings
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from ..common.errors import InputError, unknown
from ..storage.folder import Folder
from ..storage.manifest import read_manifest
from ..storage.reading import read_cells, unusable_files

Table = Literal["results", "traces", "knowledge", "predictions"]
_TABLES = get_args(Table)


def load_results(directory: str | Path, table: Table = "results") -> pd.DataFrame:
    """One table of an experiment, for its finished cells. Warns if others are not, and refuses a damaged file."""
    if table not in _TABLES:
        raise InputError(unknown("table", table, _TABLES))
    folder = Folder(Path(directory).expanduser())
    manifest = read_manifest(folder)
    if table == "predictions" and not manifest.experiment.keep_models:
        raise InputError(f"{folder.root} has no predictions, since its experiment does not set keep_models = true")
    cells = manifest.experiment.cells()
    stored = {cell for cell, _ in folder.listing("results")}
    done = sorted(stored.intersection(cells))
    found, damaged = read_cells(folder, manifest, table, done)
    if damaged:
        raise InputError(unusable_files(folder, table, damaged))
    if found is None:
        raise InputError(f"no cell in {folder.root} has finished yet")
    if len(done) < len(cells):
        warnings.warn(f"{len(cells) - len(done):,} of the {len(cells):,} cells have not finished", stacklevel=2)
    return found
