"""`onmar plan`: the grid, and what it will cost. The records' fields are the keys of `plan --json`."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...pipeline.common.errors import InputError
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Experiment, Setup, Variant
from ..schedulers.sites import Site
from ..work.base import Estimate, Range
from ..work.workloads import Grid
from .estimates import estimate_all
from .packing import Packer
from .savings import Saving, runs_bought, savings

_CALIBRATION_SECONDS = 10.0
_PATIENCE_SECONDS = 600.0
# Generous sizes in the evaluations table, for a plan that knows no design. The file's covers its header and footer.
_EVALUATION_BYTES = 100
_FILE_BYTES = 6000


@dataclass(frozen=True)
class PlannedPair:
    application: str
    dataset: str
    cells: int
    settings: dict[str, Any]
    runs: dict[str, int]  # By approach.
    variants: dict[str, dict[str, Any]]  # Each one's settings, as far as they differ from the pair's.


@dataclass(frozen=True)
class Plan:
    cells: int
    runs: int  # As the top of the file gives them.
    approaches: list[str]
    pairs: list[PlannedPair]
    reference: str
    variants: dict[str, Variant]
    most_evaluations_bytes: int  # That the evaluations table may take.
    core_hours: float | None
    looks: dict[str, tuple[int, ...]]  # By pair, with stop_when_decided.


@dataclass(frozen=True)
class PairCost:
    core_hours: Range
    memory_bytes: int
    cell_seconds: dict[str, Range]  # By approach.


@dataclass(frozen=True)
class ApproachCost:
    core_hours: Range  # Shared work counts for the first approach that can do it.
    core_hours_alone: Range


@dataclass(frozen=True)
class GridCost:
    core_hours: Range
    core_hours_alone: Range
    extraction_core_hours: float
    peak_memory_bytes: int
    disk_bytes: int  # Of all tables.
    evaluations_bytes: int  # Of that one alone.
    cache_bytes: int
    wall_seconds: Range
    tasks: int
    cores: int
    pairs: dict[str, PairCost]
    caveats: list[str]
    approaches: dict[str, ApproachCost]
    runs_within_cap: tuple[int, int] | None  # The fewest and the most first runs that core_hours pays for.
    savings: list[Saving]  # Empty unless the cap may be too low.
    stand_ins: list[str]  # The datasets that were timed on noise.


def make_plan(experiment: Experiment) -> Plan:
    pairs = [_planned_pair(experiment, setup) for setup in experiment.setups.values()]
    cells = sum(pair.cells for pair in pairs)
    return Plan(
        cells=cells,
        runs=experiment.runs,
        approaches=list(experiment.approaches),
        pairs=pairs,
        reference=experiment.reference,
        variants=experiment.variants,
        most_evaluations_bytes=sum(_most_evaluations_bytes(experiment, cell) for cell in experiment.first_runs()),
        core_hours=experiment.core_hours,
        looks={pair: experiment.looks_of(pair) for pair in experiment.setups if experiment.stop_when_decided},
    )


def _most_evaluations_bytes(experiment: Experiment, cell: Cell) -> int:
    """Of all its runs, if no search ever met a design twice. A user's rule is taken to search at every timestep."""
    approach, settings = experiment.approach(cell.approach), experiment.setup_of(cell).settings
    searches = sum(math.ceil(phase.effort(settings).most_searches) for phase in approach.phases)
    rows = searches * settings.population * settings.generations
    if "budget" in approach.reads:
        rows = max(rows, settings.most_evaluations)
    kept = sum(experiment.keeps_evaluations_of(cell._replace(run=run)) for run in range(experiment.runs_of(cell)))
    return kept * (_FILE_BYTES + rows * _EVALUATION_BYTES)


def _planned_pair(experiment: Experiment, setup: Setup) -> PlannedPair:
    settings = setup.as_record()["settings"]
    runs, variants = {}, {}
    for name in experiment.approaches:
        cell = Cell(setup.application, setup.dataset, name, 0)
        runs[name] = experiment.runs_of(cell)
        if name in experiment.variants:
            theirs = experiment.setup_of(cell).as_record()["settings"]
            variants[name] = {key: value for key, value in theirs.items() if settings.get(key) != value}
    return PlannedPair(setup.application, setup.dataset, sum(runs.values()), settings, runs, variants)


