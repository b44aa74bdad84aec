"""The arguments of `Tuner` that are about states, limits and looking back."""

import doctest
import gc
import inspect
import pickle
import random
import threading
import time
import warnings
import weakref
import zipfile

import numpy as np
import pytest
import torch
from matplotlib import pyplot

from onmar.pipeline import InputError, Interval, Tuner
from onmar.pipeline.api import tuner as tuner_module

import bowl
from bowl import outcome, tuner
from support import ROOT

RULES = ["annealed", "frugal", "baseline"]


def any_rule(approach, **options):
    """Only `annealed` anneals, and only `baseline` has no budget."""
    plain = {"anneal": None, "timesteps": 6, "budget": None}
    return tuner(approach=approach, **({} if approach == "annealed" else plain) | options)


def test_the_docstring_explains_every_argument_and_its_example_runs():
    assert [name for name in inspect.signature(Tuner).parameters if f"    {name}: " not in Tuner.__doc__] == []
    assert doctest.testmod(tuner_module) == (0, 5)


@pytest.mark.parametrize("approach", [*RULES, "optuna", "pbt", "learned", "random-search"])
def test_every_approach_begins_with_the_start_and_has_a_row_for_each_call(approach):
    seen = []
    done = any_rule(approach, step=lambda state, design: seen.append(design) or bowl.step(state, design)).run()
    table = done.evaluations
    assert seen[0] == bowl.START and table[list(bowl.SPACE)].to_dict("records") == seen
    children = table.dropna(subset="parent")
    assert list(children.steps) == [table.steps[parent] + 1 for parent in children.parent]
    assert set(table.steps[table.parent.isna()]) == {1} and done.score in set(table.score)


@pytest.mark.parametrize("approach", [*RULES, "pbt"])
def test_a_fixed_gene_is_the_one_that_the_state_was_built_with(approach):
    def step(state, design):
        assert design["width"] == state[0]
        return state[0], bowl.step(state[1], design)

    done = any_rule(
        approach,
        space=bowl.SPACE | {"width": [8, 16, 32]},
        state=None,
        step=step,
        score=lambda state: bowl.loss(state[1]) + 8 / state[0],
        fixed=["width"],
        build=lambda design: (design["width"], bowl.FIRST + random.random()),
    )
    assert done.state is None
    width = done.run().state[0]
    assert {design["width"] for design in done.schedule} == {width} and width > 8
    assert all(f'"width": {width}' in text for text in done.trace.schedule.dropna())
    assert done.evaluations.width.nunique() > 1 and (done.replay()[1] == done.state[1]).all()


@pytest.mark.parametrize("approach", ["baseline", "onmar-knn", "static"])
def test_a_tuple_reaches_step_as_a_tuple(approach):
    seen = set()

    def step(state, design):
        seen.add(design["betas"])  # A list could not go into a set.
        return state + design["betas"][0]

    done = Tuner({"betas": [(1, (2, 3)), (4, (5, 6))]}, 0, step, float, 4, approach).run()
    assert seen == {(1, (2, 3)), (4, (5, 6))} and done.schedule[-1] == {"betas": (1, (2, 3))}


@pytest.mark.parametrize("approach", RULES)
def test_a_replay_gives_the_tuners_state_and_can_use_another_step(approach):
    done = any_rule(approach).run()
    assert (done.replay() == done.state).all() and bowl.loss(done.replay(bowl.step)) == done.score
    seen = []
    done.replay(lambda state, design: seen.append(design) or state)
    assert seen == done.schedule


def test_no_more_states_are_in_memory_than_max_states_and_the_result_is_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    counts = []

    def step(state, design):
        counts.append(len(Counted.alive))
        state.weights = bowl.step(state.weights, design)
        return state

    def run(**options):
        counts.clear()
        done = any_rule("frugal", state=Counted(), step=step, score=Counted.loss, timesteps=12, **options).run()
        return done.score, done.schedule, done.state.loss(), max(counts), len(list(tmp_path.rglob("*.state")))

    *free, most, files = run()
    assert most > 6 and not files
    for limit in (1, 3):
        gc.collect()
        *bounded, most, files = run(max_states=limit)
        assert bounded == free and most <= limit and 0 < files < 6
    gc.collect()
    assert not list(tmp_path.iterdir())


