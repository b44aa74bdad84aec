from dataclasses import dataclass, replace

import pytest

from onmar.pipeline.engine.application import Application, Score
from onmar.pipeline.engine.space import Chromosome
from onmar.pipeline.experiment.problem import Problem

from support import experiment, problem_of, trace_of


class Hill(Application):
    """Climbing pays until timestep 14. From then on it loses ground, and only resting keeps the score."""

    space = Chromosome({"move": ("climb", "rest"), "colour": range(5), "size": range(5)})

    def start(self):
        return 0, 0.8

    def step(self, state, design, rng):
        t, score = state
        return t + 1, score + (design["move"] == "climb") * (0.005 if t < 14 else -0.04)

    trial = step

    def score(self, state, part):
        return Score(state[1], state[1])

    def predict(self, state, part):
        raise AssertionError("its score needs no predictions")


@dataclass(frozen=True)
class OnTheHill(Problem):
    def application(self, fold):
        return Hill(self.settings, self.folds[fold], self.rng("setup"))


@pytest.fixture
def hill(tmp_path):
    problem = problem_of(experiment(tmp_path, timesteps=20, population=10, generations=3, theta_p=0.6))
    return OnTheHill(problem.setup, problem.dataset, 0)


def test_onmar_falls_into_the_trap_of_figure_6b_and_guarded_leaves_it(hill):
    trapped, guarded, baseline = (trace_of(hill, name) for name in ("onmar-xgb", "guarded", "baseline"))
    assert all(not row.searched and row.predicted_accuracy > row.validation_accuracy for row in trapped[14:])
    assert trapped[-1].test_accuracy == pytest.approx(0.87 - 6 * 0.04)
    assert guarded[-1].test_accuracy == pytest.approx(baseline[-1].test_accuracy) == 0.87


def test_guarded_counts_every_trial_and_keeps_to_its_share(tmp_path, monkeypatch):
    problem, trials = problem_of(experiment(tmp_path, timesteps=20, population=10, generations=3)), []
    application = type(problem.application(2))
    monkeypatch.setattr(application, "trial", lambda *given: trials.append(1) or application.step(*given))
    spent = sum(row.evaluations for row in trace_of(problem, "guarded"))
    assert spent == len(trials)
    assert 0.2 < spent / sum(row.evaluations for row in trace_of(problem)) < 0.35


def test_the_controls_search_when_their_names_say(hill):
    def searches(name, problem=hill):
        return [row.timestep for row in trace_of(problem, name) if row.searched]

    assert searches("static") == [0]
    assert searches("periodic") == [0, 2, 5, 9, 12, 15, 19]
    drawn = [searches("random-gate", replace(hill, run=run)) for run in range(12)]
    assert len(set(map(tuple, drawn))) == 12 and sum(len(each) - 1 for each in drawn) / (12 * 19) == pytest.approx(
        0.3, abs=0.07
    )
