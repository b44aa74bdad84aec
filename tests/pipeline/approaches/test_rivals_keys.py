"""The keys that only `pbt` or `optuna` reads."""

from itertools import groupby

import pytest

from onmar.pipeline import Interval, Tuner
from onmar.pipeline.experiment.file import load_experiment

from support import experiment

SPACE = {"rate": Interval(0, 1)}


def climb(path, design):
    return (*path, design["rate"])


def paths_tried(approach, **settings):
    """Each is the rates that led to a state, whose score is their sum."""
    paths = []

    def score(path):
        paths.append(path)
        return sum(path)

    Tuner(SPACE, (), climb, score, 9, approach, maximise=True, **settings).run()
    return paths


@pytest.mark.parametrize(("interval", "expected"), [(1, set(range(1, 9))), (3, {3, 6}), (9, set())])
def test_pbt_replaces_members_only_after_each_interval(interval, expected):
    paths = paths_tried("pbt", budget=36, pbt_interval=interval)
    changed_at = {len(path) - 1 for path in paths if len(path) > 1 and path[-1] != path[-2]}
    assert changed_at == expected and len(paths) == 36


def test_hyperband_lets_some_poor_trials_run_on():
    def poor_and_long(pruner):
        trials = [list(steps)[-1] for _, steps in groupby(paths_tried("optuna", budget=150, optuna_pruner=pruner), min)]
        return [trial for at, trial in enumerate(trials) if len(trial) > 1 and _is_poor(trial, trials[:at])]

    assert poor_and_long("hyperband") and not poor_and_long("halving")


def _is_poor(trial, earlier):
    return sum(other[0] > trial[0] for other in earlier) > len(earlier) / 2


def test_the_keys_are_stored_only_where_they_are_used_and_the_most_specific_level_wins(tmp_path):
    def stored(top, **application):
        setup = load_experiment(str(experiment(tmp_path, top=top, **application))).setups["clustering/digits"]
        return {key: value for key, value in setup.as_record()["settings"].items() if key.startswith(("pbt", "optuna"))}

    assert stored({}) == stored({"pbt_interval": 1, "optuna_pruner": "halving"}) == {}
    assert stored({"pbt_interval": 2, "optuna_pruner": "Hyperband"}, pbt_interval=3) == {
        "pbt_interval": 3,
        "optuna_pruner": "hyperband",
    }
    assert stored({"datasets": {"digits": {"pbt_interval": 4}}}, pbt_interval=3) == {"pbt_interval": 4}
