"""A plan and its cost, for people."""

import json
from collections.abc import Iterator

from ...pipeline.common.formatting import count, duration, size, some
from ...pipeline.common.terminal import OUTPUT, print_table
from ..planning.plan import GridCost, Plan, PlannedPair
from ..work.base import Range

_LEAST_SHOWN = 2**20 // 10  # Less would be rounded to 0.0 MB.


def print_plan(plan: Plan) -> None:
    print_table(["application", "dataset", "timesteps", "GA", "theta_t", "theta_p", "cells"], map(_row, plan.pairs))
    if plan.variants:
        OUTPUT.print()
        rows = [[name, variant.approach, _changes(plan, name)] for name, variant in plan.variants.items()]
        print_table(["variant", "approach", "what it changes"], rows, left=[0, 1, 2])
    every = [runs for pair in plan.pairs for runs in pair.runs.values()]
    fewest, most = min(every), max(every)
    runs = count(most, "run") if fewest == most else f"{fewest:,} to {most:,} runs"
    pairs = count(len(plan.pairs), "pair")
    OUTPUT.print(f"\n{count(plan.cells, 'cell')}: {pairs} x {runs} x {', '.join(plan.approaches)}")
    if plan.reference != "baseline":
        OUTPUT.print(f"The report compares the others with {plan.reference}.")
    if plan.looks:
        OUTPUT.print(" ".join(["An approach stops once it is decided.", *_looks(plan)]))
    if plan.most_evaluations_bytes:
        disk = size(max(plan.most_evaluations_bytes, _LEAST_SHOWN))
        OUTPUT.print(f"The evaluations will take up to {disk} of disk. Set keep_evaluations to keep fewer.")


def _looks(plan: Plan) -> Iterator[str]:
    designs = dict.fromkeys(plan.looks.values())
    for looks in designs:
        own = list(dict.fromkeys(pair.partition("/")[0] for pair, each in plan.looks.items() if each == looks))
        scope = f" for {some(own, len(own))}" if len(designs) > 1 else ""
        yield f"The looks{scope} come after {some(looks, len(looks))} runs."


def _changes(plan: Plan, variant: str) -> str:
    """Each different one, if it is not the same for all pairs."""
    found = [f"{key} = {json.dumps(value)}" for pair in plan.pairs for key, value in pair.variants[variant].items()]
    return ", ".join(dict.fromkeys(found)) or "no setting"


def _row(pair: PlannedPair) -> list[object]:
    settings = pair.settings
    theta_p = settings["theta_p"] if "theta_p" in settings else f"{settings['theta_p_relative']} x best"
    search = f"{settings['population']} x {settings['generations']}"
    return [pair.application, pair.dataset, settings["timesteps"], search, settings["theta_t"], theta_p, pair.cells]


def print_cost(plan: Plan, cost: GridCost) -> None:
    rows = []
    for name, pair in cost.pairs.items():
        longest = max(seconds.high for seconds in pair.cell_seconds.values())
        rows.append([*name.split("/"), _hours(pair.core_hours), duration(longest), size(pair.memory_bytes)])
    OUTPUT.print()
    print_table(["application", "dataset", "core-hours", "longest cell", "memory a cell"], rows)
    OUTPUT.print()
    rows = [[name, _hours(each.core_hours), _hours(each.core_hours_alone)] for name, each in cost.approaches.items()]
    print_table(["approach", "core-hours", "without shared work"], rows)
    extraction = Range.exactly(cost.extraction_core_hours)
    of_which = f", of which {_hours(extraction)} to extract features" if extraction.high else ""
    OUTPUT.print(
        f"\ncore-hours   {_hours(cost.core_hours)}{of_which}"
        f"\n             (the cells report {_hours(cost.core_hours_alone)}: what each would cost alone)"
        f"\npeak memory  {size(cost.peak_memory_bytes)} a cell"
        f"\ndisk         {size(cost.disk_bytes)} of tables, of which {size(cost.evaluations_bytes)} for the evaluations"
        f"\n             {size(cost.cache_bytes)} of prepared data"
        f"\nwall time    {_span(*map(duration, cost.wall_seconds))} on {count(cost.tasks, 'task')} of "
        f"{count(cost.cores, 'core')}, not counting the queue"
        "\n\nTimed on this machine. A range runs from gates that seldom search to gates that often do."
    )
    for caveat in cost.caveats:
        OUTPUT.print(f"{caveat}.")
    if cost.stand_ins:
        OUTPUT.print(
            f"This is rough: noise of the same shape stood in for {some(cost.stand_ins, len(cost.stand_ins))}, which "
            "this machine does not have. `onmar prepare` fetches the data."
        )
    if plan.looks:
        OUTPUT.print("It is the cost if nothing stops early.")
    _print_cap(plan, cost)


def _print_cap(plan: Plan, cost: GridCost) -> None:
    if cost.runs_within_cap is None:
        return
    most = max(runs for pair in plan.pairs for runs in pair.runs.values())
    bought = "all" if cost.runs_within_cap[0] == most else f"{_span(*map(str, cost.runs_within_cap))} of the"
    OUTPUT.print(f"\nThe cap of {plan.core_hours:,g} core-hours pays for {bought} {count(most, 'run')}.")
    if cost.savings:
        print_table(["change", "saves about"], [[each.change, f"{each.share:.0%}"] for each in cost.savings], left=[0])


def _hours(hours: Range) -> str:
    return _span(*(f"{value:,.0f}" if hours.high >= 100 else f"{value:.3g}" for value in hours))


def _span(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"
