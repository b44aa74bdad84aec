"""What a cap on core-hours buys, and the changes to an experiment that would buy most more."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ...pipeline.config.settings import RaceSettings
from ...pipeline.engine.race import EARLY_SHARE, PROMOTED_SHARE
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Experiment
from ..work.base import Estimate

_SHOWN = 5
_RACED_SHARE = EARLY_SHARE + PROMOTED_SHARE * (1 - EARLY_SHARE)  # Of a search's batches.


@dataclass(frozen=True)
class Saving:
    change: str
    share: float  # Of the cells' core-hours, by the high end of the estimate.


def runs_bought(experiment: Experiment, seconds: Mapping[Cell, float], core_hours: float) -> int:
    """The first runs of the whole grid that so many hours pay for. `seconds` is by `Experiment.first_runs`."""
    runs = {cell: experiment.runs_of(cell) for cell in seconds}
    left = 3600 * core_hours
    for run in range(max(runs.values())):
        left -= sum(theirs for cell, theirs in seconds.items() if run < runs[cell])
        if left < 0:
            return run
    return max(runs.values())


def savings(experiment: Experiment, estimates: Mapping[Cell, Estimate]) -> list[Saving]:
    """The largest first. Each is for that change alone."""
    costs = {cell: each.seconds.high * experiment.runs_of(cell) for cell, each in estimates.items()}
    searches = {cell: cost * estimates[cell].searching_share for cell, cost in costs.items()}
    total = sum(costs.values())
    found = [Saving(change, saved / total) for change, saved in _changes(experiment, costs, searches) if saved > 0]
    return sorted(found, key=lambda each: -each.share)[:_SHOWN]


def _changes(
    experiment: Experiment, costs: Mapping[Cell, float], searches: Mapping[Cell, float]
) -> Iterator[tuple[str, float]]:
    def could_race(cell: Cell) -> bool:
        settings = experiment.setup_of(cell).settings
        return isinstance(settings, RaceSettings) and not settings.races_trials

    for application, settings in {each.application: each.settings for each in experiment.setups.values()}.items():
        table = f"in [applications.{application}]"
        own = [cell for cell in costs if cell.application == application]
        yield f'trials = "raced" {table}', (1 - _RACED_SHARE) * sum(searches[cell] for cell in own if could_race(cell))
        key = "generations" if settings.generations > 1 else "population"
        for name, scaled in ((key, searches), ("timesteps", costs)):
            value = getattr(settings, name)
            half = max(math.ceil(value / 2), 2 if name == "population" else 1)
            yield f"{name} = {half} {table}", (1 - half / value) * sum(scaled[cell] for cell in own)
    if len(experiment.setups) > 1:
        yield _dearest(costs, lambda cell: f"leaving {cell.dataset} out of [applications.{cell.application}]")
    offline = [cell for cell in costs if len(experiment.approach(cell.approach).phases) > 1]
    if len(offline) < len(costs):
        yield "leaving OffMAR out of approaches", sum(costs[cell] for cell in offline)


def _dearest(costs: Mapping[Cell, float], name_of: Callable[[Cell], str]) -> tuple[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for cell, cost in costs.items():
        totals[name_of(cell)] += cost
    return max(totals.items(), key=lambda each: each[1])
