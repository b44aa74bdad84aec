import numpy as np
import pytest

from onmar.pipeline import run_once
from onmar.pipeline.approaches import APPROACHES, learned
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.policies.advice import load_adviser
from onmar.pipeline.policies.training import Run, lessons_of
from onmar.pipeline.storage.evaluations import evaluation_tables

from support import experiment, problem_of, trace_of, untimed


@pytest.fixture
def advised(tmp_path, monkeypatch):
    """Clusters digits with the shipped policy, but with other answers. Gives the end, the problem and the adviser."""

    def run(expected_gains):
        problem = problem_of(experiment(tmp_path, approaches=["learned"], timesteps=20, budget=120))
        adviser = load_adviser(None, problem.policy)
        monkeypatch.setattr(learned, "load_adviser", lambda *_: adviser._replace(expected_gains=expected_gains))
        return run_cell(problem, APPROACHES["learned"], lambda *_: None)[0], problem, adviser

    return run


def test_the_shipped_policy_beats_none_on_a_dataset_that_it_never_saw():
    def mean_score(**policy):
        runs = (
            run_once("clustering", "digits", "learned", run=run, timesteps=12, budget=36, **policy) for run in range(6)
        )
        return np.mean([each.result.validation_score for each in runs])

    assert mean_score() > mean_score(policy=False) + 0.02


def test_the_policy_is_asked_with_the_inputs_that_learning_computes_from_the_table(advised):
    asked = []

    def watched(inputs):
        asked.extend(row.tobytes() for row in inputs)
        return np.ones(len(inputs))

    final, problem, adviser = advised(watched)
    (table,) = evaluation_tables(final.record, Cell("a", "b", "c", 0), problem.metric, with_scores=True)
    examples, _ = lessons_of([Run(table.to_pandas(), problem.metric, 20)], adviser.vocabulary, adviser.facts)
    screened = len({row.tobytes() for row in examples.inputs} & set(asked))
    assert 0.75 * final.evaluations < screened < final.evaluations  # The others were never shown to it.


def test_a_policy_that_expects_nothing_leaves_budget_unspent_and_says_so(advised):
    final, *_ = advised(lambda inputs: np.zeros(len(inputs)))
    assert 5 < final.evaluations < 30 and "expected no further gain" in final.stopped


def test_a_variant_keeps_the_name_learned(tmp_path):
    file = experiment(tmp_path, approaches=["learned"], top={"variants": {"learned": {"approach": "onmar-knn"}}})
    assert load_experiment(str(file)).approach("learned") is APPROACHES["onmar-knn"]


def test_around_a_good_design_and_without_a_policy_it_equals_frugal(tmp_path):
    top = {"datasets": {"digits": {"limit": 200}}}
    problem = problem_of(experiment(tmp_path, "cnn", top=top, training="modern", timesteps=2, budget=6))
    assert untimed(trace_of(problem, "learned")) == untimed(trace_of(problem, "frugal"))
