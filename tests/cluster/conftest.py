import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import slurm_cluster
from plugins import leisurely
from support import (
    ONMAR,
    assert_same_scores,
    checkpoints,
    finished,
    run_in_process,
    wait_for,
    write_toml,
)


@pytest.fixture(scope="session", params=["plain", pytest.param("accounting", marks=pytest.mark.slow)])
def slurm(request):
    accounting = request.param == "accounting"
    if lacking := slurm_cluster.what_is_lacking(accounting):
        (pytest.fail if os.environ.get("ONMAR_REQUIRE_SLURM") else pytest.skip)(lacking)
    with slurm_cluster.cluster(accounting) as running:
        yield running


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    file = leisurely(folder, share_work=False)
    run_in_process(file, folder / "out", "--workers", 6)
    return file, folder / "out"


@dataclass
class Trial:
    """One experiment on the cluster, held against the same experiment run in peace."""

    slurm: slurm_cluster.Cluster
    file: Path
    reference: Path
    out: Path
    seen: dict = field(default_factory=dict)

    def command(self, *flags, **site):
        keys = {"cores": 2, "memory": "4G", "time": "20m", "max_tasks": 1, "min_task_minutes": 0} | site
        return [
            *ONMAR,
            "submit",
            self.file,
            "--out",
            self.out,
            "--site",
            write_toml(self.out.parent / "site.toml", **keys),
            *flags,
        ]

    def submit(self, *flags, **site):
        return self.slurm.call(*self.command(*flags, **site))

    def onmar(self, command, *flags, **options):
        return self.slurm.call(*ONMAR, command, self.out, *flags, **options)

    def status(self, status=0):
        return json.loads(self.onmar("status", "--json", status=status))

    def under_way(self):
        """Waits until a cell is newly saved in mid-run."""

        def saves():
            return {(path, entry.inode()) for path in checkpoints(self.out) for entry in os.scandir(path.parent)}

        before = saves()
        wait_for(lambda: saves() - before)
        self.seen |= finished(self.out)

    def check(self, *, resume=False):
        self.slurm.drain()
        if resume:
            self.seen |= finished(self.out)
            assert len(self.seen) < 6
            self.onmar("resume")
            self.slurm.drain()
        assert_same_scores(self.out, self.reference)
        assert self.seen.items() <= finished(self.out).items()


@pytest.fixture
def trial(slurm, undisturbed, tmp_path):
    yield Trial(slurm, *undisturbed, tmp_path / 'it\'s "odd" $HOME')
    slurm.clear()
