import json
import os
import shutil
import subprocess

import pandas as pd
import pytest

from plugins import counter
from support import UNREPORTED, assert_same_scores, call, checkpoints, experiment, finished


def test_two_workers_score_as_one_and_a_second_run_does_only_what_is_missing(onmar, run, grid, tmp_path):
    file, reference = grid
    out = tmp_path / 'it\'s 100% "odd" $HOME'
    assert onmar("run", file, "--out", out, "--workers", 2)[1].strip() == str(out / "report" / "index.html")
    assert_same_scores(out, reference)
    assert not checkpoints(out) and not list(out.glob("shared/**/*.npz"))
    results = pd.read_parquet(out / "results").set_index("approach")
    assert results.shared_cpu_seconds.gt(0).groupby("approach").sum().to_dict() == {
        "baseline": 2,
        "offmar-knn": 0,
        "onmar-xgb": 0,
    }
    assert (results.shared_cpu_seconds < results.cpu_seconds).all()
    next(iter(finished(out))).unlink()
    before = finished(out)
    assert "1 cell to run, 5 done already" in run(file, out)
    assert before.items() < finished(out).items()


def test_the_tables_keep_the_contract(grid):
    cell = ["application", "dataset", "approach", "run"]
    results, traces, knowledge = (
        pd.read_parquet(grid[1] / name) for name in ("results", "traces", "knowledge/clustering/digits")
    )
    assert list(results)[:12] == [
        *cell, "test_accuracy", "validation_accuracy", "test_balanced_accuracy", "seconds", "cpu_seconds", "searches",
        "evaluations", "design",
    ]  # fmt: skip
    assert {*cell, "phase", "timestep", "searched", "predicted_accuracy", "elapsed_seconds", "learner_seconds"} < set(
        traces
    )
    assert (len(results), len(traces), len(knowledge)) == (6, 8 * 6, 6 * 6)
    assert traces.groupby(cell).evaluations.sum().tolist() == results.sort_values(cell).evaluations.tolist()
    assert knowledge.groupby("approach").silhouette.count().to_dict() == {
        "baseline": 0,
        "offmar-knn": 10,
        "onmar-xgb": 10,
    }
    assert "step" in json.loads(results.design[0])


@pytest.mark.slow
def test_two_calls_at_once_share_no_cell(grid, tmp_path):
    calls = [
        subprocess.Popen([*UNREPORTED, "run", grid[0], "--out", tmp_path], stderr=subprocess.DEVNULL) for _ in range(2)
    ]
    assert [each.wait() for each in calls] == [0, 0]
    claimed = [cell for path in tmp_path.glob("jobs/*.json") for cell in json.loads(path.read_text())["tasks"][0]]
    assert len(claimed) == len(set(claimed)) == 6


def test_a_failing_cell_is_recorded_and_the_others_go_on(onmar, run, tmp_path):
    file, out = experiment(tmp_path, approaches=["baseline", "onmar-knn"], runs=2), tmp_path / "out"
    obstacle = out / "traces" / "clustering" / "digits" / "baseline"
    obstacle.parent.mkdir(parents=True)
    obstacle.touch()  # A file where a folder has to go.
    run(file, out, status=1)
    status, output, _ = onmar("status", out, "--json")
    found = json.loads(output)
    assert (status, found["done"], found["failed"], found["missing"]) == (1, 2, 2, 0)
    (failure,) = found["failures"]
    assert "Traceback" in (out / failure["cells"][0]["log"]).read_text()
    assert failure["cells"][0]["log"] in onmar("status", out)[1]
    obstacle.unlink()
    run(file, out)
    assert onmar("status", out)[0] == 0 and not list(out.glob("failures/*/*/*/*"))


def test_an_experiment_grows_and_keeps_its_cells(run, tmp_path):
    out = tmp_path / "out"
    run(experiment(tmp_path), out)
    before = finished(out)
    # The baseline never reads theta_p, so that may change too.
    run(experiment(tmp_path, runs=2, approaches=["baseline", "onmar-knn"], theta_p=0.5), out)
    assert before.items() < finished(out).items() and len(finished(out)) == 4


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ('"timesteps" = 6', '"timesteps" = 7', "timesteps was 6 and is now 7"),
        ("theta_p = 0.7", "theta_p = 0.8", "theta_p was 0.7 and is now 0.8"),
        ("runs = 2", "runs = 2\nseed = 4", "seed was 0 and is now 4"),
        ('"limit" = 500', "", "limit was 500 and is now not set"),
    ],
)
def test_a_change_that_would_alter_finished_cells_is_refused(onmar, grid, tmp_path, old, new, difference):
    out = shutil.copytree(grid[1], tmp_path / "out")
    (tmp_path / "changed.toml").write_text(grid[0].read_text().replace(old, new))
    status, _, message = onmar("run", tmp_path / "changed.toml", "--out", out)
    assert status == 2 and difference in message
    assert (out / "manifest.json").read_text() == (grid[1] / "manifest.json").read_text()


