"""A study of one or more experiments' folders, finished or not."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pandas as pd

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, some
from ...pipeline.common.helpers import shared_out
from ...pipeline.common.terminal import print_warnings
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import read_manifest
from ...pipeline.storage.reading import read_cells, unusable_files
from .evaluation_summaries import EvaluationSummary, summarise_evaluations
from .sources import Source, check_comparable, combined
from .study import AT_BEST, CELL, Study, approaches_in, tidy
from .trace_summaries import TRACE_COLUMNS, TraceSummary, summarise_traces

_CELLS_PER_HELPER = 200  # Fewer would not repay its start.


class _Share(NamedTuple):
    """What one folder has of one pair."""

    source: Source
    cells: list[Cell]
    with_evaluations: list[Cell]


class _Read(NamedTuple):
    """Of a share, under the names of its own folder."""

    results: pd.DataFrame | None
    damaged: list[Cell]
    untraced: list[Cell]


class _Pair(NamedTuple):
    shares: list[_Read]
    results: pd.DataFrame | None = None
    traces: TraceSummary | None = None
    evaluations: EvaluationSummary | None = None


def study_of_folder(folder: Folder, *others: Folder) -> Study:
    sources = [Source(each, read_manifest(each)) for each in dict.fromkeys([folder, *others])]
    check_comparable(sources)
    manifest, sources = combined(sources)
    stored = [{cell for cell, _ in source.folder.listing("results")} for source in sources]
    shares = [_shares(source, done) for source, done in zip(sources, stored, strict=True)]
    pairs = sorted({pair for own in shares for pair in own})
    groups = [
        [own.get(pair, _Share(source, [], [])) for source, own in zip(sources, shares, strict=True)] for pair in pairs
    ]
    read = shared_out(_read_pair, groups, sum(map(len, stored)) // _CELLS_PER_HELPER)
    parts = [
        _part(source, done, [each.shares[place] for each in read])
        for place, (source, done) in enumerate(zip(sources, stored, strict=True))
    ]

    results = tidy(pd.concat([each.results for each in read if each.results is not None], ignore_index=True))
    by_pair = {(pair.split("/")[0], pair.split("/")[1]): each for pair, each in zip(pairs, read, strict=True)}
    evaluations = {pair: each.evaluations for pair, each in by_pair.items() if each.evaluations}
    gaps = [f"In {part.name}: {gap}" if others else gap for part in parts for gap in part.gaps]
    if damaged := list(dict.fromkeys(cell for each in evaluations.values() for cell in each.damaged)):
        gaps.append(f"Left out of the section on designs, for a damaged file of evaluations: {some(damaged)}.")
    experiment = manifest.experiment
    return Study(
        name=some([part.name for part in parts]) if len(parts) > 1 else experiment.name,
        results=results,
        trace_summaries={pair: each.traces for pair, each in by_pair.items() if each.traces},
        gaps=gaps,
        manifest=manifest,
        chosen_reference=experiment.reference if experiment.reference in set(results.approach) else None,
        margin=experiment.margin,
        missing=parts[0].missing if len(parts) == 1 else (),
        evaluation_summaries=evaluations,
        parts=parts if len(parts) > 1 else (),
    )


def _shares(source: Source, stored: set[Cell]) -> dict[str, _Share]:
    """By pair."""
    experiment = source.manifest.experiment
    order = approaches_in(pd.DataFrame({"approach": experiment.approaches}))
    recorded = {cell for cell, _ in source.folder.listing("evaluations")}
    by_pair = defaultdict(list)
    for cell in sorted(experiment.cells(), key=lambda cell: order.index(cell.approach)):
        if cell in stored:
            by_pair[cell.pair].append(cell)
    return {pair: _Share(source, own, [cell for cell in own if cell in recorded]) for pair, own in by_pair.items()}


def _part(source: Source, stored: set[Cell], read: Sequence[_Read]) -> Study:
    """The study of one folder alone, without its summaries."""
    folder, experiment = source.folder, source.manifest.experiment
    tables = [each.results for each in read if each.results is not None]
    damaged = [cell for each in read for cell in each.damaged]
    untraced = [cell for each in read for cell in each.untraced]
    if damaged and not tables:
        raise InputError(unusable_files(folder, "results", damaged))
    if not tables:
        raise InputError(f"no cell in {folder.root} has finished yet; `onmar status` shows where they stand")
    if damaged:
        print_warnings([unusable_files(folder, "results", damaged)])
    if untraced:
        print_warnings([unusable_files(folder, "traces", untraced)])

    cells = experiment.cells()
    logged = {cell for cell, _ in folder.listing("failures")}
    failed = [cell for cell in cells if cell in logged and cell not in stored]
    missing = [cell for cell in cells if cell not in logged and cell not in stored]
    gaps = list(_gaps(len(cells), failed, damaged, untraced, sorted(stored - set(cells))))
    return Study(source.label, pd.concat(tables), gaps=gaps, manifest=source.manifest, missing=missing)


def _gaps(
    cells: int, failed: list[Cell], damaged: list[Cell], untraced: list[Cell], dropped: list[Cell]
) -> Iterator[str]:
    notes = (
        (failed, "failed; `onmar status` gives the causes. If weak runs fail more often, the rest look too good"),
        (damaged, "left out for a damaged results file; `onmar resume` runs the cell again"),
        (untraced, "left out of the figures over time, for a trace that is missing or damaged"),
    )
    yield from (f"{len(which):,} of {count(cells, 'cell')} {note}: {some(which)}." for which, note in notes if which)
    if dropped:
        yield f"Left out, being no longer part of the experiment: {count(len(dropped), 'cell')}: {some(dropped)}."


def _read_pair(shares: Sequence[_Share]) -> _Pair:
    """A cell that several folders have counts once, as the first has it."""
    reads, all_results, all_traces = [], [], []
    recorded: dict[Cell, tuple[Source, Cell]] = {}
    for source, cells, with_evaluations in shares:
        results, damaged = read_cells(source.folder, source.manifest, "results", cells)
        readable = [cell for cell in cells if cell not in damaged]
        traces, untraced = read_cells(source.folder, source.manifest, "traces", readable, TRACE_COLUMNS)
        reads.append(_Read(results, damaged, untraced))
        all_results += [] if results is None else [_renamed(results, source)]
        all_traces += [] if traces is None else [_renamed(traces, source)]
        for cell in with_evaluations:
            recorded.setdefault(cell._replace(approach=source.name_of(cell.approach)), (source, cell))
    if not all_results:
        return _Pair(reads)
    results = pd.concat(all_results, ignore_index=True).drop_duplicates(CELL)
    evaluations = summarise_evaluations(list(recorded.values())) if recorded else None
    if not all_traces:
        return _Pair(reads, results, None, evaluations)

    traces = pd.concat(all_traces, ignore_index=True).drop_duplicates(["approach", "run", "phase", "timestep"])
    source, (cell, *_), _ = next(share for share in shares if share.cells)
    importance = evaluations.importance if evaluations else None
    summary = summarise_traces(
        traces,
        source.manifest.setup_of(cell).metric,
        results.groupby("approach").select_on.first(),
        _gateless(results),
        importance.overall if importance else None,
    )
    return _Pair(reads, results.join(summary.at_best.rename(AT_BEST), on=["approach", "run"]), summary, evaluations)


def _renamed(rows: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A renamed plug-in gets a stamp of its own too, so that nothing warns of a mixture."""
    if not source.names:
        return rows
    rows = rows.assign(approach=rows.approach.replace(source.names))
    for old, new in source.names.items() if "code" in rows else ():
        variant = source.manifest.experiment.variants.get(old)
        stamp = rf"(?<![\w.-])(?:{re.escape(old)}|{re.escape(variant.approach if variant else old)})(?=@)"
        own = rows.approach == new
        rows.loc[own, "code"] = rows.code[own].str.replace(stamp, lambda _, new=new: new.replace(" ", "_"), regex=True)
    return rows


def _gateless(results: pd.DataFrame) -> set[str]:
    """Those with a budget, and plug-ins whose gate never searched."""
    searches = results.groupby("approach").gate_searches.max()
    return {*results.approach[results.budget.notna()], *searches.index[searches == 0]}
