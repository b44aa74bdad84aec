"""An experiment's tables, for a user's own analysis."""

import warnings
from pathlib import Path
from typing import Literal, get_args

import pandas as pd

from ..common.errors import InputError, unknown
from ..experiment.cell import Cell
from ..storage.folder import Folder
from ..storage.manifest import Manifest, read_manifest
from ..storage.reading import read_cells, unusable_files
from ..storage.stops import read_stops

Table = Literal["results", "traces", "knowledge", "evaluations", "predictions"]
_TABLES = get_args(Table)


def load_results(directory: str | Path, table: Table = "results") -> pd.DataFrame:
    """One table of an experiment, for its finished cells. Warns if others are not, and refuses a damaged file.

    `directory` is the experiment's folder. `table` is "results", "traces", "evaluations", "knowledge" or "predictions".
    """
    if table not in _TABLES:
        raise InputError(unknown("table", table, _TABLES))
    folder = Folder(Path(directory).expanduser())
    manifest = read_manifest(folder)
    if table == "predictions" and not manifest.experiment.keep_models:
        raise InputError(f"{folder.root} has no predictions, since its experiment does not set keep_models = true")
    stored = {cell for cell, _ in folder.listing("results")}
    stops = read_stops(folder, manifest.experiment)
    cells = [cell for cell in manifest.experiment.cells() if cell in stored or not stops.is_stopped(cell)]
    done = sorted(stored.intersection(cells))
    wanted = _with_evaluations(folder, manifest, done) if table == "evaluations" and done else done
    found, damaged = read_cells(folder, manifest, table, wanted)
    if damaged:
        raise InputError(unusable_files(folder, table, damaged))
    if found is None:
        raise InputError(f"no cell in {folder.root} has finished yet")
    if len(done) < len(cells):
        warnings.warn(f"{len(cells) - len(done):,} of the {len(cells):,} cells have not finished", stacklevel=2)
    return found


def _with_evaluations(folder: Folder, manifest: Manifest, done: list[Cell]) -> list[Cell]:
    stored = {cell for cell, _ in folder.listing("evaluations")}
    found = [cell for cell in done if cell in stored]
    reason = "A cell has none if keep_evaluations left it out, or if onmar 0.3 or an earlier version began it."
    if not found:
        raise InputError(f"{folder.root} holds no evaluations. {reason}")
    lacking = [cell for cell in done if cell not in stored and manifest.experiment.keeps_evaluations_of(cell)]
    if lacking:
        warnings.warn(
            f"{len(lacking):,} of the {len(done):,} finished cells have no evaluations. {reason}", stacklevel=3
        )
    return found
