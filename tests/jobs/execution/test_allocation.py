"""Run by run, and within a cap."""

import json
import os
import time
from collections import Counter

import pytest

from onmar.jobs.schedulers.base import Allocation, TaskState
from onmar.jobs.schedulers.sites import Site
from onmar.jobs.schedulers.slurm import Slurm
from onmar.jobs.state import spending

from plugins import contest
from support import assert_same_scores, finished


@pytest.fixture(autouse=True)
def no_trial_import(monkeypatch):
    monkeypatch.setattr("onmar.jobs.planning.preparation._try_importing_plugins", lambda experiment: None)


def runs_done(out):
    return Counter(path.parent.name for path in finished(out))


def test_a_task_takes_the_earliest_runs_of_all_tasks_until_the_cap_and_a_higher_cap_goes_on(
    onmar, run, submit, scheduler, status, tmp_path, monkeypatch
):
    """Each finished cell counts as an hour."""
    file, out = contest(tmp_path, ["best", "poor"], runs=3, core_hours=2.5), tmp_path / "out"
    with monkeypatch.context() as patch:
        patch.setattr(spending, "core_hours_spent", lambda ledger: len(finished(out)))
        submit(file, out, max_tasks=2)
        code, log, _ = onmar("task", out, 1, 1)
        assert code == 0 and "the cap on core-hours is spent" in log
        assert sorted(runs_done(out).values()) == [1, 2] and not list(out.glob("results/*/*/*/run-002*"))
        assert onmar("task", out, 1, 0)[0] == 0 and len(finished(out)) == 3
        assert status(out)["missing"] == 3  # Though its tasks are still in the queue, they take no more.
        scheduler.end(scheduler.jobs[0], "COMPLETED")
        found = status(out)
        assert found["missing"] == 3 and not found["ended_early"] and "raise core_hours" in found["cap_reached"]
        assert "nothing to submit" in onmar("resume", out)[1] and len(scheduler.jobs) == 1
        assert "its cap is 2.5" in run(file, out) and len(finished(out)) == 3
        file.write_text(file.read_text().replace("core_hours = 2.5", "core_hours = 9"))
        assert "3 cells" in onmar("resume", out)[1]
        assert onmar("task", out, 2, 0)[0] == 0
    assert not status(out)["cap_reached"]
    run(file, tmp_path / "undisturbed")
    assert_same_scores(out, tmp_path / "undisturbed")


def test_spending_is_cores_times_wall_time_over_every_attempt(onmar, submit, scheduler, status, tmp_path, monkeypatch):
    out = tmp_path / "out"
    submit(contest(tmp_path, ["best"], runs=1), out, cores=2)
    assert status(out)["core_hours_spent"] == 0 and status(out)["core_hours_expected"] == pytest.approx(1)
    monkeypatch.setattr(scheduler, "allocation", lambda site: Allocation(24, time.time() - 1800))
    assert [onmar("task", out, 1, 0)[0] for _ in range(2)] == [0, 0]  # The second finds nothing to do, and is charged.
    assert status(out)["core_hours_spent"] == pytest.approx(24, abs=0.5)
    assert "Core-hours: 24" in onmar("status", out)[1]
    notes = out / "jobs/0001/task-0.json"
    notes.write_text(json.dumps({"finished": {"counter/digits/best": [2, 7200]}}))  # As an earlier version wrote them.
    assert status(out)["core_hours_spent"] == 2


def test_slurm_charges_for_the_cores_that_it_gave_since_the_job_started(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "64")
    monkeypatch.setenv("SLURM_JOB_START_TIME", "1700000000")
    assert Slurm().allocation(Site(cores=4)) == (64, 1_700_000_000)


def test_a_task_near_its_limit_leaves_its_cells_to_one_in_the_queue(
    onmar, submit, scheduler, status, tmp_path, monkeypatch
):
    """Each cell is estimated at an hour."""
    out, scheduler.can_requeue = tmp_path / "out", False
    submit(contest(tmp_path, ["best"], runs=4), out, max_tasks=2, time="2h")
    monkeypatch.setattr(scheduler, "allocation", lambda site: Allocation(1, time.time() - 4000))
    code, log, _ = onmar("task", out, 1, 0)
    assert code == 0 and "left to the tasks in the queue" in log and len(finished(out)) == 1
    scheduler.end(scheduler.jobs[0], "COMPLETED", [0])
    assert (status(out)["queued"], status(out)["missing"]) == (3, 0)
    assert onmar("task", out, 1, 1)[0] == 0 and len(finished(out)) == 4


def test_a_cell_belongs_to_the_task_that_took_it(onmar, submit, scheduler, status, tmp_path):
    stop = f"if once('stopped'): os.kill({os.getpid()}, signal.SIGTERM); time.sleep(5)"
    out = tmp_path / "out"
    submit(contest(tmp_path, ["best"], stop, runs=2), out, max_tasks=2)
    assert onmar("task", out, 1, 1)[0] == 1  # It began run 0, which was on the list of task 0.
    scheduler.tasks[scheduler.jobs[0].name, 1] = TaskState("ended", "CANCELLED")
    assert (status(out)["missing"], status(out)["queued"]) == (1, 1)
    assert onmar("task", out, 1, 0)[0] == 0 and [path.stem for path in finished(out)] == ["run-001"]
