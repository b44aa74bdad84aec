"""What Optuna's sampler is told, seen from inside the sampler."""

import math

import numpy as np
import pytest
from optuna.samplers._tpe import sampler

from onmar.pipeline import Interval, Tuner

SPACE = {"rate": Interval(0, 1), "size": [1, 2, 3]}


def tuned(limit, seed, **settings):
    """Each step helps, so no trial ends early unless it is pruned, or diverges at a rate above the limit."""

    def step(state, design):
        return state + design["rate"] if design["rate"] <= limit else math.nan

    return Tuner(SPACE, 0.0, step, float, 12, "optuna", budget=70, maximise=True, seed=seed, **settings).run()


@pytest.mark.parametrize("limit", [0.5, 0.05])
def test_a_trial_that_diverges_at_once_is_never_in_the_good_group(monkeypatch, limit):
    good, bad = [], []
    split = sampler._split_trials

    def watched(*arguments):
        groups = split(*arguments)
        for rates, trials in zip((good, bad), groups, strict=True):
            rates += [trial.params["rate"] for trial in trials]
        return groups

    monkeypatch.setattr(sampler, "_split_trials", watched)
    for seed in range(3):
        tuned(limit, seed)
    assert SPACE["rate"].nearest(max(good)) <= limit < max(bad)


def test_the_budget_is_spent_where_every_trial_diverges():
    with pytest.warns(UserWarning, match="every step diverged"):
        tuner = tuned(-1, 0)
    assert tuner.trace.evaluations.sum() == 70 and np.isnan(tuner.score)
