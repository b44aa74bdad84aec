"""`onmar plan`: the grid, and what it will cost."""

from pathlib import Path
from typing import Any

from ...pipeline.common.formatting import count, duration, size
from ...pipeline.common.terminal import OUTPUT, print_table
from ...pipeline.experiment.grid import Experiment
from ...pipeline.storage.manifest import Manifest
from ..schedulers.sites import Site
from ..work.shard import due_shards
from .estimates import Range, measure_costs
from .packing import Packer

_PILOT_SECONDS = 10.0


def make_plan(experiment: Experiment) -> dict[str, Any]:
    each = experiment.runs * len(experiment.approaches)
    return {
        "cells": each * len(experiment.setups),
        "runs": experiment.runs,
        "approaches": list(experiment.approaches),
        "pairs": [
            {
                "application": setup.application,
                "dataset": setup.dataset,
                "cells": each,
                "settings": setup.as_record()["settings"],
            }
            for setup in experiment.setups.values()
        ],
    }


def make_estimate(manifest: Manifest, site: Site) -> dict[str, Any]:
    """Each range runs from gates that always reuse to gates that never do."""
    experiment, cells = manifest.experiment, manifest.experiment.cells()
    costs = measure_costs(manifest, experiment.setups, _PILOT_SECONDS)
    memory = {pair: cost.memory for pair, cost in costs.items()}
    low, high = (
        Packer(
            site,
            {f"{pair}/{name}": spread[end] for pair, cost in costs.items() for name, spread in cost.seconds.items()},
            memory,
            experiment.share_work,
        )
        for end in (0, 1)
    )
    high.check_memory(cells)
    tasks = high.pack(cells, high.task_count(cells))
    hours = {
        pair: Range(*(experiment.runs * seconds / 3600 for seconds in Range.total(cost.seconds.values())))
        for pair, cost in costs.items()
    }
    extraction = sum(costs[shard.pair].shard_seconds for shard in due_shards(manifest, cells))
    caches = {Path(prepared.folder) for prepared in manifest.prepared.values()}
    return {
        "core_hours": Range.total([*hours.values(), Range(extraction / 3600, extraction / 3600)]),
        "core_hours_alone": Range(
            *(
                experiment.runs * seconds / 3600
                for seconds in Range.total(spread for cost in costs.values() for spread in cost.alone.values())
            )
        ),
        "extraction_core_hours": extraction / 3600,
        "peak_memory_bytes": max(memory.values()),
        "disk_bytes": sum(costs[cell.pair].disk for cell in cells),
        "cache_bytes": sum(file.stat().st_size for cache in caches for file in cache.glob("*.*"))
        + sum(cost.features_disk for cost in costs.values()),
        "wall_seconds": [
            extraction / (site.cores * max(1, site.max_tasks // 4)) + max(map(packer.wall_seconds, tasks))
            for packer in (low, high)
        ],
        "tasks": len(tasks),
        "cores": site.cores,
        "pairs": {
            pair: {"core_hours": hours[pair], "memory_bytes": cost.memory, "cell_seconds": cost.seconds}
            for pair, cost in costs.items()
        },
    }


def print_plan(plan: dict[str, Any]) -> None:
    rows = []
    for pair in plan["pairs"]:
        settings = pair["settings"]
        theta_p = settings["theta_p"] if "theta_p" in settings else f"{settings['theta_p_relative']} x best"
        search = f"{settings['population']} x {settings['generations']}"
        rows.append(
            [
                pair["application"],
                pair["dataset"],
                settings["timesteps"],
                search,
                settings["theta_t"],
                theta_p,
                pair["cells"],
            ]
        )
    print_table(["application", "dataset", "timesteps", "GA", "theta_t", "theta_p", "cells"], rows)
    OUTPUT.print(
        f"\n{count(plan['cells'], 'cell')}: {count(len(rows), 'pair')} x {count(plan['runs'], 'run')} x "
        + ", ".join(plan["approaches"])
    )
    if estimate := plan.get("estimate"):
        _print_estimate(estimate)


def _print_estimate(estimate: dict[str, Any]) -> None:
    def hours(spread: Range) -> str:
        return _span(*(f"{value:,.0f}" if spread.high >= 100 else f"{value:.3g}" for value in spread))

    extraction = estimate["extraction_core_hours"]
    of_which = f", of which {hours(Range(extraction, extraction))} to extract features" if extraction else ""
    OUTPUT.print()
    print_table(
        ["application", "dataset", "core-hours", "longest cell", "memory a cell"],
        (
            [
                *pair.split("/"),
                hours(cost["core_hours"]),
                duration(max(each.high for each in cost["cell_seconds"].values())),
                size(cost["memory_bytes"]),
            ]
            for pair, cost in estimate["pairs"].items()
        ),
    )
    OUTPUT.print(
        f"\ncore-hours   {hours(estimate['core_hours'])}{of_which}"
        f"\n             (the cells report {hours(estimate['core_hours_alone'])}: what each would cost alone)"
        f"\npeak memory  {size(estimate['peak_memory_bytes'])} a cell"
        f"\ndisk         {size(estimate['disk_bytes'])} of tables, {size(estimate['cache_bytes'])} of prepared data"
        f"\nwall time    {_span(*map(duration, estimate['wall_seconds']))} on {count(estimate['tasks'], 'task')} of "
        f"{count(estimate['cores'], 'core')}, not counting the queue"
        "\n\nTimed on this machine's CPU. A range runs from gates that always reuse to gates that never do."
    )


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"
