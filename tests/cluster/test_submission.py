import json
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from onmar.pipeline.datasets.named import NAMED

from clip_files import class_folders
from support import ONMAR, ROOT, SMALL_VIDEO, experiment, write_toml


def claimed(out):
    return [json.loads(path.read_text())["tasks"] for path in sorted(out.glob("jobs/*.json"))]


@pytest.mark.skipif(
    not Path(NAMED["fashion-mnist"].system_folder).is_dir(), reason="needs Debian's dataset-fashion-mnist"
)
def test_make_submit_runs_all_seven_approaches_on_fashion_mnist_and_chains_the_report(slurm, tmp_path):
    seven = ["baseline", *(f"{kind}-{learner}" for kind in ("onmar", "offmar") for learner in ("knn", "rf", "xgb"))]
    file = experiment(
        tmp_path,
        approaches=seven,
        datasets=["fashion-mnist"],
        timesteps=3,
        generations=1,
        top={"datasets": {"fashion-mnist": {"limit": 400}}},
    )
    site, out = write_toml(tmp_path / "site.toml", cores=2, memory="4G"), tmp_path / "out"
    slurm.call(
        "make",
        "-C",
        ROOT,
        "submit",
        f"EXPERIMENT={file}",
        f"OUT={out}",
        f"SITE={site}",
        "FLAGS=--report",
        f"PYTHON={ONMAR[0]}",
    )
    slurm.drain()
    assert sorted(pd.read_parquet(out / "results").approach) == sorted(seven)
    assert len(pd.read_csv(out / "report/tables/ranks.csv")) == 7
    assert "nothing to submit" in slurm.call(*ONMAR, "resume", out)


@pytest.mark.slow
def test_two_submissions_at_once_split_at_max_array_size_and_share_no_cell(trial):
    command = [*trial.slurm.prefix, *map(str, trial.command(cores=1, max_tasks=6))]
    calls = [subprocess.Popen(command) for _ in range(2)]
    assert [each.wait() for each in calls] == [0, 0]
    assert [len(tasks) for tasks in claimed(trial.out)] == [4, 2]
    trial.check()


@pytest.mark.slow
def test_submitting_from_inside_an_array_task(trial):
    script = "#!/bin/sh\n" + shlex.join(map(str, trial.command(cores=1, max_tasks=2)))
    trial.slurm.call("sbatch", "--array=3", "--mem-per-cpu=500", "--output=/dev/null", input=script)
    trial.check()


@pytest.mark.slow
def test_under_a_submit_limit_the_cells_go_into_the_tasks_that_fit(trial):
    if not trial.slurm.accounting:
        pytest.skip("SLURM has submit limits only with accounting")
    limit = "sacctmgr", "--immediate", "modify", "user", "root", "set"
    trial.slurm.call(*limit, "MaxSubmitJobs=2")
    try:
        trial.submit(cores=1, max_tasks=6)
        assert [len(tasks) for tasks in claimed(trial.out)] == [2]
        trial.check()
    finally:
        trial.slurm.call(*limit, "MaxSubmitJobs=-1")


@pytest.mark.slow
def test_a_submission_refused_part_way_stays_tracked(trial, tmp_path):
    gate = tmp_path / "bin" / "sbatch"  # The real sbatch, until it has accepted one array.
    gate.parent.mkdir()
    real = trial.slurm.call("which", "sbatch")
    gate.write_text(
        f'#!/bin/sh\n[ -e "$0.used" ] && echo over the limit >&2 && exit 1\n'
        f'[ "$1" = --test-only ] || touch "$0.used"\nexec {real} "$@"\n'
    )
    gate.chmod(0o755)
    trial.slurm.call(
        "sh", "-c", 'PATH="$0:$PATH" exec "$@"', gate.parent, *trial.command(cores=1, max_tasks=6), status=2
    )
    status = trial.status()
    assert (status["done"] + status["running"] + status["queued"], status["missing"]) == (4, 2)
    trial.check(resume=True)


@pytest.mark.slow
def test_cancel_spares_other_jobs_and_a_silent_scheduler_means_unknown(trial, tmp_path):
    other = trial.slurm.call("sbatch", "--parsable", "--hold", "--wrap=true")
    trial.submit(options={"hold": True})
    assert trial.status()["queued"] == 6 and "nothing to submit" in trial.onmar("resume")
    (tmp_path / "squeue").symlink_to("/bin/false")
    trial.slurm.call("sh", "-c", 'PATH="$0:$PATH" exec "$@"', tmp_path, *ONMAR, "resume", trial.out, status=2)
    trial.onmar("cancel")
    assert trial.slurm.queue() == [other] and trial.status()["missing"] == 6
    trial.onmar("resume", "--time", "2h", "--memory", "5G")
    assert "2:00:00 5G" in trial.slurm.queue("%l %m")


@pytest.mark.slow
def test_video_cells_wait_for_an_array_that_extracts_their_features(slurm, tmp_path):
    own = {"datasets": {"own": {"path": class_folders(tmp_path / "clips", each=15)}}}
    file = experiment(tmp_path, "video", approaches=["onmar-knn"], **SMALL_VIDEO | {"datasets": ["own"]}, top=own)
    site, out = write_toml(tmp_path / "site.toml", cores=1, memory="4G", min_task_minutes=0), tmp_path / "out"
    shards, cells = slurm.call(*ONMAR, "submit", file, "--out", out, "--site", site).splitlines()
    assert "2 shards in 2 tasks" in shards and "1 cell" in cells
    assert any(line.startswith("afterany") for line in slurm.queue("%E"))
    slurm.drain()
    assert pd.read_parquet(out / "results").random_weights.tolist() == [True]