def cost_of_grid(grid: Grid, site: Site, stand_ins: Sequence[str] = ()) -> GridCost:
    cells = grid.cells()
    shards = grid.needed_first(cells)
    found = estimate_all([*cells, *shards], _CALIBRATION_SECONDS, _PATIENCE_SECONDS)
    if found.problems:
        problems = "\n  ".join(found.problems.values())
        raise InputError(f"there is no estimate, because\n  {problems}\n`onmar check` may say more.")
    estimates = found.by_kind
    memory: dict[str, int] = defaultdict(int)
    for work in (*cells, *shards):
        memory[work.group] = max(memory[work.group], estimates[work.kind].memory)
    experiment = grid.manifest.experiment
    pairs = _costs_by_pair(experiment, estimates, memory)
    quickest = Packer(site, {kind: each.seconds.low for kind, each in estimates.items()}, memory)
    slowest = Packer(site, {kind: each.seconds.high for kind, each in estimates.items()}, memory)
    slowest.check_memory([*cells, *shards])
    tasks = slowest.pack(cells, slowest.task_count(cells))
    extraction = sum(estimates[shard.kind].seconds.high for shard in shards)
    wall = Range(max(map(quickest.wall_seconds, tasks)), max(map(slowest.wall_seconds, tasks)))
    kept = filter(experiment.keeps_evaluations_of, experiment.cells())
    evaluations_bytes = sum(estimates[f"{cell.pair}/{cell.approach}"].evaluations_disk for cell in kept)
    of_a_run = {cell: estimates[f"{cell.pair}/{cell.approach}"] for cell in experiment.first_runs()}
    bought = _runs_within_cap(experiment, of_a_run, extraction / 3600)
    is_short = bought and bought[0] < max(map(experiment.runs_of, of_a_run))
    return GridCost(
        core_hours=Range.total(cost.core_hours for cost in pairs.values()).plus(extraction / 3600),
        core_hours_alone=Range.total(estimates[cell.kind].seconds_alone for cell in cells).times(1 / 3600),
        extraction_core_hours=extraction / 3600,
        peak_memory_bytes=max(memory.values()),
        disk_bytes=sum(estimates[cell.kind].disk for cell in cells) + evaluations_bytes,
        evaluations_bytes=evaluations_bytes,
        cache_bytes=_bytes_cached(grid) + sum(estimates[shard.kind].disk for shard in shards),
        wall_seconds=wall.plus(extraction / (site.cores * max(1, site.max_tasks // 4))),
        tasks=len(tasks),
        cores=site.cores,
        pairs=pairs,
        caveats=sorted(
            {f"{cell.group}: {estimates[cell.kind].caveat}" for cell in cells if estimates[cell.kind].caveat}
        ),
        approaches={name: _cost_of_approach(experiment, name, of_a_run) for name in experiment.approaches},
        runs_within_cap=bought,
        savings=savings(experiment, of_a_run) if is_short else [],
        stand_ins=list(stand_ins),
    )


def _runs_within_cap(
    experiment: Experiment, of_a_run: dict[Cell, Estimate], extraction_hours: float
) -> tuple[int, int] | None:
    if experiment.core_hours is None:
        return None
    left = experiment.core_hours - extraction_hours
    return (
        runs_bought(experiment, {cell: each.seconds.high for cell, each in of_a_run.items()}, left),
        runs_bought(experiment, {cell: each.seconds.low for cell, each in of_a_run.items()}, left),
    )


def _cost_of_approach(experiment: Experiment, name: str, of_a_run: dict[Cell, Estimate]) -> ApproachCost:
    own = [(each, experiment.runs_of(cell) / 3600) for cell, each in of_a_run.items() if cell.approach == name]
    return ApproachCost(
        Range.total(each.seconds.times(factor) for each, factor in own),
        Range.total(each.seconds_alone.times(factor) for each, factor in own),
    )


def _costs_by_pair(
    experiment: Experiment, estimates: dict[str, Estimate], memory: dict[str, int]
) -> dict[str, PairCost]:
    costs = {}
    for pair in experiment.setups:
        cells = experiment.only([pair]).first_runs()
        seconds = {cell.approach: estimates[f"{pair}/{cell.approach}"].seconds for cell in cells}
        hours = Range.total(seconds[cell.approach].times(experiment.runs_of(cell) / 3600) for cell in cells)
        peak = max(theirs for group, theirs in memory.items() if f"{group}/".startswith(f"{pair}/"))
        costs[pair] = PairCost(hours, peak, seconds)
    return costs


def _bytes_cached(grid: Grid) -> int:
    folders = {Path(prepared.folder) for prepared in grid.manifest.prepared.values()}
    return sum(file.stat().st_size for folder in folders for file in folder.rglob("*.*"))
