"""Estimated costs of cells, and how to get them."""

from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

from ...pipeline.experiment.grid import MEMBER
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ...pipeline.table_model.record import read_model
from ..execution.processes import available_cores, worker_context

_PILOTS_AT_ONCE = 4  # A login node is shared.
_WORKER_BYTES = 300 * 2**20


class Range(NamedTuple):
    """From a gate that always reuses to one that never does."""

    low: float
    high: float

    @classmethod
    def total(cls, ranges: Iterable["Range"]) -> "Range":
        return cls(*map(sum, zip(*ranges, strict=True)))


@dataclass(frozen=True)
class Cost:
    """Of one cell of one application and dataset."""

    seconds: dict[str, Range]  # By approach, less what it takes up from another cell.
    alone: dict[str, Range]
    memory: int
    disk: int
    shard_seconds: float  # Of one shard of feature extraction, if any is due.
    features_disk: int


def _measure(manifest: Manifest, pair: str, seconds: float) -> Cost:
    from ..work.calibration import measure  # Only the child needs the scientific libraries.

    return measure(manifest.setups[pair], manifest.prepared[pair], manifest.experiment, seconds)


def measure_costs(manifest: Manifest, pairs: Iterable[str], seconds: float) -> dict[str, Cost]:
    """Runs a pilot of about `seconds` for each pair."""
    pairs = list(pairs)
    context = worker_context(manifest.experiment.setups.values())
    with ProcessPoolExecutor(min(available_cores(), _PILOTS_AT_ONCE), context, max_tasks_per_child=1) as pool:
        pilots = {pair: pool.submit(_measure, manifest, pair, seconds) for pair in pairs}
        return {pair: pilot.result() for pair, pilot in pilots.items()}


def member_cost(folder: Folder) -> Cost:
    """A member holds its shard in several forms at once: as read, as encoded, and as each level resamples it."""
    model = read_model(folder.root)
    seconds = {MEMBER: Range(model.member_seconds, model.member_seconds)}
    return Cost(seconds, seconds, _WORKER_BYTES + 10 * model.member_bytes, 0, 0.0, 0)
