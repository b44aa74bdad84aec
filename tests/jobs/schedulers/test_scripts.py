"""Submission where there is no scheduler to submit to."""

import json
import os
import re
import shutil

import pytest

from support import ONMAR, ROOT, assert_same_scores, call, write_toml


def test_a_dry_run_prints_the_script_and_writes_nothing(grid, tmp_path):
    keys = {"account": "a b", "partition": "p", "qos": "q", "constraint": "x|y", "setup": ["module load z"]}
    site = write_toml(tmp_path / "site.toml", base="gpu", **keys)
    script = call(*ONMAR, "submit", grid[0], "--out", tmp_path / "out", "--site", site, "--dry-run", "--report").stdout
    for line in (
        "--account='a b'",
        "--qos=q",
        "--constraint='x|y'",
        "--gres=gpu:1",
        "--time=1440",
        "module load z",
        "afterany",
    ):
        assert line in script
    assert not (tmp_path / "out").exists()


def test_a_folder_that_slurm_would_misread_is_refused(onmar, grid, tmp_path):
    status, _, message = onmar("submit", grid[0], "--out", tmp_path / "100%j")
    assert status == 2 and "'%'" in message and not list(tmp_path.iterdir())


@pytest.mark.skipif(shutil.which("qsub") is not None, reason="the script would really be submitted")
def test_the_body_of_the_pbs_script_runs_the_cells(grid, tmp_path):
    out = tmp_path / 'it\'s 100% "odd" $HOME'
    site = write_toml(
        tmp_path / "site.toml", base="lengau", account="CSCI1234", cores=2, max_tasks=2, min_task_minutes=0
    )
    call(*ONMAR, "submit", grid[0], "--out", out, "--site", site)
    script = out / "jobs" / "0001" / "job.pbs"
    directives = set(re.findall(r"(?m)^#PBS (.*)", script.read_text()))
    assert {"-P CSCI1234", "-q smp", "-l select=1:ncpus=2:mem=57344mb", "-l walltime=96:00:00", "-J 0-1"} < directives
    for index in "01":
        call("bash", script, env=os.environ | {"PBS_ARRAY_INDEX": index})
    assert_same_scores(out, grid[1])


def test_the_estimate_gives_a_range_for_gated_approaches(grid):
    estimate = json.loads(call(*ONMAR, "plan", grid[0], "--estimate", "--json").stdout)["estimate"]
    seconds = estimate["pairs"]["clustering/digits"]["cell_seconds"]
    assert seconds["baseline"][0] == seconds["baseline"][1] and seconds["onmar-xgb"][0] < seconds["onmar-xgb"][1]
    assert estimate["core_hours"][1] == pytest.approx(2 * sum(high for _, high in seconds.values()) / 3600)
    on_disk = sum(path.stat().st_size for path in grid[1].rglob("*.parquet"))
    assert on_disk / 2 < estimate["disk_bytes"] < 2 * on_disk


def test_make_hands_odd_paths_over_as_typed(grid, tmp_path):
    out = shutil.copytree(grid[1], tmp_path / 'it\'s 100% "odd" $HOME $(shell false)')
    done = call("make", "-s", "-C", ROOT, "status", f"OUT={out}", "FLAGS=--json", f"PYTHON={ONMAR[0]}")
    assert json.loads(done.stdout)["done"] == 6
