"""Whatever stops a local run, no finished work is lost and nothing half-written reads as valid."""

import json
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pandas as pd
import pytest

from plugins import counter, leisurely
from support import (
    UNREPORTED,
    assert_same_scores,
    call,
    checkpoints,
    experiment,
    finished,
    problem_of,
    run_in_process,
    trace_of,
    untimed,
    wait_for,
    workers_below,
)

pytestmark = pytest.mark.lengthy


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leisurely")
    run_in_process(leisurely(folder / "alone", share_work=False), folder / "out", "--workers", 6)
    return leisurely(folder), folder / "out"


@contextmanager
def running(file, out):
    process = subprocess.Popen(
        [*UNREPORTED, "run", file, "--out", out, "--workers", "2"], stderr=subprocess.PIPE, start_new_session=True
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def finish(run, file, out, reference):
    before = finished(out)
    run(file, out, "--workers", 6)
    assert_same_scores(out, reference)
    assert before.items() <= finished(out).items()


@pytest.mark.parametrize("kills", [3, pytest.param(20, marks=pytest.mark.slow)])
def test_random_kills(run, grid, tmp_path, kills):
    file, reference, out, draws, seen = leisurely(tmp_path), grid[1], tmp_path / "out", random.Random(0), {}
    file.write_text(file.read_text().replace("runs = 2", f"runs = {max(2, kills // 2)}"))
    if kills > 4:
        reference = tmp_path / "reference"
        run(file, reference)
    for _ in range(kills):
        with running(file, out) as process:
            wait_for(lambda process=process: workers_below(process.pid))
            time.sleep(draws.uniform(0, 0.6))
            assert process.poll() is None
        assert seen.items() <= finished(out).items()
        seen = finished(out)
        for table in ("results", "traces", "knowledge/counter/digits"):
            if list((out / table).rglob("run-*")):
                assert len(pd.read_parquet(out / table)) >= len(seen)
    finish(run, file, out, reference)
    assert not list(out.glob("[rtkc]*/*/*/*/.*"))


@pytest.mark.slow
def test_approaches_with_lineages_resume_from_random_kills_to_identical_scores(run, tmp_path):
    kills = 15
    wander = "time.sleep(0.02); state = state + (0, rng.integers(-3, 0))"
    sizes = {"timesteps": 15 * kills, "budget": 45 * kills, "top": {"checkpoint_minutes": 0.001}}
    file, out = counter(tmp_path, wander, approaches=["optuna", "pbt"], **sizes), tmp_path / "out"
    draws = random.Random(0)
    for _ in range(kills):
        before = [path.stat().st_mtime_ns for path in checkpoints(out)]
        with running(file, out):
            wait_for(lambda before=before: [path.stat().st_mtime_ns for path in checkpoints(out)] > before)
            time.sleep(draws.uniform(0, 0.3))
    assert checkpoints(out)
    run(file, tmp_path / "reference")
    finish(run, file, out, tmp_path / "reference")


def test_ctrl_c_saves_the_cells_under_way(run, grid, tmp_path):
    file = leisurely(tmp_path, checkpoint_minutes=10)
    with running(file, tmp_path) as process:
        wait_for(lambda: finished(tmp_path))
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        assert b"Traceback" not in process.stderr.read()
    assert checkpoints(tmp_path)
    finish(run, file, tmp_path, grid[1])


def test_status_watches_until_nothing_is_alive(onmar, grid, tmp_path):
    with running(grid[0], tmp_path) as process:
        wait_for(lambda: workers_below(process.pid))
        status, output, _ = onmar("status", tmp_path, "--watch", "--json")
    done = [json.loads(line)["done"] for line in output.splitlines()]
    assert status == 0 and done[0] < done[-1] == 6


def test_a_killed_worker_costs_its_own_cell(onmar, grid, tmp_path):
    with running(grid[0], tmp_path) as process:
        wait_for(lambda: workers_below(process.pid))[0].kill()
        assert process.wait(120) == 1
    found = json.loads(onmar("status", tmp_path, "--json")[1])
    assert (found["done"], found["failed"]) == (5, 1) and "SIGKILL" in found["failures"][0]["cause"]


def test_a_truncated_result_and_a_damaged_checkpoint_are_reported_and_redone(onmar, run, grid, tmp_path):
    out = shutil.copytree(grid[1], tmp_path / "out")
    result = out / "results/counter/digits/baseline/run-001.parquet"
    result.write_bytes(result.read_bytes()[:-100])
    (out / "checkpoints/counter/digits/baseline/run-001.npz").write_bytes(b"PK\x03\x04 and no more")
    found = json.loads(onmar("status", out, "--json")[1])
    assert (found["done"], found["failures"][0]["cause"]) == (5, "its results file is cut short")
    assert run(grid[0], out).count("is damaged") == 2
    assert_same_scores(out, grid[1])


def test_a_full_disk_stops_the_run_and_loses_nothing(run, tmp_path):
    file, disk = counter(tmp_path, runs=24), tmp_path / "disk"
    disk.mkdir()
    # A small file system that only this shell's processes see.
    script = 'mount -t tmpfs -o size=300k none "$0" && { "$@"; echo "$?"; cp -a "$0/out" "$0/../out"; }'
    command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, disk]
    if not shutil.which("unshare") or subprocess.run([*command, "true"], capture_output=True).stdout != b"0\n":
        pytest.skip("this machine does not let a test mount a small file system")
    done = call(*command, *UNREPORTED, "run", file, "--out", disk / "out")
    assert done.stdout.split()[-1] == "1" and "the disk or its quota is full" in done.stderr
    assert 0 < len(pd.read_parquet(tmp_path / "out" / "results")) < 24
    run(file, tmp_path / "reference")
    finish(run, file, tmp_path / "out", tmp_path / "reference")


def test_a_cnn_cell_killed_in_mid_run_resumes_to_identical_scores(run, tmp_path):
    top = {"checkpoint_minutes": 0.001, "theta_p": 0.9, "datasets": {"digits": {"limit": 600}}}
    file, out = (
        experiment(
            tmp_path,
            "cnn",
            approaches=["onmar-knn"],
            timesteps=16,
            theta_t=3,
            trial_batches=3,
            generations=1,
            multiply_adds_per_pixel=2000,
            top=top,
        ),
        tmp_path / "out",
    )
    with running(file, out):
        wait_for(lambda: list(out.rglob("knowledge/**/run-*")) and len(pd.read_parquet(out / "knowledge")) >= 2)
    assert not finished(out)
    run(file, out)
    expected = pd.DataFrame(untimed(trace_of(problem_of(file), "onmar-knn")))[
        ["design", "test_accuracy", "predicted_accuracy"]
    ]
    pd.testing.assert_frame_equal(pd.read_parquet(out / "traces")[expected.columns], expected, check_exact=True)
