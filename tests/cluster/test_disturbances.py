"""Each ends, by itself or after one resume, as an undisturbed run does, and with no finished cell written again."""

from contextlib import suppress

import psutil
import pytest

from plugins import counter, leisurely
from support import ONMAR, ROOT, UNREPORTED, assert_same_scores, call, wait_for, workers_below, write_toml


@pytest.mark.lengthy
@pytest.mark.parametrize("times", [1, pytest.param(5, marks=pytest.mark.slow)])
def test_the_time_limit_signal_requeues_a_task(trial, times):
    trial.submit(cores=1)
    (job,) = trial.slurm.queue()
    for count in range(1, times + 1):
        trial.under_way()
        trial.slurm.call("scancel", "--signal=USR2", job)
        wait_for(lambda: trial.slurm.queue("%T") == ["PENDING"], pause=0.1)
        assert f"Restarts={count}" in trial.slurm.call("scontrol", "show", "job", job)
    trial.check()


@pytest.mark.slow
def test_a_real_time_limit_requeues_a_task(trial, tmp_path):
    longer = leisurely(tmp_path, share_work=False)
    longer.write_text(longer.read_text().replace("runs = 2", "runs = 11"))
    trial.file, trial.reference = longer, tmp_path / "reference"
    trial.submit(cores=1, time="1m")
    call(*UNREPORTED, "run", longer, "--out", trial.reference, "--workers", 6)
    trial.slurm.drain(600)  # SLURM may signal up to a minute early, so each attempt is short.
    trial.check()
    assert "requeueing" in next(trial.out.glob("jobs/*/*log.out")).read_text()


@pytest.mark.slow
def test_cancelling_a_running_and_a_pending_task(trial):
    trial.submit(max_tasks=3)  # Two nodes, so the third waits.
    trial.under_way()
    running, pending = (trial.slurm.queue("%i", f"--states={state}")[0] for state in ("RUNNING", "PENDING"))
    trial.slurm.call("scancel", pending, running)
    trial.slurm.drain()
    assert {task["reason"] for task in trial.status()["ended_early"]} == {"CANCELLED"}
    trial.check(resume=True)


@pytest.mark.slow
def test_preemption(trial):
    trial.submit()
    trial.under_way()
    trial.slurm.call("srun", "--partition=owners", "--nodes=2", "--exclusive", "true")
    assert trial.slurm.queue("%T", "--partition=work") == ["PENDING"]
    trial.check()


@pytest.mark.slow
def test_killing_a_task(trial):
    trial.submit()
    trial.under_way()
    (task,) = trial.slurm.task_processes(trial.out)
    task.kill()
    trial.check(resume=True)


@pytest.mark.slow
def test_killing_one_worker(trial):
    trial.submit()
    trial.under_way()
    (task,) = trial.slurm.task_processes(trial.out)
    workers_below(task.pid)[0].kill()
    trial.slurm.drain()
    status = trial.status(status=1)
    assert (status["done"], status["failed"]) == (5, 1)
    trial.check(resume=True)


@pytest.mark.slow
def test_a_node_going_down(trial):
    trial.submit()
    trial.under_way()
    (node,), (task,) = trial.slurm.queue("%N"), trial.slurm.task_processes(trial.out)
    processes = [task, *task.children(recursive=True)]
    for process in processes:
        process.suspend()  # A dead node saves nothing.
    trial.slurm.call("scontrol", "update", f"nodename={node}", "state=down", "reason=test")
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    try:
        trial.check()
    finally:
        trial.slurm.call("scontrol", "update", f"nodename={node}", "state=resume")


@pytest.mark.slow
def test_a_first_day_with_memory_by_core_and_a_time_limit_in_a_native_call(slurm, tmp_path):
    """Run 0 holds the interpreter past the real time limit, once. Run 1 fails once, and needs `make resume`."""
    stuck = "if timestep == 3 and once('stuck'): signal.pthread_sigmask(0, range(1, 32)); ctypes.PyDLL(None).sleep(999)"
    fails = "assert not (timestep == 1 and (HERE / 'stuck').exists() and once('failed'))"
    jobs_only = f"if 'SLURM_JOB_ID' in os.environ:\n            {stuck}\n            {fails}"
    file = counter(tmp_path, jobs_only, runs=2, top={"checkpoint_minutes": 1e-6})
    site = write_toml(tmp_path / "site.toml", cores=1, time="1m", max_tasks=1, options={"mem-per-cpu": "2G"})
    out = tmp_path / "out"

    def make(target, **options):
        variables = f"EXPERIMENT={file}", f"OUT={out}", f"SITE={site}", "FLAGS=", f"PYTHON={ONMAR[0]}"
        return slurm.call("make", "-s", "-C", ROOT, target, *variables, **options)

    make("submit")
    (job,) = slurm.queue()
    assert "MinMemoryCPU=2G" in slurm.call("scontrol", "show", "job", job)
    slurm.drain()
    log = next(out.glob("jobs/*/*log.out")).read_text()
    assert "was killed" in log and "requeueing" in log
    assert "1 cell failed: AssertionError" in make("status", status=2)
    make("resume")
    slurm.drain()
    assert make("report").endswith("index.html")
    call(*UNREPORTED, "run", file, "--out", tmp_path / "reference")
    assert_same_scores(out, tmp_path / "reference")
