from dataclasses import replace

import numpy as np
import pytest

from onmar.pipeline.applications import APPLICATIONS
from onmar.pipeline.applications.clustering.application import Clustering
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.approaches.offmar import prune
from onmar.pipeline.common.errors import Diverged
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.engine.progress import DivergedEntry, Entry
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.evaluations import evaluation_tables

from support import SMALL_VIDEO, experiment, problem_of, trace_of, untimed

LEARNERS = ("knn", "rf", "xgb")


def course(trace):
    return [(row.design, row.validation_accuracy, row.test_accuracy, row.evaluations) for row in trace]


@pytest.mark.parametrize("learner", LEARNERS)
def test_with_a_threshold_of_zero_onmar_never_searches_after_theta_t(tmp_path, learner):
    trace = trace_of(problem_of(experiment(tmp_path, theta_p=0, theta_t=2)), f"onmar-{learner}")
    assert [row.searched for row in trace] == [True] * 3 + [False] * 3
    assert [row.predicted_accuracy is None for row in trace] == [True] * 3 + [False] * 3
    assert len({row.design for row in trace[2:]}) == 1


@pytest.mark.parametrize("learner", LEARNERS)
def test_with_a_threshold_above_one_onmar_is_the_baseline(tmp_path, learner):
    problem = problem_of(experiment(tmp_path, theta_p=1.01, theta_t=2))
    assert course(trace_of(problem, f"onmar-{learner}")) == course(trace_of(problem))


def test_last_score_predicts_the_last_score_and_half_search_stops_at_theta_t(tmp_path):
    problem = problem_of(experiment(tmp_path, theta_p_relative=0.97, theta_t=2, timesteps=10))
    last, half = (trace_of(problem, name) for name in ("last-score", "half-search"))
    assert [row.predicted_score for row in last[3:]] == [row.validation_score for row in last[2:-1]]
    assert [row.searched for row in last[3:]] == [row.predicted_score < row.theta_p for row in last[3:]]
    assert [row.searched for row in half] == [True] * 3 + [False] * 7
    assert course(last[:3]) == course(half[:3]) == course(trace_of(problem)[:3])


def test_a_relative_threshold_is_a_share_of_the_best_score_up_to_theta_t(tmp_path):
    trace = trace_of(problem_of(experiment(tmp_path, theta_p_relative=0.9, theta_t=2)), "onmar-knn")
    assert trace[-1].theta_p == 0.9 * max(row.validation_accuracy for row in trace[:3])
    assert all(row.searched == (row.predicted_accuracy < row.theta_p) for row in trace[3:])


@pytest.mark.parametrize("learner", LEARNERS)
def test_offmar_searches_on_one_fold_and_replays_survivors_on_the_other(tmp_path, learner):
    trace = trace_of(problem_of(experiment(tmp_path, theta_p_relative=0.9)), f"offmar-{learner}")
    first, second = trace[:6], trace[6:]
    assert [(row.phase, row.searched) for row in trace] == [(1, True)] * 6 + [(2, False)] * 6
    assert {row.design for row in second} <= {
        row.design for row in first if row.validation_accuracy >= trace[-1].theta_p
    }
    assert second[0].elapsed_seconds > first[-1].elapsed_seconds


def test_pruning_keeps_the_best_tenth_when_nothing_reaches_the_threshold():
    knowledge = [Entry(t, (), {}, t / 100) for t in range(20)]
    assert prune(knowledge, 0.17) == (knowledge[17:], False)
    assert prune(knowledge, 0.85) == ([knowledge[19], knowledge[18]], True)


def test_pruning_never_keeps_a_design_whose_step_diverged():
    knowledge = [Entry(0, (), {}, 0.5), DivergedEntry.of(Entry(1, (), {}, 0.5), 0.5)]
    assert prune(knowledge, 0) == (knowledge[:1], False)


