"""Packing work into tasks of about equal length."""

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import size
from ..schedulers.sites import Site
from ..work.base import Work, memory_needed


@dataclass(frozen=True)
class Packer:
    site: Site
    seconds: dict[str, float]  # By Work.kind.
    memory: dict[str, int]  # By Work.group.
    guessed: frozenset[str] = frozenset()  # The kinds and groups whose figures are no more than a guess.

    def check_memory(self, work: Sequence[Work]) -> None:
        limit = self.site.memory_bytes
        for group, example in {each.group: each for each in work}.items():
            if limit and self.memory[group] > limit:
                raise InputError(
                    f"one {example.noun} of {group} needs about {size(self.memory[group])}, and a task at this site "
                    f"has {size(limit)}; raise the site's `memory`"
                )

    def at_once(self, work: Work) -> int:
        """How many like it a task can run side by side."""
        limit = self.site.memory_bytes
        if limit is None:
            return self.site.cores
        return max(1, min(self.site.cores, limit // max(1, memory_needed(self.memory.get(work.group, 0)))))

    def load(self, work: Work) -> float:
        """The seconds by which it lengthens a task."""
        return self.seconds[work.kind] / self.at_once(work)

    def task_count(self, work: Sequence[Work]) -> int:
        """As many as the site allows, but none with idle cores and none too short to be worth its wait."""
        filled = math.ceil(sum(1 / self.at_once(family[0]) for family in _families(work)) - 1e-6)
        long_enough = int(sum(map(self.load, work)) / max(60 * self.site.min_task_minutes, 1e-9))
        return max(1, min(self.site.max_tasks, filled, long_enough))

    def pack(self, work: Sequence[Work], count: int) -> list[list[Work]]:
        """Round by round, and within one the longest first. Each goes to the shortest task."""
        loaded = [(sum(map(self.load, family)), family) for family in _families(work)]
        tasks: list[list[Work]] = [[] for _ in range(min(count, len(loaded)))]
        lengths = [(0.0, 0, index) for index in range(len(tasks))]
        for load, family in sorted(loaded, key=lambda each: (each[1][0].round or 0, -each[0])):
            length, held, index = lengths[0]
            tasks[index] += family
            heapq.heapreplace(lengths, (length + load, held + 1, index))
        return tasks

    def wall_seconds(self, task: Sequence[Work]) -> float:
        """A little too long for a task with cores to spare, since its cells then help each other."""
        lanes = [0.0] * min(map(self.at_once, task))
        for family in _families(task):
            heapq.heapreplace(lanes, lanes[0] + sum(self.seconds[each.kind] for each in family))
        return max(lanes)


def _families(work: Sequence[Work]) -> list[list[Work]]:
    found = defaultdict(list)
    for each in work:
        found[each.family].append(each)
    return list(found.values())
