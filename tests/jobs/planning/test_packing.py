from dataclasses import dataclass

import pytest

from onmar.jobs.planning.packing import Packer
from onmar.jobs.schedulers.sites import Site
from onmar.jobs.work.base import Stem, Work
from onmar.pipeline.common.errors import InputError


@dataclass(frozen=True, order=True)
class Piece(Work):
    """All that packing asks of work."""

    name: str = ""
    group: str = ""
    kind: str = ""
    stem: Stem | None = None
    noun = "piece"


def test_tasks_come_out_equally_long_and_respect_memory():
    work = [Piece(f"{group}{run}", group, group) for group in "xy" for run in range(40)]
    packer = Packer(Site(cores=4, memory="10G", max_tasks=5), {"x": 9000, "y": 600}, {"x": 2**29, "y": 2**32})
    tasks = packer.pack(work, packer.task_count(work))
    loads = [sum(map(packer.load, task)) for task in tasks]
    assert len(tasks) == 5 and max(loads) < 1.02 * min(loads)
    assert sorted(piece for task in tasks for piece in task) == sorted(work)
    assert (packer.at_once(work[0]), packer.at_once(work[-1])) == (4, 2)
    with pytest.raises(InputError, match="raise the site's `memory`"):
        Packer(Site(memory="1G"), packer.seconds, packer.memory).check_memory(work)


def test_work_with_a_common_stem_stays_in_one_task():
    work = [Piece(f"{stem}{each}", "x", "x", Stem(stem, True)) for each in range(3) for stem in "abcd"]
    tasks = Packer(Site(cores=1), {"x": 1}, {"x": 1}).pack(work, 12)
    assert sorted("".join(piece.name[0] for piece in task) for task in tasks) == ["aaa", "bbb", "ccc", "ddd"]
