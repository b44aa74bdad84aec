import io
import json
import re

import pandas as pd
import pytest
from rich.console import Console

from onmar.jobs.planning import costs, estimates, plan
from onmar.jobs.work import cell_cost
from onmar.jobs.work.calibration import calibrate
from onmar.jobs.work.pair import Pair
from onmar.pipeline.common import terminal
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.preparation import prepare_experiment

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
    of_evaluations = sum(path.stat().st_size for path in grid[1].glob("evaluations/**/*.parquet"))
    assert estimate["evaluations_bytes"] == pytest.approx(of_evaluations, rel=0.3)


def test_a_terminal_shows_how_far_the_timing_is(onmar, tmp_path, monkeypatch):
    screen = Console(file=io.StringIO(), force_terminal=True)
    monkeypatch.setattr(terminal, "MESSAGES", screen)
    estimate_of(onmar, counter(tmp_path))
    assert re.search(r"timing.*100%", screen.file.getvalue())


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


RULES = """
import time

from onmar.pipeline import Choice, Keep


def _children(context, moment, count):
    rng = context.rng(moment.timestep, "designs", moment.spent())
    return moment.evaluate((moment.lineages[0], context.space.sample(rng)) for _ in range(count))


def reads_its_notes(context, moment):
    assert (moment.notes or []) == list(range(moment.timestep)) and len(moment.evaluations()) == 3 * moment.timestep
    return Keep(_children(context, moment, 3)[:1], list(range(moment.timestep + 1)))


def watches_its_budget(context, moment):
    settings = context.settings
    while moment.spent() < settings.most_evaluations * (moment.timestep + 1) // settings.timesteps:
        children = _children(context, moment, 1)
    return Keep(children)


def spends_all_at_once(context, moment):
    left = context.settings.most_evaluations - moment.spent()
    return Keep(_children(context, moment, left)[:1] or moment.lineages)


def tries_four(context, moment):
    designs = [context.space.sample(context.rng(moment.timestep, number)) for number in range(4)]
    moment.try_out(designs)
    return Choice(designs[0])


def searches_at_every_fourth(context, moment):
    return Choice(moment.design if moment.timestep % 4 else moment.search())


def searches_within_its_budget(context, moment):
    return Choice(moment.design if moment.spent() >= context.settings.most_evaluations else moment.search())


def searches_after_a_loss(context, moment):
    scores = [entry.performance for entry in moment.knowledge]
    return Choice(moment.design if len(scores) > 1 and scores[-1] >= scores[-2] else moment.search())


def ponders_its_record(context, moment):
    end = time.process_time() + 0.001 * len(moment.evaluations())
    while time.process_time() < end:
        pass
    return Keep(_children(context, moment, 2)[:1])


def never_ends_a_timestep(context, moment):
    while True:
        try:
            _children(context, moment, 1)
        except Exception:
            pass
"""


@pytest.fixture
def rehearsed(tmp_path):
    """A rule's rehearsals on a counter with a real gene, so that no two designs are the same."""

    def call(rule, seconds=0.1, **settings):
        (tmp_path / "rules.py").write_text(RULES)
        plugins = {"applications": {"counter": "counter.py:Counter"}, "approaches": {"own": f"rules.py:{rule}"}}
        file = counter(tmp_path, approaches=["own"], top={"plugins": plugins}, **settings)
        wide = '"by": [1, 2, 3], "a": Interval(0, 1), "b": Interval(0, 1)'
        source = (tmp_path / "counter.py").read_text().replace('"by": [1, 2, 3]', wide)
        (tmp_path / "counter.py").write_text(source.replace("Chromosome, Diverged", "Chromosome, Interval"))
        manifest = prepare_experiment(load_experiment(str(file)))
        pair = Pair(Folder(tmp_path), manifest, "counter/digits")
        prices = calibrate(pair, 0)
        return cell_cost._rehearsals(manifest.experiment.approach("own"), pair.setup.settings, prices, seconds), prices

    return call


@pytest.mark.parametrize(
    ("rule", "settings", "evaluations"),
    [
        ("reads_its_notes", {"timesteps": 30}, 90),
        ("watches_its_budget", {"timesteps": 30, "budget": 150}, 150),
        ("watches_its_budget", {"timesteps": 10_000, "budget": 50_000}, 50_000),
        ("spends_all_at_once", {"timesteps": 30, "budget": 100}, 100),
        ("spends_all_at_once", {"timesteps": 30, "budget": 10_000_000}, 10_000_000),
        ("never_ends_a_timestep", {"budget": 1_000_000}, 1_000_000),
        ("tries_four", {"timesteps": 30}, 120),
    ],
)
def test_a_rehearsal_counts_the_evaluations_of_a_users_rule(rehearsed, rule, settings, evaluations):
    rehearsals, prices = rehearsed(rule, **settings)
    for each in rehearsals:
        assert cell_cost._evaluations_of(each.demand, prices) == pytest.approx(evaluations, rel=0.05)
    assert rehearsals[0].caveat or evaluations < 1_000_000


def test_a_rehearsal_counts_the_searches_of_a_users_gate(rehearsed):
    def searches(rule, **settings):
        rehearsals, _ = rehearsed(rule, seconds=60, timesteps=12, **settings)
        found = [each.demand.searches for each in rehearsals]
        return min(found), max(found)

    assert searches("searches_at_every_fourth") == (3, 3)
    assert searches("searches_after_a_loss") == (2, 12)
    assert searches("searches_within_its_budget", population=30, generations=4, budget=60) == (1, 1)


def test_a_rule_whose_own_time_grows_with_its_record_is_extrapolated(rehearsed):
    """It spins for 2 t milliseconds at timestep t."""
    (rehearsal,), _ = rehearsed("ponders_its_record", seconds=1, timesteps=640)
    assert rehearsal.demand.deciding_seconds == pytest.approx(0.001 * 640 * 639, rel=0.3)


def test_a_plan_bounds_the_disk_of_the_evaluations_that_are_kept(onmar, grid, tmp_path):
    def bound(kept):
        file = tmp_path / "kept.toml"
        file.write_text(f"keep_evaluations = {kept}\n{grid[0].read_text()}")
        assert ("The evaluations will take up to" in onmar("plan", file)[1]) == (kept != "false")
        return json.loads(onmar("plan", file, "--json")[1])["most_evaluations_bytes"]

    on_disk = sum(path.stat().st_size for path in grid[1].glob("evaluations/**/*.parquet"))
    assert on_disk < bound("true") < 3 * on_disk
    assert (bound("false"), 2 * bound(1), bound(5)) == (0, bound("true"), bound("true"))
