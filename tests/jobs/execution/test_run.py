import json
import shutil
import subprocess

import pandas as pd
import pytest

from support import ONMAR, UNREPORTED, assert_same_scores, call, checkpoints, experiment, finished


def test_two_workers_score_as_one_and_a_second_run_does_only_what_is_missing(grid, tmp_path):
    file, reference = grid
    out = tmp_path / 'it\'s 100% "odd" $HOME'
    assert call(*ONMAR, "run", file, "--out", out, "--workers", 2).stdout.strip() == str(out / "report" / "index.html")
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
    assert "1 cell to run, 5 done already" in call(*UNREPORTED, "run", file, "--out", out).stderr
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
    assert (len(results), len(traces), len(knowledge)) == (6, 8 * 16, 6 * 16)
    assert traces.groupby(cell).evaluations.sum().tolist() == results.sort_values(cell).evaluations.tolist()
    assert knowledge.groupby("approach").silhouette.count().to_dict() == {
        "baseline": 0,
        "offmar-knn": 30,
        "onmar-xgb": 30,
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


def test_a_failing_cell_is_recorded_and_the_others_go_on(onmar, tmp_path):
    file, out = experiment(tmp_path, approaches=["baseline", "onmar-knn"], runs=2), tmp_path / "out"
    obstacle = out / "traces" / "clustering" / "digits" / "baseline"
    obstacle.parent.mkdir(parents=True)
    obstacle.touch()  # A file where a folder has to go.
    call(*UNREPORTED, "run", file, "--out", out, status=1)
    status, output, _ = onmar("status", out, "--json")
    found = json.loads(output)
    assert (status, found["done"], found["failed"], found["missing"]) == (1, 2, 2, 0)
    (failure,) = found["failures"]
    assert "Traceback" in (out / failure["cells"][0]["log"]).read_text()
    assert failure["cells"][0]["log"] in onmar("status", out)[1]
    obstacle.unlink()
    call(*UNREPORTED, "run", file, "--out", out)
    assert onmar("status", out)[0] == 0 and not list(out.glob("failures/*/*/*/*"))


def test_an_experiment_grows_and_keeps_its_cells(tmp_path):
    out = tmp_path / "out"
    call(*UNREPORTED, "run", experiment(tmp_path), "--out", out)
    before = finished(out)
    # The baseline never reads theta_p, so that may change too.
    call(
        *UNREPORTED,
        "run",
        experiment(tmp_path, runs=2, approaches=["baseline", "onmar-knn"], theta_p=0.5),
        "--out",
        out,
    )
    assert before.items() < finished(out).items() and len(finished(out)) == 4


@pytest.mark.parametrize(
    ("old", "new", "difference"),
    [
        ('"timesteps" = 16', '"timesteps" = 17', "timesteps was 16 and is now 17"),
        ('"theta_p" = 0.7', '"theta_p" = 0.8', "theta_p was 0.7 and is now 0.8"),
        ("runs = 2", "runs = 2\nseed = 4", "seed was 0 and is now 4"),
        ("runs = 2", "runs = 2\ndatasets.digits.limit = 500", "limit was not set and is now 500"),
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
