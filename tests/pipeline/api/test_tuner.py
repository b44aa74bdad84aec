import io
import math
import pickle
import pickletools
import random

import numpy as np
import pytest
import torch

from onmar.pipeline import Diverged, InputError, Interval, Tuner
from onmar.pipeline.approaches import APPROACHES

SPACE = {"pace": Interval(0.01, 1, log=True), "sign": [-1, 1]}


def step(state, design):
    state["place"] += design["sign"] * design["pace"]
    state["draws"].append((random.random(), np.random.rand(), torch.rand(1).item()))  # noqa: NPY002
    return state


def distance(state):
    return abs(state["place"] - 2)


def tuner(step=step, score=distance, **options):
    return Tuner(SPACE, {"place": 0.0, "draws": []}, step, score, **{"timesteps": 8} | options)


def outcome(tuner):
    return tuner.state, tuner.score, tuner.schedule, tuner.trace.filter(regex="(?<!seconds)$").to_json()


@pytest.mark.parametrize("approach", APPROACHES)
def test_every_approach_gives_its_best_state_and_the_schedule_that_led_to_it(approach):
    done = tuner(approach=approach).run()
    assert done.state["place"] == pytest.approx(sum(each["sign"] * each["pace"] for each in done.schedule))
    assert done.score == distance(done.state) == done.trace.validation_score.min()
    assert len(done.state["draws"]) == len(done.schedule) > 0


def test_it_keeps_to_its_budget_in_either_direction_and_leaves_the_first_state_alone():
    calls = []
    first = {"place": 0.0, "draws": []}
    done = Tuner(SPACE, first, lambda *each: calls.append(1) or step(*each), distance, timesteps=10, budget=40).run()
    assert 30 <= len(calls) == done.trace.evaluations.sum() <= 40 and done.score < 0.2
    assert first == {"place": 0.0, "draws": []}
    assert tuner(maximise=True).run().score > 3


def test_it_repeats_from_its_seed_and_leaves_the_global_generators_alone():
    def after_seeding(seed, work):
        random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)  # noqa: NPY002
        return work(), random.random(), np.random.rand(), torch.rand(1).item()  # noqa: NPY002

    first, second = (after_seeding(seed, lambda: outcome(tuner().run())) for seed in (1, 2))
    assert first[0] == second[0] != outcome(tuner(seed=1).run())
    assert first[1:] == after_seeding(1, lambda: None)[1:]
    assert len(set(first[0][0]["draws"])) == len(first[0][2])


@pytest.mark.parametrize("approach", ["frugal", "optuna", "pbt", "onmar-knn", "offmar-knn"])
def test_a_saved_tuner_goes_on_as_if_it_had_never_stopped(approach):
    paused = tuner(approach=approach)
    while paused.remaining:
        file = io.BytesIO()
        torch.save(pickle.loads(pickle.dumps(paused.advance())), file)
        paused = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert outcome(paused) == outcome(tuner(approach=approach).run())


@pytest.mark.parametrize("approach", ["frugal", "optuna", "guarded", "onmar-knn"])
def test_a_pickle_names_only_public_classes_and_a_newer_format_is_refused(approach):
    paused = tuner(approach=approach).advance().advance()
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(paused, 2)) if isinstance(text, str)}
    assert {text.split()[1] for text in texts if text.startswith("onmar.")} == {"Tuner", "Chromosome", "Interval"}
    with pytest.raises(InputError, match="newer onmar"):
        paused.__setstate__(paused.__getstate__() | {"format": 99})


@pytest.mark.parametrize("approach", ["frugal", "baseline", "onmar-knn", "optuna", "pbt"])
def test_a_nan_or_a_divergence_loses_only_its_candidate(approach):
    def fragile(state, design):
        if design["pace"] > 0.7:
            raise Diverged
        return step(state, design)

    done = tuner(fragile, lambda state: math.nan if state["place"] < 0 else distance(state), approach=approach).run()
    assert done.score < 2 and done.trace.diverged.sum() > 0
    with pytest.warns(UserWarning, match="every step diverged"):
        assert math.isnan(tuner(score=lambda _: math.nan, approach=approach).run().score)


def test_an_interrupted_timestep_loses_nothing():
    calls = []

    def interrupted(state, design):
        calls.append(1)
        if len(calls) == 8:
            raise KeyboardInterrupt
        return step(state, design)

    stopped = tuner(interrupted)
    with pytest.raises(KeyboardInterrupt):
        stopped.run()
    assert outcome(stopped.run()) == outcome(tuner().run())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: tuner(lambda *_: None).run(), "should return the state"),
        (lambda: tuner(score=lambda _: [1, 2]).run(), "one number"),
        (lambda: tuner(budget=3), "below timesteps"),
        (lambda: tuner(approach="frugl"), "frugal"),
        (lambda: tuner(maximize=True), "maximise"),
        (lambda: tuner(timesteps=0), "timesteps"),
        (lambda: tuner().run().advance(), "all of its 8"),
        (lambda: Tuner({"kind": [torch.optim.SGD]}, 0, step, distance), "plain numbers or names"),
        (lambda: Tuner({"kind": "sgd"}, 0, step, distance), "list of options"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
