"""Dealing cells into tasks of about equal length."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import size
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.sharing import stem_of
from ..execution.pool import memory_needed
from ..schedulers.sites import Site
from ..state.ledger import kind_of


@dataclass(frozen=True)
class Packer:
    site: Site
    seconds: dict[str, float]  # A cell's, by `kind_of`.
    memory: dict[str, int]  # A cell's, by Cell.pair.
    share_work: bool = False

    def check_memory(self, cells: Sequence[Cell]) -> None:
        for pair in {cell.pair for cell in cells}:
            if self.memory[pair] > self.site.memory_bytes:
                raise InputError(
                    f"one cell of {pair} needs about {size(self.memory[pair])}, and a task at this site has "
                    f"{size(self.site.memory_bytes)}; raise the site's `memory`"
                )

    def at_once(self, cell: Cell) -> int:
        """How many such cells a task can run side by side."""
        return max(1, min(self.site.cores, self.site.memory_bytes // max(1, memory_needed(self.memory[cell.pair]))))

    def load(self, cell: Cell) -> float:
        """The seconds by which a cell lengthens a task."""
        return self.seconds[kind_of(cell)] / self.at_once(cell)

    def families(self, cells: Sequence[Cell]) -> list[list[Cell]]:
        """Cells that share a stem go into one task, where they wait for each other and do not compute it twice."""
        found = defaultdict(list)
        for cell in cells:
            found[(self.share_work and stem_of(cell)) or cell].append(cell)
        return list(found.values())

    def task_count(self, cells: Sequence[Cell]) -> int:
        """As many as the site allows, but none with idle cores and none too short to be worth its wait."""
        filled = math.ceil(sum(1 / self.at_once(family[0]) for family in self.families(cells)) - 1e-6)
        long_enough = int(sum(map(self.load, cells)) / max(60 * self.site.min_task_minutes, 1e-9))
        return max(1, min(self.site.max_tasks, filled, long_enough))

    def pack(self, cells: Sequence[Cell], count: int) -> list[list[Cell]]:
        """Longest first, each to the shortest task. Tasks keep that order, so that they end on short cells."""
        loaded = [(sum(map(self.load, family)), family) for family in self.families(cells)]
        tasks: list[list[Cell]] = [[] for _ in range(min(count, len(loaded)))]
        lengths = [(0.0, 0, index) for index in range(len(tasks))]
        for load, family in sorted(loaded, key=lambda each: -each[0]):
            length, held, index = lengths[0]
            tasks[index] += family
            heapq.heapreplace(lengths, (length + load, held + 1, index))
        return tasks

    def wall_seconds(self, task: Sequence[Cell]) -> float:
        """A little too long for a task with cores to spare, since its cells then help each other."""
        lanes = [0.0] * min(map(self.at_once, task))
        for family in self.families(task):
            heapq.heapreplace(lanes, lanes[0] + sum(self.seconds[kind_of(cell)] for cell in family))
        return max(lanes)
