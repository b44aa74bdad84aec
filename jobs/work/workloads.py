"""All the work that a folder holds: an experiment's grid, or the members of a table's model."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from ...pipeline.approaches import with_plugins
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import EXTRACTION
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ...pipeline.table_model.record import read_model
from .base import Work
from .cell import CellWork
from .commands import PreparationWork, ReportWork
from .member import MemberWork
from .pair import Pair
from .shard import ShardWork, due_shards

_COMMANDS: dict[str, Callable[[Folder], Work]] = {PreparationWork.noun: PreparationWork, ReportWork.noun: ReportWork}


class Workload(Protocol):
    @property
    def folder(self) -> Folder: ...

    def work(self) -> list[Work]:
        """What `status` counts. There is always some."""

    def named(self, name: str) -> Work | None:
        """What a claim means by that name, which may have left the experiment since."""

    def preparation(self) -> Work | None:
        """What has to end before any other work can be planned."""

    def needed_first(self, work: Iterable[Work]) -> list[Work]:
        """The unfinished work that this work has to wait for."""

    def report(self) -> Work | None: ...


@dataclass(frozen=True)
class Grid:
    folder: Folder
    manifest: Manifest
    skipped: frozenset[str] = frozenset()  # Pairs that are not to run just now, for lack of their data.

    @cached_property
    def _pairs(self) -> dict[str, Pair]:
        return {name: Pair(self.folder, self.manifest, name) for name in self.manifest.setups}

    def work(self) -> list[Work]:
        cells = self.manifest.experiment.cells()
        return [CellWork(cell, self._pairs[cell.pair]) for cell in cells if cell.pair not in self.skipped]

    def named(self, name: str) -> Work | None:
        if name in _COMMANDS:
            return _COMMANDS[name](self.folder)
        cell = Cell.parse(name)
        if cell.pair not in self.manifest.prepared:
            return None
        if cell.approach == EXTRACTION:
            return ShardWork(self._pairs[cell.pair], cell.pair, cell.run)
        return CellWork(cell, self._pairs[cell.pair]) if cell.approach in self._approaches else None

    def cells_among(self, names: Iterable[str]) -> list[Work]:
        cells = [Cell.parse(name) for name in names if name not in _COMMANDS]
        known = [cell for cell in cells if cell.pair in self._pairs and cell.approach in self._approaches]
        return [CellWork(cell, self._pairs[cell.pair]) for cell in known]

    @cached_property
    def _approaches(self) -> set[str]:
        return set(with_plugins(self.manifest.experiment.plugins))

    def preparation(self) -> Work | None:
        return PreparationWork(self.folder) if self.manifest.unprepared else None

    def needed_first(self, work: Iterable[Work]) -> list[Work]:
        groups = dict.fromkeys(each.group for each in work)
        return [shard for name in groups for shard in due_shards(self._pairs[name])]

    def report(self) -> Work | None:
        return ReportWork(self.folder)


@dataclass(frozen=True)
class Members:
    folder: Folder
    shards: int

    def work(self) -> list[Work]:
        return [MemberWork(self.folder, shard) for shard in range(self.shards)]

    def named(self, name: str) -> Work | None:
        return MemberWork(self.folder, Cell.parse(name).run)

    def preparation(self) -> Work | None:
        return None

    def needed_first(self, work: Iterable[Work]) -> list[Work]:
        return []

    def report(self) -> Work | None:
        return None


def open_workload(folder: Folder) -> Workload:
    if folder.holds_a_model():
        return Members(folder, read_model(folder.root).shards)
    return Grid(folder, read_manifest(folder))
