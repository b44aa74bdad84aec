"""`annealed`, on loops whose best plan can be worked out on paper."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from onmar.pipeline import Diverged, Interval, Tuner
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine.loop import run_cell

import bowl
from bowl import outcome, tuner
from support import experiment, problem_of


def runs_of(done):
    table = done.evaluations
    return table[table.parent.isna()]


def test_a_loop_that_keeps_gaining_gets_one_deep_run_at_a_higher_rate_that_cools_down():
    def step(state, design):
        return state[0] + design["rate"] / (1 + (design["rate"] / 0.03) ** 2), design["rate"]

    done = tuner(state=(0, 0), step=step, score=lambda state: state[0], maximise=True, budget=90).run()
    rates = [design["rate"] for design in done.schedule]
    assert len(runs_of(done)) == 1 and len(rates) > 70 and 0.015 < max(rates) < 0.06
    assert all(first > second for first, second in pairwise(rates[-25:])) and rates[-1] < 0.05 * max(rates)


@pytest.mark.parametrize("decays", [Interval(0, 1), [0, 0.1, 0.3, 0.5, 0.7, 0.9]])
def test_a_loop_that_overfits_gets_several_runs_of_which_one_is_the_users_own(decays):
    def step(state, design):
        return state[0] + design["rate"], design["decay"]

    def loss(state):
        return 1 / (1 + 30 * state[0]) + state[0] * (1.05 - state[1])

    space = bowl.SPACE | {"decay": decays}
    done = tuner(space, (0, 0), step, loss, start={"rate": 0.01, "decay": 0.1}, budget=200).run()
    table = done.evaluations
    assert list(runs_of(done).decay[:2]) == [0.1, 0.5] and done.schedule[-1]["decay"] > 0.4
    assert table.steps[(table.rate == 0.01) & (table.decay == 0.1)].max() > 12


def test_a_high_rate_is_judged_after_cooling_down():
    """While it is hot, each higher rate scores worse than the one below it."""

    def step(state, design):
        return state[0] + design["rate"], design["rate"]

    done = tuner(state=(0, 0), step=step, score=lambda state: state[0] - 5 * state[1], maximise=True, budget=90).run()
    assert done.evaluations.rate[30] > 0.1


@pytest.mark.parametrize("anneal", ["rate", None])
def test_it_recovers_from_a_start_that_diverges(anneal):
    def step(weights, design):
        if design["rate"] > 0.1:
            raise Diverged
        return bowl.step(weights, design)

    assert tuner(step=step, start={"rate": 1}, anneal=anneal, budget=90).run().score < 0.5


@pytest.mark.filterwarnings("ignore:.*all scored exactly 0")
def test_it_climbs_through_rates_that_change_no_accuracy():
    def step(state, design):
        return state + design["rate"]

    done = tuner(state=0, step=step, score=lambda state: math.floor(10 * state), maximise=True, budget=90).run()
    assert done.score > 50


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("budget", [1, 2, 3, 5, 8, 13])
def test_any_budget_is_kept_to_and_a_pickle_goes_on_from_any_timestep(budget, workers):
    with ThreadPoolExecutor(1) as executor:
        paused = tuner(budget=budget, workers=workers)
        while paused.remaining:
            paused.executor = executor
            paused = pickle.loads(pickle.dumps(paused.advance()))
        assert outcome(paused) == outcome(tuner(budget=budget, workers=workers, executor=executor).run())
    assert 0 < len(paused.evaluations) <= budget


def test_a_space_of_one_design_ends_early():
    done = Tuner({"rate": Interval(1, 1)}, 0, lambda state, _: state + 1, float, 5, anneal="rate", budget=50).run()
    assert len(done.evaluations) < 10 and done.score == 1


def test_an_experiment_anneals_the_gene_that_an_application_names(tmp_path):
    (tmp_path / "own.py").write_text("""
import numpy as np
from onmar.pipeline import Application, Chromosome, Interval

class Own(Application):
    space = Chromosome({"rate": Interval(0.01, 1, log=True)}, start={"rate": 0.1}, anneal="rate")

    def start(self):
        return np.zeros(1)

    def step(self, state, design, rng):
        return state + design["rate"]

    def predict(self, state, part):
        labels = self.fold.labels(part)
        return np.where(np.arange(len(labels)) < 20 * state[0], labels, (labels + 1) % 10)
""")
    top = {"plugins": {"applications": {"own": "own.py:Own"}}, "runs": 1}
    file = experiment(tmp_path, "own", approaches=["annealed"], top=top, timesteps=24, budget=24)
    record = run_cell(problem_of(file), APPROACHES["annealed"], lambda *_: None)[0].record
    rates = [each.design["rate"] for each in record]
    assert rates[0] == 0.1 and max(rates) >= 0.9 and rates[-1] < 0.2 * max(rates) and len(rates) == 24


def test_without_a_gene_to_anneal_noise_does_not_end_the_users_own_run():
    def step(state, design):
        return state + 1

    def score(state):
        return 0.01 * state + math.sin(state * state)

    with pytest.warns(UserWarning, match="may not be using its design"):
        table = tuner(state=0, step=step, score=score, maximise=True, anneal=None, budget=300).run().evaluations
    assert table.steps[(table.rate == 0.001) & (table.decay == 0.1)].max() == 30