def test_changed_data_is_refused(onmar, grid, tmp_path):
    manifest = shutil.copytree(grid[1], tmp_path / "out") / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"fingerprint": "', '"fingerprint": "0'))
    status, _, message = onmar("run", grid[0], "--out", manifest.parent)
    assert status == 2 and "the data has changed" in message


def test_a_worker_that_alone_is_told_to_stop_makes_the_run_fail(run, tmp_path):
    file = counter(tmp_path, "if timestep == 3 and once('told'): os.kill(os.getpid(), signal.SIGTERM); time.sleep(99)")
    assert "1 cell did not finish" in run(file, tmp_path / "out", status=1)
    assert checkpoints(tmp_path / "out")
    run(file, tmp_path / "out")


@pytest.mark.parametrize("forget", [lambda jobs: (jobs / "0001.json").unlink(), shutil.rmtree])
def test_a_failed_cell_is_tried_again_after_its_claim_was_deleted(run, tmp_path, forget):
    file, out = counter(tmp_path, "assert not once('failed')"), tmp_path / "out"
    run(file, out, status=1)
    forget(out / "jobs")
    run(file, out)
    assert len(finished(out)) == 1


def test_failures_that_differ_only_in_a_number_are_grouped(onmar, run, status, tmp_path):
    misbehave = "raise ValueError(f'cannot allocate {rng.random():.6f} GiB at 0x{id(state):x} in row {os.getpid()}')"
    run(counter(tmp_path, misbehave, runs=3), tmp_path / "out", status=1)
    (group,) = status(tmp_path / "out", 1)["failures"]
    assert len({failed["cause"] for failed in group["cells"]}) == 3
    assert onmar("status", tmp_path / "out")[1].count("cannot allocate") == 1


def test_workers_side_by_side_have_different_numbers(run, tmp_path):
    misbehave = (
        "once(os.environ['ONMAR_WORKER'])\n        while not ((HERE / '0').exists() and (HERE / '1').exists()): pass"
    )
    run(counter(tmp_path, misbehave, runs=3), tmp_path / "out", "--workers", 2)
    assert not (tmp_path / "2").exists()


def test_data_that_is_damaged_while_a_task_waits_fails_its_cells(
    onmar, submit, scheduler, status, tmp_path, monkeypatch
):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    submit(experiment(tmp_path, runs=2), tmp_path / "out", max_tasks=1)
    (inputs,) = tmp_path.glob("cache/**/inputs.bin")
    with inputs.open("r+b") as file:
        file.write(bytes(inputs.stat().st_size // 2))
    assert onmar("task", tmp_path / "out", 1, 0)[0] == 1
    (group,) = status(tmp_path / "out", 1)["failures"]
    assert str(inputs) in group["cause"] and len(group["cells"]) == 2
    scheduler.end(scheduler.jobs[0], "FAILED")
    assert onmar("resume", tmp_path / "out")[0] == onmar("task", tmp_path / "out", 2, 0)[0] == 0


def test_a_long_tmpdir_does_not_break_the_fork_server(tmp_path):
    long = tmp_path / ("x" * 120)
    long.mkdir()
    call(*UNREPORTED, "run", counter(tmp_path), "--out", tmp_path / "out", env=os.environ | {"TMPDIR": str(long)})
    assert len(finished(tmp_path / "out")) == 1


def test_a_plugin_may_end_a_process_that_it_has_forked(run, tmp_path):
    forks = "import multiprocessing; child = multiprocessing.get_context('fork').Process(target=time.sleep, args=(99,))"
    run(
        counter(tmp_path, f"{forks}; child.start(); time.sleep(0.05); child.terminate(); child.join()"),
        tmp_path / "out",
    )
    assert len(finished(tmp_path / "out")) == 1
