"""A plug-in approach on the terms of the built-in ones."""

from dataclasses import replace

import pytest

from onmar.pipeline import Choice, Keep
from onmar.pipeline.api.checks import breach_in, check_approach
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.approaches.own import own_approach
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.config.plugins import ApproachPlugin
from onmar.pipeline.engine.lineage import Held
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.engine.timestep import CUT_OFF
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.storage.checkpoint import Checkpoint
from onmar.pipeline.storage.tables import summarise

from support import experiment, problem_of, untimed


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    return problem_of(
        experiment(tmp_path_factory.mktemp("own"), budget=20, top={"datasets": {"digits": {"limit": 400}}})
    )


def plugged(rule, **keys):
    return own_approach(ApproachPlugin(source="python:object", given=rule, meta_features=False, **keys))


def run(problem, approach, observe=lambda *_: None, start=None):
    return run_cell(problem, approach, observe, start)[0]


def share(context, moment):
    return context.settings.most_evaluations * (moment.timestep + 1) // context.settings.timesteps - moment.spent()


def random_trials(context, moment):
    """It leaves the best state to onmar."""
    fresh, trial = moment.lineages if moment.timestep else moment.lineages * 2
    rng = context.rng(moment.timestep, "random-search")
    while share(context, moment):
        trial = moment.step(trial, context.space.sample(rng))
        trial = fresh if trial.steps == context.settings.timesteps or trial.diverged else trial
    return Keep([fresh, trial])


def greedy(context, moment):
    rng = context.rng(moment.timestep, "designs")
    try:
        children = moment.evaluate((moment.lineages[0], context.space.sample(rng)) for _ in range(context.options["n"]))
    except Exception:  # A careless rule must not get past the budget by this.
        return Keep(moment.lineages)
    return Keep([max(children, key=lambda child: child.score)])


def wandering(context, moment):
    assert moment.design == (moment.knowledge[-1].design if moment.timestep else None)
    return Choice(context.space.sample(context.rng(moment.timestep, "designs")))


def test_a_copy_of_random_search_gets_exactly_its_results(problem):
    approaches = APPROACHES["random-search"], plugged(random_trials, keeps_to_budget=True)
    theirs, ours = (run(problem, each) for each in approaches)
    assert untimed(ours.trace) == untimed(theirs.trace)
    results = [
        summarise(problem, *each)
        for each in zip(approaches, (Checkpoint(p, "", "") for p in (theirs, ours)), strict=True)
    ]
    assert untimed(results[:1]) == untimed(results[1:]) and results[1].budget == 20


def test_a_rule_is_cut_off_at_its_budget_also_after_a_resume(problem):
    approach, saved = plugged(greedy, keeps_to_budget=True, options={"n": 8}), []

    def save(progress, application):
        lineages = [replace(each, held=Held(application.save(each.state))) for each in progress.lineages]
        saved.append(replace(progress, lineages=tuple(lineages)))

    whole = run(problem, approach, save)
    assert whole.evaluations == 20 and whole.stopped == CUT_OFF
    assert whole.trace[-1].validation_score == max(row.score for row in whole.record)
    in_the_last_batch = next(each for each in saved if each.evaluations == 16 and len(each.tried) == 2)
    assert untimed(run(problem, approach, start=in_the_last_batch).trace) == untimed(whole.trace)


def test_choices_go_on_from_the_last_state_and_only_a_declared_rule_reports_its_best(problem):
    released, declared = (run(problem, plugged(wandering, keeps_to_budget=each)) for each in (False, True))
    assert (released.evaluations, declared.evaluations) == (0, 6)
    assert [row.steps for row in declared.record] == list(range(6))
    scores = [entry.performance for entry in declared.knowledge]
    assert declared.trace[-1].validation_score == max(scores) > scores[-1]
    assert released.trace[-1].validation_score == released.knowledge[-1].performance


@pytest.mark.parametrize("declared", [False, True])
def test_the_check_fails_a_rule_only_if_a_whole_cell_overspends(problem, declared):
    def breach(rule, **keys):
        return breach_in(lambda: check_approach(problem, plugged(rule, keeps_to_budget=declared, **keys)))

    assert "at timestep 5 it asks for more than the budget of 20" in breach(greedy, options={"n": 4})
    assert breach(greedy, options={"n": 3}) is None
    assert (breach(lambda context, moment: Choice(moment.search())) is None) != declared
    assert "budget" in breach(lambda context, moment: Keep([moment.step(moment.lineages[0], moment.search())]))


@pytest.mark.parametrize(
    ("variant", "expected"),
    [
        ({"approach_options": {"rate": [0.1, 0.2], "sizes": [1, 2]}}, ["mine-by-0.1", "mine-by-0.2"]),
        ({"approach_options": {"sizes": [[1], [2, 3]]}}, ["mine-by-1", "mine-by-2-3"]),
        ({"approach_options": {"rat": 1}}, "did you mean 'rate'"),
        ({"approach_options": 3}, "should name an option"),
        ({"approach": "frugal", "approach_options": {"rate": 1}}, "frugal has no options"),
    ],
)
def test_variants_sweep_a_plugins_options(tmp_path, variant, expected):
    plugins = {"approaches": {"mine": {"source": "mine.py:rule", "options": {"rate": 0.5, "sizes": [8]}}}}
    top = {"plugins": plugins, "variants": {"mine-by": {"approach": "mine"} | variant}}
    file = str(experiment(tmp_path, approaches=["mine-by"], top=top))
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            load_experiment(file)
    else:
        assert list(load_experiment(file).approaches) == expected
