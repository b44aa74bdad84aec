"""Submission where there is no scheduler to submit to."""

import json
import os
import re
import shutil

import pytest

from support import ONMAR, ROOT, assert_same_scores, call, write_toml


def test_a_dry_run_prints_the_script_and_writes_nothing(onmar, grid, tmp_path):
    keys = {"account": "a b", "partition": "p", "qos": "q", "constraint": "x|y", "setup": ["module load z"]}
    site = write_toml(tmp_path / "site.toml", base="gpu", **keys)
    script = onmar("submit", grid[0], "--out", tmp_path / "out", "--site", site, "--dry-run", "--report")[1]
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


@pytest.mark.parametrize(
    ("keys", "line"),
    [
        ({"memory": "8G"}, "--mem=8192M"),
        ({"memory": "None"}, None),
        ({"options": {"mem-per-cpu": "2G"}}, "--mem-per-cpu=2G"),
        ({"options": {"--mem_per_cpu": "1.5 GB"}}, "--mem-per-cpu=1536M"),
        ({"base": "gpu", "options": {"mem-per-gpu": 16000}}, "--mem-per-gpu=16000"),
    ],
)
def test_a_script_asks_for_memory_in_one_way_or_in_none(onmar, scheduler, grid, tmp_path, keys, line):
    site = write_toml(tmp_path / "site.toml", **keys)
    code, script, _ = onmar("submit", grid[0], "--out", tmp_path / "out", "--site", site, "--dry-run")
    assert code == 0 and re.findall(r"(?m)^#SBATCH (--mem.*)", script) == ([line] if line else [])


def test_a_folder_that_slurm_would_misread_is_refused(onmar, grid, tmp_path):
    status, _, message = onmar("submit", grid[0], "--out", tmp_path / "100%j")
    assert status == 2 and "'%'" in message and not list(tmp_path.iterdir())


@pytest.mark.skipif(shutil.which("qsub") is not None, reason="the script would really be submitted")
def test_the_body_of_the_pbs_script_runs_the_cells(onmar, grid, tmp_path):
    out = tmp_path / 'it\'s 100% "odd" $HOME'
    site = write_toml(
        tmp_path / "site.toml", base="lengau", account="CSCI1234", cores=2, max_tasks=2, min_task_minutes=0
    )
    assert onmar("submit", grid[0], "--out", out, "--site", site)[0] == 0
    script = out / "jobs" / "0001" / "job.pbs"
    directives = set(re.findall(r"(?m)^#PBS (.*)", script.read_text()))
    assert {"-P CSCI1234", "-q smp", "-l select=1:ncpus=2:mem=57344mb", "-l walltime=96:00:00", "-J 0-1"} < directives
    for index in "01":
        call("bash", script, env=os.environ | {"PBS_ARRAY_INDEX": index})
    assert_same_scores(out, grid[1])


def test_make_hands_odd_paths_over_as_typed(grid, tmp_path):
    out = shutil.copytree(grid[1], tmp_path / 'it\'s 100% "odd" $HOME $(shell false)')
    done = call("make", "-s", "-C", ROOT, "status", f"OUT={out}", "FLAGS=--json", f"PYTHON={ONMAR[0]}")
    assert json.loads(done.stdout)["done"] == 6