class Counted:
    alive = weakref.WeakSet()  # noqa: RUF012

    def __new__(cls):
        cls.alive.add(made := super().__new__(cls))
        return made

    def __init__(self):
        self.weights = bowl.FIRST

    def loss(self):
        return bowl.loss(self.weights)


@pytest.mark.parametrize("options", [{}, {"max_states": 1}])
def test_save_and_load_carry_a_state_that_cannot_be_copied(options):
    locked = {
        "state": (threading.Lock(), bowl.FIRST),
        "step": lambda state, design: (state[0], bowl.step(state[1], design)),
        "score": lambda state: bowl.loss(state[1]),
    }
    with pytest.raises(InputError, match="save and load"):
        tuner(**locked)
    done = tuner(**locked, save=lambda state: state[1], load=lambda saved: (threading.Lock(), saved), **options).run()
    assert done.state[0].acquire() and (done.state[1] == tuner().run().state).all()
    assert (done.replay()[1] == done.state[1]).all()


@pytest.mark.parametrize("approach", RULES)
def test_the_same_call_goes_on_from_its_folder(tmp_path, approach):
    def again():
        return any_rule(approach, step=lambda *each: bowl.step(*each), folder=tmp_path, max_states=2, keep_best=2)

    while again().remaining:
        (tmp_path / "states/.half.state.123").touch()
        again().advance()
    whole = any_rule(approach, keep_best=2).run()
    assert outcome(again()) == outcome(whole) and np.array_equal(again().states, whole.states)
    assert len(list((tmp_path / "states").iterdir())) <= 4


def test_a_folder_refuses_another_tuning_a_second_tuner_and_damage(tmp_path):
    first, second = tuner(folder=tmp_path), tuner(folder=tmp_path)
    first.advance()
    with pytest.raises(InputError, match="has gone on"):
        second.advance()
    with pytest.raises(InputError, match="another tuner is running"):
        tuner(folder=tmp_path, callbacks=[lambda _: tuner(folder=tmp_path).advance()]).run()
    with pytest.raises(InputError, match="seed was 0; budget was 30"):
        tuner(folder=tmp_path, seed=1, budget=40)
    assert tuner(folder=tmp_path).remaining == 28
    for file in (tmp_path / "states").iterdir():
        file.write_bytes(b"")
    with pytest.raises(InputError, match="cannot be loaded"):
        tuner(folder=tmp_path).run()
    file.unlink()
    with pytest.raises(InputError, match="is missing"):
        tuner(folder=tmp_path)
    (tmp_path / "tuner.pickle").write_bytes(b"")
    with pytest.raises(InputError, match="cannot be read"):
        tuner(folder=tmp_path)


def test_a_pickle_holds_the_states_that_were_in_files(tmp_path):
    paused = tuner(folder=tmp_path, max_states=1, keep_best=3, callbacks=[lambda _: None])
    for _ in range(12):
        paused.advance()
    loaded = pickle.loads(pickle.dumps(paused))
    assert outcome(paused.run()) == outcome(loaded.run()) and len(loaded.states) == 3


