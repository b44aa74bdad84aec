import re
import shutil
import sys

import pandas as pd
import pytest

from support import ONMAR, ROOT, assert_same_scores, finished, loans, run_in_process, wait_for, write_toml

SITE = {"cores": 1, "memory": "4G", "max_tasks": 2, "min_task_minutes": 0}


@pytest.mark.slow
def test_plugins_run_on_the_workers(slurm, tmp_path):
    shutil.copytree(ROOT / "examples", home := tmp_path / "examples")
    file, site = home / "experiment.toml", write_toml(tmp_path / "site.toml", **SITE)
    file.write_text(file.read_text().replace("runs = 6", "runs = 1").replace('"sgd.py:Sgd"', '"sgd:Sgd"'))
    slurm.call(*ONMAR, "submit", file, "--out", tmp_path / "out", "--site", site, cwd="/")
    slurm.drain()
    assert list(pd.read_parquet(tmp_path / "out/results").approach) == ["baseline", "guarded", "onmar-ridge", "patient"]


@pytest.mark.slow
def test_the_question_goes_through_make_a_cancel_and_a_resume_to_a_report(slurm, tmp_path):
    text = (ROOT / "examples/question.toml").read_text()
    (file := tmp_path / "question.toml").write_text(text.replace("runs = 12", "runs = 2"))
    site, out = write_toml(tmp_path / "site.toml", **SITE), tmp_path / "out"
    make = "make", "-C", ROOT, f"PYTHON={sys.executable}", f"EXPERIMENT={file}", f"OUT={out}", f"SITE={site}"
    slurm.call(*make, "submit")
    wait_for(lambda: finished(out))
    slurm.call(*make, "cancel")
    slurm.drain()
    assert len(finished(out)) < 32
    slurm.call(*make, "resume")
    slurm.drain()
    slurm.call(*make, "report")
    run_in_process(file, tmp_path / "reference")
    assert_same_scores(out, tmp_path / "reference")
    means = pd.read_csv(out / "report/tables/summary.csv")
    page = (out / "report/index.html").read_text()
    for dataset, rows in means.groupby("dataset"):
        (names,) = re.findall(rf"On {dataset}, (.{{1,80}}?) (?:has|share) the lowest mean", page)
        assert re.split(", | and ", names) == list(rows.approach[rows["mean"] == rows["mean"].min()])


@pytest.mark.slow
def test_doctor_asks_the_scheduler_and_submits_nothing(slurm, tmp_path):
    assert "ok    scheduler: test accepts" in slurm.call(
        *ONMAR, "doctor", "--site", write_toml(tmp_path / "a.toml", **SITE)
    )
    wrong = write_toml(tmp_path / "b.toml", **SITE, partition="nowhere")
    assert "invalid partition" in slurm.call(*ONMAR, "doctor", "--site", wrong, status=2).lower()
    assert not slurm.queue()


@pytest.mark.slow
def test_the_members_of_a_model_train_as_jobs_and_resume(slurm, tmp_path):
    loans(tmp_path / "loans.csv", 2000)
    model, site = tmp_path / "model", write_toml(tmp_path / "site.toml", **SITE)
    options = "--target", "repaid", "--template", "Tree", "--shard-rows", 800, "--out", model, "--site", site
    assert "2 members in 2 tasks" in slurm.call(*ONMAR, "templates", "fit", tmp_path / "loans.csv", *options)
    slurm.drain()
    next(iter(finished(model))).unlink()
    assert "1 member in 1 task" in slurm.call(*ONMAR, "resume", model)
    slurm.drain()
    shown = slurm.call(*ONMAR, "templates", "show", model)
    assert float(shown.partition("the vote's held-out accuracy")[2].split()[0]) > 0.95


@pytest.mark.slow
def test_an_approach_is_developed_with_an_edit_while_jobs_wait_and_a_move(slurm, tmp_path):
    shutil.copytree(ROOT / "examples", home := tmp_path / "examples")
    for name in ("bandit.toml", "rivals.toml"):
        (home / name).write_text((home / name).read_text().replace("runs = 10", "runs = 2"))
    held = write_toml(tmp_path / "held.toml", **SITE, options={"begin": "now+1hour"})
    site, out, moved = write_toml(tmp_path / "site.toml", **SITE), tmp_path / "out", tmp_path / "moved"
    run_in_process(home / "bandit.toml", tmp_path / "before")
    slurm.call(*ONMAR, "check", home / "bandit.toml")
    slurm.call(*ONMAR, "submit", home / "bandit.toml", "--out", out, "--site", held)
    (home / "bandit.py").write_text((home / "bandit.py").read_text().replace("SUMMARY = mean", "SUMMARY = max"))
    (job,) = set(slurm.queue("%F"))
    slurm.call("scontrol", "update", f"JobId={job}", "StartTime=now")
    slurm.drain()
    assert_same_scores(out, tmp_path / "before")

    slurm.call(*ONMAR, "submit", home / "bandit.toml", "--out", out, "--site", held, "--redo", "bandit")
    slurm.call(*ONMAR, "submit", home / "rivals.toml", "--out", tmp_path / "rivals", "--site", site)
    run_in_process(home / "bandit.toml", tmp_path / "after")
    out.rename(moved)
    shutil.rmtree(home)
    slurm.call(*ONMAR, "resume", moved, "--site", site)
    slurm.drain()
    assert_same_scores(moved, tmp_path / "after")
    slurm.call(*ONMAR, "report", tmp_path / "rivals", moved, moved / "set-aside/version-1", "--out", tmp_path / "all")
    assert pd.read_csv(tmp_path / "all/report/tables/summary.csv").runs.tolist() == [2] * 6
