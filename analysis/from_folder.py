"""A study of an experiment's folder, finished or not."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..pipeline.cell import Cell
from ..pipeline.errors import InputError
from ..pipeline.folder import Folder, Kind
from ..pipeline.manifest import read_manifest
from ..pipeline.wording import count, some
from .courses import TRACE_COLUMNS, course_of
from .study import Study, tidy


def study_of_folder(folder: Folder) -> Study:
    experiment = read_manifest(folder).experiment
    cells, stored = experiment.cells(), {cell for cell, _ in folder.listing("results")}
    by_pair = defaultdict(list)
    for cell in cells:
        if cell in stored:
            by_pair[cell.pair].append(cell)
    tables, courses, damaged, untraced = [], {}, list[Cell](), list[Cell]()
    for pair, theirs in by_pair.items():
        results, unreadable = _read(folder, "results", theirs)
        damaged += unreadable
        if results is None:
            continue
        tables.append(results)
        traces, unreadable = _read(folder, "traces", [cell for cell in theirs if cell not in unreadable], TRACE_COLUMNS)
        untraced += unreadable
        if traces is not None:
            setup = experiment.setups[pair]
            courses[setup.application, setup.dataset] = course_of(
                traces, setup.settings.metric, setup.settings.select_on
            )
    if not tables:
        raise InputError(f"no cell in {folder.root} has finished yet; `onmar status` shows where they stand")

    logged = {cell for cell, _ in folder.listing("failures")}
    failed = [cell for cell in cells if cell in logged and cell not in stored]
    missing = [cell for cell in cells if cell not in logged and cell not in stored]
    notes = (
        (failed, "failed; `onmar status` gives the causes. If weak runs fail more often, the rest look too good"),
        (missing, "without a result yet. Quick cells finish first, so times may be too low"),
        (damaged, "left out for a damaged results file; delete it, and `onmar resume` runs the cell again"),
        (untraced, "left out of the figures over time, for a trace that is missing or damaged"),
    )
    gaps = [f"{len(which):,} of {count(len(cells), 'cell')} {note}: {some(which)}." for which, note in notes if which]
    if dropped := sorted(stored - set(cells)):
        gaps.append(
            f"Left out, being no longer part of the experiment: {count(len(dropped), 'cell')}: {some(dropped)}."
        )
    return Study(experiment.name, tidy(pd.concat(tables, ignore_index=True)), courses, gaps)


def _read(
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
