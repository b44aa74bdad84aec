"""A study of an experiment's folder, finished or not."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

import pandas as pd

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, some
from ...pipeline.common.helpers import shared_out
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ...pipeline.storage.reading import read_cells, unusable_files
from .study import AT_BEST, Study, approaches_in, tidy
from .trace_summaries import TRACE_COLUMNS, TraceSummary, summarise_traces

_CELLS_PER_HELPER = 200  # Fewer would not repay its start.


class _Pair(NamedTuple):
    names: tuple[str, str]  # Of the application and the dataset.
    results: pd.DataFrame | None
    summary: TraceSummary | None
    damaged: list[Cell]
    untraced: list[Cell]


def study_of_folder(folder: Folder) -> Study:
    manifest = read_manifest(folder)
    experiment = manifest.experiment
    cells = experiment.cells()
    stored = {cell for cell, _ in folder.listing("results")}
    by_pair = defaultdict(list)
    order = approaches_in(pd.DataFrame({"approach": experiment.approaches}))
    for cell in sorted(cells, key=lambda cell: order.index(cell.approach)):
        if cell in stored:
            by_pair[cell.pair].append(cell)
    groups = [theirs for _, theirs in sorted(by_pair.items())]
    read = shared_out(partial(_read_pair, folder, manifest), groups, len(stored) // _CELLS_PER_HELPER)
    tables = [each.results for each in read if each.results is not None]
    trace_summaries = {each.names: each.summary for each in read if each.summary is not None}
    damaged = [cell for each in read for cell in each.damaged]
    untraced = [cell for each in read for cell in each.untraced]
    if damaged and not tables:
        raise InputError(unusable_files(folder, "results", damaged))
    if not tables:
        raise InputError(f"no cell in {folder.root} has finished yet; `onmar status` shows where they stand")

    results = tidy(pd.concat(tables, ignore_index=True))
    logged = {cell for cell, _ in folder.listing("failures")}
    failed = [cell for cell in cells if cell in logged and cell not in stored]
    missing = [cell for cell in cells if cell not in logged and cell not in stored]
    notes = (
        (failed, "failed; `onmar status` gives the causes. If weak runs fail more often, the rest look too good"),
        (damaged, "left out for a damaged results file; `onmar resume` runs the cell again"),
        (untraced, "left out of the figures over time, for a trace that is missing or damaged"),
    )
    gaps = [f"{len(which):,} of {count(len(cells), 'cell')} {note}: {some(which)}." for which, note in notes if which]
    dropped = sorted(stored - set(cells))
    if dropped:
        gaps.append(
            f"Left out, being no longer part of the experiment: {count(len(dropped), 'cell')}: {some(dropped)}."
        )
    if damaged:
        MESSAGES.print(f"warning: {unusable_files(folder, 'results', damaged)}", style="yellow")
    if untraced:
        MESSAGES.print(f"warning: {unusable_files(folder, 'traces', untraced)}", style="yellow")
    reference = experiment.reference if experiment.reference in set(results.approach) else None
    return Study(experiment.name, results, trace_summaries, gaps, manifest, reference, experiment.margin, missing)


def _read_pair(folder: Folder, manifest: Manifest, cells: list[Cell]) -> _Pair:
    setup = manifest.experiment.setups[cells[0].pair]
    names = setup.application, setup.dataset
    results, damaged = read_cells(folder, manifest, "results", cells)
    if results is None:
        return _Pair(names, None, None, damaged, [])
    readable = [cell for cell in cells if cell not in damaged]
    traces, untraced = read_cells(folder, manifest, "traces", readable, TRACE_COLUMNS)
    if traces is None:
        return _Pair(names, results, None, damaged, untraced)
    select_on = results.groupby("approach").select_on.first()
    budgeted = set(results.approach[results.budget.notna()])
    summary = summarise_traces(traces, setup.metric, select_on, budgeted)
    results = results.join(summary.at_best.rename(AT_BEST), on=["approach", "run"])
    return _Pair(names, results, summary, damaged, untraced)
