import json

import pandas as pd
import pytest

from onmar.jobs.planning import costs, estimates, plan

from plugins import counter
from support import experiment


@pytest.fixture(autouse=True)
def short_calibration(monkeypatch):
    monkeypatch.setattr(plan, "_CALIBRATION_SECONDS", 0.2)
    monkeypatch.setattr(costs, "_CALIBRATION_SECONDS", 0.2)


def estimate_of(onmar, file):
    code, output, messages = onmar("plan", file, "--estimate", "--json")
    assert code == 0, messages
    return json.loads(output)["estimate"]


def test_the_estimate_follows_the_searches_that_each_approach_really_makes(onmar, run, tmp_path):
    """Evaluations that take a known CPU time are nearly all of the cost, so counting them gives the right answer."""
    approaches = ["baseline", "static", "periodic", "onmar-knn"]
    file = counter(tmp_path, approaches=approaches, timesteps=40, population=8, theta_p=0, top={"share_work": False})
    run(file, tmp_path / "out")
    evaluations = pd.read_parquet(tmp_path / "out/results").set_index("approach").evaluations
    spin = "end = time.process_time() + 0.1\n        while time.process_time() < end: pass\n        return state + (1,"
    source = (tmp_path / "counter.py").read_text().replace("return state + (1,", spin)
    (tmp_path / "counter.py").write_text(source.replace("self.trial(state, design, rng)", "state + (1, design['by'])"))

    seconds = estimate_of(onmar, file)["pairs"]["counter/digits"]["cell_seconds"]
    static = seconds["static"][0]
    for name in ("baseline", "periodic"):
        low, high = seconds[name]
        assert low == high and low - static == pytest.approx(0.1 * (evaluations[name] - evaluations.static), rel=0.3)
    never_reusing, always_reusing = seconds["onmar-knn"][1], seconds["onmar-knn"][0]
    saved = 0.1 * (evaluations.baseline - evaluations["onmar-knn"])
    assert never_reusing - always_reusing == pytest.approx(saved, rel=0.3)


def test_the_estimate_counts_what_surrounds_a_cell_and_the_room_that_its_tables_take(onmar, grid):
    estimate = estimate_of(onmar, grid[0].with_name("alone.toml"))
    assert all(spent > own for spent, own in zip(estimate["core_hours"], estimate["core_hours_alone"], strict=True))
    on_disk = sum(path.stat().st_size for path in grid[1].rglob("*.parquet"))
    assert on_disk / 2 < estimate["disk_bytes"] < 2 * on_disk


def test_a_gpu_experiment_is_timed_on_the_cpu_where_there_is_no_gpu(onmar, tmp_path):
    if pytest.importorskip("torch").cuda.is_available():
        pytest.skip("this machine has a GPU")
    small = {"datasets": {"digits": {"limit": 200}}}
    file = experiment(tmp_path, "cnn", device="cuda", trial_batches=1, multiply_adds_per_pixel=500, top=small)
    (caveat,) = estimate_of(onmar, file)["caveats"]
    assert "timed on the CPU" in caveat


@pytest.mark.parametrize(
    ("misbehave", "said"),
    [
        ("time.sleep(1000)", "had not ended"),
        ("sys.exit(0)", "SystemExit"),
        ("os._exit(0)", "exit status 0"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "Segmentation fault"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_plugin_that_ruins_its_timing_run_is_still_submitted(
    onmar, submit, scheduler, tmp_path, monkeypatch, misbehave, said
):
    monkeypatch.setattr(costs, "estimate_all", estimates.estimate_all)
    monkeypatch.setattr("onmar.jobs.planning.preparation._try_importing_plugins", lambda experiment: None)
    if "sleep" in misbehave:
        monkeypatch.setattr(costs, "_PATIENCE_SECONDS", 0.5)
        monkeypatch.setattr(plan, "_PATIENCE_SECONDS", 0.5)
    file = counter(tmp_path, misbehave)
    assert said in submit(file, tmp_path / "out") and len(scheduler.jobs) == 1
    code, _, message = onmar("plan", file, "--estimate")
    assert code == 2 and said in message


def test_a_plugin_whose_import_ends_the_process_is_refused(submit, scheduler, tmp_path):
    file = counter(tmp_path)
    (tmp_path / "counter.py").write_text("import os\nos._exit(0)")
    assert "importing the experiment's plug-ins ended" in submit(file, tmp_path / "out", status=2)
    assert not scheduler.jobs
