"""What real sites do to a submission."""

import json

import pytest

from plugins import counter
from support import ONMAR, finished, wait_for, write_toml

pytestmark = pytest.mark.slow


@pytest.fixture
def submit(slurm, tmp_path):
    def call(*flags, before=(), status=0, **site):
        file = write_toml(tmp_path / "site.toml", **{"cores": 1, "memory": "none"} | site)
        command = *ONMAR, "submit", counter(tmp_path), "--out", tmp_path / "out", "--site", file, *flags
        return slurm.call(*before, *command, status=status)

    yield call
    slurm.clear()


def test_a_job_prepares_the_data_and_then_submits_the_cells_and_the_report(slurm, submit, tmp_path):
    said = submit("--prepare", "job", "--report", before=("env", f"ONMAR_CACHE={tmp_path}/cache"), max_tasks=1)
    assert "the preparation" in said
    slurm.drain()
    assert list(tmp_path.glob("cache/**/inputs.bin")) and (tmp_path / "out/report/index.html").exists()


def test_a_failing_setup_line_is_the_cause_that_status_gives(slurm, submit, tmp_path):
    submit(setup=["set -e", "module load nothing"])
    slurm.drain()
    (failure,) = json.loads(slurm.call(*ONMAR, "status", tmp_path / "out", "--json", status=1))["failures"]
    assert "module: command not found" in failure["cause"]


def test_a_job_that_is_submitted_during_a_drain_waits_and_an_impossible_one_is_refused(slurm, submit, tmp_path):
    slurm.call("scontrol", "update", "nodename=a,b", "state=drain", "reason=test")
    try:
        submit(cores=64, status=2)
        submit(before=("env", "SLURM_CLUSTERS=test"))
        assert slurm.queue("%T") == ["PENDING"]
    finally:
        slurm.call("scontrol", "update", "nodename=a,b", "state=resume")
    slurm.drain()
    assert len(finished(tmp_path / "out")) == 1


def test_a_folder_that_is_moved_while_its_job_is_queued_finishes_in_its_new_place(slurm, submit, tmp_path):
    submit(options={"hold": True})
    (stranded,) = slurm.queue()
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    slurm.call(*ONMAR, "resume", moved, "--site", write_toml(tmp_path / "free.toml", cores=1))
    wait_for(lambda: stranded not in slurm.queue())
    slurm.drain()
    assert len(finished(moved)) == 1 and not (tmp_path / "out").exists()