def test_a_pickle_and_a_folder_of_format_2_go_on_to_the_stored_result(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/stored/tuner-2.zip") as archive:
        archive.extractall(tmp_path)
    expected = pickle.loads((tmp_path / "outcome.pickle").read_bytes())
    for stored in (pickle.loads((tmp_path / "tuner.pickle").read_bytes()), bowl.stored(tmp_path / "folder")):
        assert stored.remaining == 35
        assert (stored.run().schedule, stored.score) == expected


def test_a_run_cools_down_before_its_time_limit(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def step(state, design):
        now[0] += 2
        return state + design["rate"]

    done = tuner(state=0, step=step, score=float, maximise=True, budget=500, time_limit=81).run()
    rates = [design["rate"] for design in done.schedule]
    assert 76 <= now[0] <= 81 and not done.remaining and rates[-1] < 0.15 * max(rates)
    with pytest.raises(InputError, match="time limit of 81 seconds"):
        done.advance()


def test_a_caught_exception_fails_only_its_design():
    def step(state, design):
        if design["rate"] > 0.05:
            raise MemoryError("too large")
        return bowl.step(state, design)

    with pytest.raises(MemoryError):
        tuner(step=step).run()
    table = tuner(step=step, catch=(MemoryError,)).run().evaluations
    assert set(table.error[table.rate > 0.05]) == {"MemoryError: too large"}
    assert list(table.score.isna()) == list(table.rate > 0.05) and len(table) == 30


def test_a_callback_sees_each_timestep_and_can_stop_the_run():
    seen = []
    done = tuner(
        callbacks=[lambda each: seen.append(len(each.evaluations)), lambda each: len(seen) == 5 and each.stop()]
    )
    assert done.run().remaining == 25
    assert outcome(done.run()) == outcome(tuner().run()) and seen == list(range(1, 31))


@pytest.mark.parametrize("name", ["score", "loss"])
def test_further_metrics_get_columns(name):
    def score(state):
        metrics = {"steps": 7, "first": torch.tensor(state[0])}
        return metrics | {name: bowl.loss(state)} if name == "score" else {name: bowl.loss(state)} | metrics

    done = tuner(score=score).run()
    best = done.evaluations.loc[done.evaluations.score.idxmin()]
    assert (best[name], best["first"], best.metric_steps) == (tuner().run().score, done.state[0], 7)


def test_the_best_few_states_come_best_first():
    done = tuner(keep_best=4).run()
    assert [bowl.loss(state) for state in done.states] == sorted(set(done.evaluations.score))[:4]
    assert len(tuner().run().states) == 1


def test_the_figure_shows_the_winning_scores_and_schedule():
    done = tuner(space=bowl.SPACE | {"kind": ["a", (1, 2)]})
    pyplot.close(done.plot())
    figure = done.run().plot()
    scores, rate, *others = figure.axes
    assert [each.get_ylabel() for each in others] == ["decay", "kind"] and scores.lines[1].get_ydata()[0] == done.score
    assert list(rate.lines[0].get_ydata()) == [design["rate"] for design in done.schedule]
    pyplot.close(figure)


@pytest.mark.parametrize("approach", RULES)
def test_an_optimiser_outside_the_state_is_named(approach):
    model = torch.nn.Linear(2, 1)
    original = list(model.parameters())

    def step(state, design):
        with torch.no_grad():
            original[0].sub_(design["rate"])
        return state

    with pytest.warns(UserWarning, match="optimiser outside the state") as caught:
        any_rule(approach, state=model, step=step, score=lambda state: state.weight.sum().detach()).run()
    assert len(caught) == 1


@pytest.mark.parametrize("approach", RULES)
def test_a_step_that_ignores_its_design_is_named_and_a_sound_one_is_not(approach):
    with pytest.warns(UserWarning, match="may not be using its design"):
        any_rule(approach, step=lambda state, _: bowl.step(state, bowl.START)).run()
    with warnings.catch_warnings(action="error"):
        any_rule(approach).run()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": {"rat": 0.1}}, "did you mean 'rate'"),
        ({"start": {"rate": 5}}, "rate = 5 is not in Interval"),
        ({"start": 0.1}, "should be a design"),
        ({"anneal": "lr"}, "unknown gene 'lr'"),
        ({"space": bowl.SPACE | {"rate": [0.001, 0.1]}}, "should have an Interval"),
        ({"space": {"rate": Interval(0, 1)}, "start": {"rate": 0}}, "above 0"),
        ({"approach": "pbt"}, "only the approach annealed"),
        ({"fixed": ["wide"]}, "unknown gene 'wide'"),
        ({"fixed": "rate"}, "both fixed and annealed"),
        ({"build": dict}, "state should be None"),
        ({"save": dict}, "both save and load"),
        ({"workers": 0}, "workers should be a whole number"),
        ({"max_states": 1.5}, "max_states should be a whole number"),
        ({"executor": "slurm"}, "method submit"),
        ({"time_limit": "1h"}, "number of seconds"),
        ({"catch": ["MemoryError"]}, "classes of exceptions"),
        ({"callbacks": [3]}, "functions that take the tuner"),
        ({"folder": __file__}, "cannot be made"),
        ({"callback": []}, "did you mean 'callbacks'"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        tuner(**options)
