"""What one pair's evaluations say. A large grid has hundreds of millions, so only a sample is read."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.origin import DamagedFile
from ...pipeline.storage.parquet import read_parquet
from .importance import Importance, importance_of
from .sources import Source

_MOST_CELLS = 28
_MOST_ROWS = 6000
_ROW_GROUPS = 6  # Of a file, evenly spread.
_MOST_SEARCHING_CELLS = 12
_OF_IMPORTANCE = ["phase", "timestep", "design", "parent_score", "steps", "score", "diverged"]

Stored = tuple[Source, Cell]


class EvaluationSummary(NamedTuple):
    importance: Importance | None
    # A row for each search after the first: its timestep and evaluations, and the signed scores `kept`, of the design
    # that it started from, and `found`, of its best.
    searches: pd.DataFrame
    damaged: list[Cell]


def summarise_evaluations(cells: Sequence[Stored]) -> EvaluationSummary:
    """The first runs of every approach come first."""
    cells = sorted(cells, key=lambda each: each[1].run)
    damaged: list[Cell] = []
    sampled = cells[:_MOST_CELLS]
    tables = [_read(each, _OF_IMPORTANCE, _ROW_GROUPS, damaged) for each in sampled]
    rows = [table.assign(cell=place) for place, table in enumerate(tables) if table is not None]
    rows = [table.sample(min(len(table), _MOST_ROWS // len(rows)), random_state=0) for table in rows]
    importance = importance_of(pd.concat(rows, ignore_index=True)) if rows else None

    tables = [_read(each, ["phase", "timestep", "score"], None, damaged) for each in _always_searching(cells)]
    searches = [_searches(table) for table in tables if table is not None]
    return EvaluationSummary(importance, pd.concat(searches) if searches else pd.DataFrame(), damaged)


def _read(stored: Stored, columns: list[str], groups: int | None, damaged: list[Cell]) -> pd.DataFrame | None:
    source, cell = stored
    try:
        table, origin = read_parquet(source.folder.path("evaluations", cell), cell, columns, groups)
        if source.manifest.changes_since(cell, origin):
            raise DamagedFile
    except (DamagedFile, FileNotFoundError):
        damaged.append(cell)
        return None
    setup = source.manifest.setup_of(cell)
    rows = table.to_pandas().assign(timesteps=setup.settings.timesteps)
    scores = [column for column in ("score", "parent_score") if column in columns]
    rows[scores] = setup.metric.signed(rows[scores])
    return rows if rows.score.notna().any() else None


def _always_searching(cells: Sequence[Stored]) -> list[Stored]:
    """The baseline's, or else those of one of its variants. A gate's searches are no fair sample of the timesteps."""
    bases = [(source.manifest.setup_of(cell).variant_of or cell.approach) for source, cell in cells]
    found = [each for each, base in zip(cells, bases, strict=True) if base == "baseline"]
    names = [source.name_of(cell.approach) for source, cell in found]
    chosen = min(names, key=lambda name: (name != "baseline", name), default=None)
    return [each for each, name in zip(found, names, strict=True) if name == chosen][:_MOST_SEARCHING_CELLS]


def _searches(rows: pd.DataFrame) -> pd.DataFrame:
    """A search evaluates the current design first. If that diverged, anything is better."""
    later = rows[rows.timestep > 0].fillna({"score": -np.inf})
    searches = later.groupby("timestep").score.agg(evaluations="size", kept="first", found="max").reset_index()
    return searches[np.isfinite(searches.found)]
