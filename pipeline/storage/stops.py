"""stops.json: how far each pair of a grid with `stop_when_decided` may run, as the last look found.

It follows from the scores, so it may be lost or deleted. Until the next look, only the first runs are then open.
The command line writes it, since the statistical tests lie in `analysis/`.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from ..common import atomic
from ..experiment.cell import Cell
from ..experiment.grid import Experiment
from .folder import Folder

FORMAT = 1


@dataclass(frozen=True)
class Stops:
    """Both are by pair. Without an entry, all of a pair's cells are open."""

    runs: dict[str, int] = field(default_factory=dict)  # How many first runs are open.
    stopped: dict[str, dict[str, int]] = field(default_factory=dict)  # The runs of each approach that stopped early.

    def is_stopped(self, cell: Cell) -> bool:
        return cell.run >= self.stopped.get(cell.pair, {}).get(cell.approach, cell.run + 1)

    def awaits_a_look(self, cell: Cell) -> bool:
        return cell.run >= self.runs.get(cell.pair, cell.run + 1) and not self.is_stopped(cell)

    def is_open(self, cell: Cell) -> bool:
        return not (self.is_stopped(cell) or self.awaits_a_look(cell))


def design_of(experiment: Experiment, pair: str) -> dict[str, Any]:
    """All that the decisions on a pair depend on, beside its scores."""
    return {
        "runs": experiment.looks_of(pair)[-1],
        "approaches": sorted(experiment.approaches),
        "reference": experiment.reference,
        "margin": experiment.margin,
    }


def read_stops(folder: Folder, experiment: Experiment) -> Stops:
    if not experiment.stop_when_decided:
        return Stops()
    stops = Stops({pair: experiment.looks_of(pair)[0] for pair in experiment.setups})
    try:
        record = json.loads(folder.stops.read_text())
        pairs = record["pairs"] if record["format"] == FORMAT else {}
        for pair in experiment.setups.keys() & pairs.keys():
            if pairs[pair]["design"] == design_of(experiment, pair):
                stops.runs[pair] = int(pairs[pair]["runs"])
                stops.stopped[pair] = dict(pairs[pair]["stopped"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        pass
    return stops


def write_stops(folder: Folder, experiment: Experiment, stops: Stops) -> None:
    pairs = {
        pair: {"design": design_of(experiment, pair), "runs": runs, "stopped": stops.stopped.get(pair, {})}
        for pair, runs in stops.runs.items()
    }
    atomic.write_text(folder.stops, json.dumps({"format": FORMAT, "pairs": pairs}, indent=2) + "\n")
