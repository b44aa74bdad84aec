import json
from collections import Counter

import pandas as pd
import pytest

from plugins import contest, counter
from support import ONMAR, assert_same_scores, finished, run_in_process, wait_for, write_toml

pytestmark = pytest.mark.slow
SITE = {"cores": 1, "memory": "4G", "max_tasks": 4, "min_task_minutes": 0}


def test_a_capped_grid_stops_balanced_and_goes_on_to_the_same_scores(slurm, tmp_path):
    """A cell takes two seconds, and the cap is 45."""
    top = {"core_hours": 0.0125, "datasets": {"digits": {"limit": 300}, "fashion-mnist": {"limit": 300}}}
    keys = {"runs": 8, "approaches": ["baseline", "static"], "datasets": list(top["datasets"]), "timesteps": 2}
    file, out = counter(tmp_path, "time.sleep(1)", top=top, **keys), tmp_path / "out"
    slurm.call(*ONMAR, "submit", file, "--out", out, "--site", write_toml(tmp_path / "site.toml", **SITE))
    slurm.drain()
    status = json.loads(slurm.call(*ONMAR, "status", out, "--json"))
    runs = Counter(path.parent for path in finished(out))
    print(f"spent {3600 * status['core_hours_spent']:.0f} s of 45, with the runs {sorted(runs.values())}")
    assert (
        len(runs) == 4 and max(runs.values()) - min(runs.values()) <= 1 and status["missing"] and not status["failed"]
    )
    assert 45 <= 3600 * status["core_hours_spent"] < 45 + 4 * 10  # Each task ends a cell, or starts and finds it spent.
    file.write_text(file.read_text().replace("core_hours = 0.0125", "core_hours = 1"))
    slurm.call(*ONMAR, "resume", out)
    slurm.drain()
    run_in_process(file, tmp_path / "reference", "--workers", 6)
    assert_same_scores(out, tmp_path / "reference")


def test_a_sequential_grid_finishes_by_itself_through_a_cancel_and_a_resume(slurm, tmp_path):
    file, out = contest(tmp_path, ["best", "poor", "erratic"], runs=19, stop_when_decided=True), tmp_path / "out"
    site = write_toml(tmp_path / "site.toml", **SITE | {"max_tasks": 3})
    slurm.call(*ONMAR, "submit", file, "--out", out, "--site", site, "--report")
    wait_for(lambda: len(finished(out)) > 3)
    slurm.call(*ONMAR, "cancel", out)
    assert not slurm.queue() and len(finished(out)) < 30
    slurm.call(*ONMAR, "resume", out)
    slurm.drain(600)
    run_in_process(file, tmp_path / "reference")
    results, expected = (pd.read_parquet(each / "results") for each in (out, tmp_path / "reference"))
    assert results.groupby("approach").size().to_dict() == {"best": 19, "erratic": 19, "poor": 10}
    assert results[["approach", "run", "test_score"]].equals(expected[["approach", "run", "test_score"]])
    assert "The design was group-sequential" in (out / "report/methods.md").read_text()
