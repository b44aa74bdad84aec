"""A study of an experiment's folder, finished or not."""

from collections import defaultdict

import pandas as pd

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, some
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import read_manifest
from ...pipeline.storage.reading import read_cells, unusable_files
from .study import Study, approaches_in, tidy
from .trace_summaries import TRACE_COLUMNS, summarise_traces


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
    tables = []
    trace_summaries = {}
    damaged: list[Cell] = []
    untraced: list[Cell] = []
    for pair, theirs in sorted(by_pair.items()):
        results, unreadable = read_cells(folder, manifest, "results", theirs)
        damaged += unreadable
        if results is None:
            continue
        tables.append(results)
        readable = [cell for cell in theirs if cell not in unreadable]
        traces, unreadable = read_cells(folder, manifest, "traces", readable, TRACE_COLUMNS)
        untraced += unreadable
        if traces is not None:
            setup = experiment.setups[pair]
            select_on = results.groupby("approach").select_on.first()
            summary = summarise_traces(traces, setup.metric, select_on, set(results.approach[results.budget.notna()]))
            trace_summaries[setup.application, setup.dataset] = summary
    if damaged and not tables:
        raise InputError(unusable_files(folder, "results", damaged))
    if not tables:
        raise InputError(f"no cell in {folder.root} has finished yet; `onmar status` shows where they stand")

    logged = {cell for cell, _ in folder.listing("failures")}
    failed = [cell for cell in cells if cell in logged and cell not in stored]
    missing = [cell for cell in cells if cell not in logged and cell not in stored]
    notes = (
        (failed, "failed; `onmar status` gives the causes. If weak runs fail more often, the rest look too good"),
        (missing, "without a result yet. Quick cells finish first, so times may be too low"),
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
    results = tidy(pd.concat(tables, ignore_index=True))
    reference = experiment.reference if experiment.reference in set(results.approach) else None
    return Study(experiment.name, results, trace_summaries, gaps, manifest, reference)