def with_other_test_labels(problem):
    labels = problem.dataset.labels.copy()
    # Unless the folds are two halves, fold 1 takes its test part from what fold 2 learns from.
    for number in (1, 2) if problem.setup.data.split == "folds" else (2,):
        fold = problem.folds[number]
        labels[fold.rows["test"]] = np.random.default_rng(0).permutation(fold.labels("test"))
    other = replace(problem, dataset=replace(problem.dataset, labels=labels))
    vars(other)["folds"] = {number: replace(fold, dataset=other.dataset) for number, fold in problem.folds.items()}
    return other


def stored_evaluations(progress, problem):
    tables = evaluation_tables(progress.record, Cell("", "", "", 0), problem.metric, with_scores=True)
    return [row for table in tables for row in table.drop_columns("cpu_seconds").to_pylist()]


@pytest.mark.parametrize("split", ["folds", [0.6, 0.2, 0.2]])
@pytest.mark.parametrize("approach", APPROACHES)
def test_test_labels_change_no_design_and_no_evaluation(tmp_path, approach, split):
    top = {"theta_p_relative": 0.97, "datasets": {"digits": {"split": split}}}
    problem = problem_of(experiment(tmp_path, top=top, theta_t=1, timesteps=4, generations=1))
    cells = [
        run_cell(each, APPROACHES[approach], lambda *_: None)[0] for each in (problem, with_other_test_labels(problem))
    ]
    assert stored_evaluations(cells[0], problem) == stored_evaluations(cells[1], problem) != []
    honest, shuffled = (cell.trace for cell in cells)
    assert [(row.design, row.predicted_accuracy) for row in honest] == [
        (row.design, row.predicted_accuracy) for row in shuffled
    ]
    assert shuffled[-1].test_accuracy < 0.25 and course(honest) != course(shuffled)


@pytest.mark.parametrize("name", [name for name, each in APPLICATIONS.items() if each.splitter.holds_out_test])
def test_test_labels_change_no_design_in_any_application(tmp_path, name):
    small = {"cnn": {"multiply_adds_per_pixel": 500}, "video": SMALL_VIDEO, "templates": {"fit_seconds": 0.05}}
    top = {"datasets": {"digits": {"limit": 400}}, "landscape_points": 50, "theta_p_relative": 0.97}
    settings = {"timesteps": 3, "theta_t": 0, "population": 3, "generations": 1} | small.get(name, {})
    problem = problem_of(experiment(tmp_path, name, top=top, **settings))
    honest, shuffled = (
        run_cell(each, APPROACHES["onmar-knn"], lambda *_: None)[0]
        for each in (problem, with_other_test_labels(problem))
    )
    np.testing.assert_equal(honest.knowledge, shuffled.knowledge)  # The designs, their scores and the meta-features.
    assert stored_evaluations(honest, problem) == stored_evaluations(shuffled, problem) != []
    assert [row.predicted_accuracy for row in honest.trace] == [row.predicted_accuracy for row in shuffled.trace]
    assert [row.test_accuracy for row in honest.trace] != [row.test_accuracy for row in shuffled.trace]


def test_selecting_on_test_lets_its_labels_in(tmp_path):
    problem = problem_of(experiment(tmp_path, select_on="test"))
    assert [row.design for row in trace_of(problem)] != [
        row.design for row in trace_of(with_other_test_labels(problem))
    ]


def test_runs_and_seeds_differ_and_repeat(tmp_path):
    file = experiment(tmp_path)
    first = untimed(trace_of(problem_of(file)))
    assert first == untimed(trace_of(problem_of(file)))
    assert first != untimed(trace_of(problem_of(file, run=1)))
    assert first != untimed(trace_of(problem_of(experiment(tmp_path, top={"seed": 1}))))


def test_a_candidate_that_diverges_is_counted_and_never_chosen(tmp_path, monkeypatch):
    def trial(self, state, design, rng):
        if design["membership"] == "soft":
            raise Diverged
        return self.step(state, design, rng)

    monkeypatch.setattr(Clustering, "trial", trial)
    trace = trace_of(problem_of(experiment(tmp_path, population=8)))
    assert sum(row.diverged for row in trace) > 0
    assert not any("soft" in row.design for row in trace)


def test_the_baseline_pays_for_no_meta_features(tmp_path):
    assert {row.meta_features_seconds for row in trace_of(problem_of(experiment(tmp_path)))} == {0}
