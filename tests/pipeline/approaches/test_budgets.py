"""The approaches that keep several lineages under a budget."""

import json
import runpy

import numpy as np
import pytest

from onmar.pipeline import Application, Chromosome, Diverged, Interval, load_results, run_once
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine.loop import run_cell

from plugins import counter
from support import ROOT, SMALL_VIDEO, experiment, problem_of, trace_of

BUDGETED = [name for name, approach in APPROACHES.items() if approach.keeps_to_a_budget]
TARGETS = np.zeros(60), np.tile([1.0, 1.0, 1.0, 1.001], 15)


class Walk(Application):
    """It predicts one number, which each step moves towards 1 by a share that is largest at rate = 0.01."""

    space = Chromosome({"rate": Interval(1e-5, 1, log=True), "size": Interval(1, 9, integer=True), "on": [[0], [1]]})
    steps = 0

    def start(self):
        return np.zeros(1)

    def step(self, state, design, rng):
        Walk.steps += 1
        if design["rate"] > 0.3:
            raise Diverged
        return state + (1 - state) * 0.2 * np.exp(-((np.log10(design["rate"]) + 2) ** 2))

    def predict(self, state, part):
        return np.repeat(state, len(self.fold.rows[part]))

    def save(self, state):
        return {"at": state}

    def load(self, arrays):
        return arrays["at"]


def walk(approach, application=Walk, **settings):
    return run_once(application, (TARGETS[0][:, None], TARGETS[1]), approach, task="regression", **settings)


@pytest.mark.parametrize("approach", BUDGETED)
@pytest.mark.parametrize("budget", [8, 15, 50])
def test_the_budget_is_spent_and_every_real_step_is_counted(approach, budget):
    Walk.steps = 0
    run = walk(approach, timesteps=8, budget=budget)
    assert Walk.steps == run.result.evaluations == run.result.budget == budget
    assert run.result.stopped is None


@pytest.mark.parametrize("approach", BUDGETED)
def test_the_error_never_rises_and_the_schedule_leads_to_the_reported_state(approach):
    run = walk(approach, timesteps=8, budget=50)
    assert run.trace.validation_score.is_monotonic_decreasing
    state = np.zeros(1)
    for design in run.schedule:
        state = Walk.step(None, state, design, None) if design["rate"] <= 0.3 else state
    assert run.predict([[0.0]]) == state and 0 < len(run.schedule) <= 8
    assert [json.loads(text) for text in run.trace.schedule.dropna()] == list(run.schedule)


@pytest.mark.parametrize("approach", sorted(set(BUDGETED) - {"random-search"}))
def test_it_beats_random_search_where_there_is_something_to_learn(approach):
    def error(name):
        return np.mean([walk(name, timesteps=10, budget=40, run=run).result.test_score for run in range(8)])

    assert error(approach) < error("random-search")


@pytest.mark.parametrize("approach", BUDGETED)
def test_a_budget_that_the_space_cannot_fill_is_explained(tmp_path, approach):
    final = run_cell(problem_of(counter(tmp_path, timesteps=2, budget=200)), APPROACHES[approach], lambda *_: None)[0]
    assert final.evaluations < 150 and "no more designs" in final.stopped


@pytest.mark.parametrize("approach", BUDGETED)
@pytest.mark.parametrize("name", ["cnn", "video", "templates"])
def test_it_runs_on_every_application(tmp_path, name, approach):
    small = {"cnn": {"multiply_adds_per_pixel": 500}, "video": SMALL_VIDEO, "templates": {"fit_seconds": 0.03}}
    top = {"datasets": {"digits": {"limit": 200}}}
    trace = trace_of(problem_of(experiment(tmp_path, name, top=top, timesteps=2, budget=14, **small[name])), approach)
    assert 11 <= sum(row.evaluations for row in trace) <= 14


@pytest.mark.parametrize("name", ["clustering", "cnn"])
def test_a_design_is_assembled_from_its_own_parameters(tmp_path, name):
    space, rng = problem_of(experiment(tmp_path, name)).application(2).space, np.random.default_rng(0)
    for design in (space.sample(rng) for _ in range(20)):
        values = space.parameters(design)
        assert space.assemble(lambda name, options, values=values: values[name]) == design


def test_optuna_chooses_among_random_designs_of_a_space_without_parameters():
    class Opaque:
        mutant_share = 0
        sample = staticmethod(Walk.space.sample)

    run = walk("optuna", type("Own", (Walk,), {"space": Opaque()}), timesteps=4, budget=40)
    assert run.result.evaluations == 40 and run.result.test_score < 0.6


def test_a_plugin_keeps_and_drops_lineages():
    run = walk(runpy.run_path(ROOT / "examples/halving.py")["halving"], timesteps=10)
    assert list(run.trace.lineages) == list(run.trace.evaluations) == [8, 8, 8, 4, 4, 4, 2, 2, 2, 1]


def test_the_examples_surrogate_learns_from_its_cells_evaluations():
    example = ROOT / "examples/surrogate.py"
    assert len(example.read_text().splitlines()) < 40
    surrogate = runpy.run_path(example)["surrogate"]
    seen = []

    def watched(context, moment):
        kept = surrogate(context, moment)
        seen[:] = moment.evaluations()
        return kept

    assert walk(watched, timesteps=12, budget=72).result.evaluations == len(seen) == 72
    is_good = [0.003 < each.design["rate"] < 0.03 for each in seen]  # A fifth of random designs are.
    assert np.mean(is_good[:18]) < 0.4 and np.mean(is_good[-24:]) > 0.7


def test_a_plugin_keeps_a_name_that_a_later_release_gave_to_an_approach(tmp_path, run):
    top = {"plugins": {"approaches": {"pbt": f"{ROOT}/examples/patient.py:gate"}}}
    run(experiment(tmp_path, approaches=["pbt"], top=top), tmp_path / "out")
    assert load_results(tmp_path / "out").budget.isna().all()


def test_the_missing_extra_is_named(tmp_path, onmar, monkeypatch):
    monkeypatch.setattr("onmar.pipeline.storage.preparation.find_spec", lambda name: None)
    status, _, message = onmar("plan", experiment(tmp_path, approaches=["optuna"]))
    assert status == 2 and "onmar[optuna]" in message
