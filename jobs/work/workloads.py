"""All the work that a folder holds: an experiment's grid, or the members of a table's model."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import EXTRACTION
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ...pipeline.storage.stops import read_stops
from ...pipeline.table_model.record import read_model
from .base import Work
from .cell import CellWork
from .commands import LookWork, PreparationWork, ReportWork
from .member import MemberWork
from .pair import Pair, pairs_of
from .shard import Features, ShardWork, features_of, frames_label

_COMMANDS: dict[str, Callable[[Folder], Work]] = {each.noun: each for each in (PreparationWork, LookWork, ReportWork)}


class Workload(Protocol):
    @property
    def folder(self) -> Folder: ...

    @property
    def core_hours(self) -> float | None:
        """The most that the folder may spend."""

    def work(self) -> list[Work]:
        """What `status` counts. There is always some."""

    def named(self, name: str) -> Work | None:
        """What a claim means by that name, which may have left the experiment since."""

    def preparation(self) -> Work | None:
        """What has to end before any other work can be planned."""

    def needed_first(self, work: Iterable[Work]) -> list[Work]:
        """The unfinished work that this work has to wait for."""

    def look(self) -> Work | None:
        """What has to follow the work, to decide whether there is more."""

    def report(self) -> Work | None: ...


@dataclass(frozen=True)
class Grid:
    folder: Folder
    manifest: Manifest
    skipped: frozenset[str] = frozenset()  # Pairs that are not to run just now, for lack of their data.

    @cached_property
    def _pairs(self) -> dict[str, Pair]:
        return pairs_of(self.folder, self.manifest)

    def _work_of(self, cell: Cell) -> Work:
        return CellWork(cell, self._pairs[self.manifest.setup_name(cell)])

    @property
    def core_hours(self) -> float | None:
        return self.manifest.experiment.core_hours

    def work(self) -> list[Work]:
        return self.cells(read_stops(self.folder, self.manifest.experiment).is_open)

    def cells(self, is_wanted: Callable[[Cell], bool] = lambda _: True) -> list[Work]:
        """Of the whole grid, whether their runs are open yet or not."""
        cells = self.manifest.experiment.cells()
        return [self._work_of(cell) for cell in cells if cell.pair not in self.skipped and is_wanted(cell)]

    def named(self, name: str) -> Work | None:
        if name in _COMMANDS:
            return _COMMANDS[name](self.folder)
        cell = Cell.parse(name)
        if cell.approach.partition("@")[0] == EXTRACTION:
            return self._shard(cell)
        can_run = self.manifest.defines(cell) and self.manifest.setup_name(cell) in self.manifest.prepared
        return self._work_of(cell) if can_run else None

    def _shard(self, name: Cell) -> Work | None:
        if name.pair not in self._features:
            return None
        label = name.approach.split("@")[1] if "@" in name.approach else frames_label(self.manifest.setups[name.pair])
        features = self._features[name.pair].get(label)
        return ShardWork(features, f"{name.pair}/{name.approach}", name.run) if features else None

    @cached_property
    def _features(self) -> dict[str, dict[str, Features]]:
        """By pair, and by the label of their frames. A pair that has left the experiment may have some queued."""
        experiment = self.manifest.experiment
        in_use = experiment.setups_in_use()
        wanted = defaultdict(list)
        for name, setup in self.manifest.setups.items():
            if self._pairs[name].extracts and (name in in_use or setup.pair not in experiment.setups):
                wanted[setup.pair].append(self._pairs[name])
        return {pair: features_of(dict.fromkeys(theirs)) for pair, theirs in wanted.items()}

    def cells_among(self, names: Iterable[str]) -> list[Work]:
        cells = [Cell.parse(name) for name in names if name not in _COMMANDS]
        return [self._work_of(cell) for cell in cells if self.manifest.defines(cell)]

    def preparation(self) -> Work | None:
        return PreparationWork(self.folder) if self.manifest.unprepared else None

    def needed_first(self, work: Iterable[Work]) -> list[Work]:
        pairs = [self._pairs[group] for group in dict.fromkeys(each.group for each in work)]
        lacking = [pair.setup for pair in pairs if pair.extraction and pair.extraction.due()]
        needed = dict.fromkeys(self._features[setup.pair][frames_label(setup)] for setup in lacking)
        return [shard for features in needed for shard in features.due()]

    def look(self) -> Work | None:
        work = LookWork(self.folder)
        return work if self.manifest.experiment.stop_when_decided and work.is_due(self.manifest) else None

    def report(self) -> Work | None:
        return ReportWork(self.folder)


@dataclass(frozen=True)
class Members:
    folder: Folder
    shards: int
    core_hours: None = None

    def work(self) -> list[Work]:
        return [MemberWork(self.folder, shard) for shard in range(self.shards)]

    def named(self, name: str) -> Work | None:
        return MemberWork(self.folder, Cell.parse(name).run)

    def preparation(self) -> Work | None:
        return None

    def needed_first(self, work: Iterable[Work]) -> list[Work]:
        return []

    def look(self) -> Work | None:
        return None

    def report(self) -> Work | None:
        return None


def open_workload(folder: Folder) -> Workload:
    if folder.holds_a_model():
        return Members(folder, read_model(folder.root).shards)
    return Grid(folder, read_manifest(folder))
