"""The sentences of the first screen."""

import numpy as np
import pandas as pd
import pytest

from onmar.analysis.loading.from_table import study_of_table
from onmar.analysis.loading.study import Study, tidy
from onmar.analysis.page.answers import answers
from onmar.analysis.statistics.results_tables import against_the_reference, main_results


def study_of(levels, runs=30, datasets=1, spread=0.02, metric="accuracy", seconds=None, seed=0):
    rng = np.random.default_rng(seed)
    rows = [
        ("task", f"set{dataset}", name, run, rng.normal(level, spread), metric, (seconds or {}).get(name, 10))
        for dataset in range(datasets)
        for name, level in levels.items()
        for run in range(runs)
    ]
    columns = ["application", "dataset", "approach", "run", "test_score", "metric", "cpu_seconds"]
    return Study("x", tidy(pd.DataFrame(rows, columns=columns)))


def text_of(study):
    answer = answers(study)[0]
    return " ".join([answer.verdict, *answer.details])


@pytest.mark.parametrize(("datasets", "runs"), [(1, 30), (3, 10), pytest.param(20, 1, marks=pytest.mark.slow)])
def test_a_winner_is_seldom_named_without_a_difference_and_mostly_with_one(datasets, runs):
    def named(lead):
        studies = (study_of({"a": 0.7 + lead, "b": 0.7}, runs, datasets, seed=seed) for seed in range(60))
        return np.mean([answers(study)[0].standing.has_winner for study in studies])

    assert named(0) <= 0.1 and named(0.025) >= 0.85


@pytest.mark.parametrize(
    ("metric", "best"), [("rmse", "low"), ("log_loss", "low"), ("r2", "high"), ("roc_auc", "high")]
)
def test_every_better_points_the_way_of_the_metric(metric, best):
    study = study_of({"low": 0.3, "baseline": 0.5, "high": 0.7}, metric=metric)
    assert text_of(study).startswith(f"{best} is the best. On set0, {best} has the {best}est mean")
    assert main_results(study).query("mark != ''").approach.tolist() == [best]
    for row in against_the_reference(study).itertuples():
        assert (row.outcome, row.lead > 0) == (("better", True) if row.approach == best else ("worse", False))


def test_equivalent_is_told_from_too_few_runs():
    assert "is equivalent to" in text_of(study_of({"a": 0.7, "b": 0.7}, spread=0.003))
    assert "too few runs" in text_of(study_of({"a": 0.7, "b": 0.7}, runs=8, spread=0.05, seed=1))


def test_a_cheap_approach_comes_with_its_possible_loss_and_only_if_it_is_close():
    seconds = {"cheap": 1}
    assert "may be up to" in text_of(study_of({"a": 0.71, "cheap": 0.7}, seconds=seconds))
    assert "times as long" not in text_of(study_of({"a": 0.86, "cheap": 0.5}, runs=3, seconds=seconds))


def test_opposite_results_on_two_datasets_name_no_winner():
    first, second = (study_of(levels).results for levels in ({"a": 0.9, "b": 0.5}, {"a": 0.5, "b": 0.6}))
    assert "depends on the dataset" in text_of(Study("x", tidy(pd.concat([first, second.assign(dataset="other")]))))


def test_the_blind_controls_stay_out_of_the_verdict():
    assert "periodic" not in text_of(study_of({"baseline": 0.8, "guarded": 0.7, "periodic": 0.4}))


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("one-score-each", ["strong is the best", "25 of the 25 datasets"]),
        ("five-runs", ["With 5 runs, no lead can pass", "at least 8"]),
    ],
)
def test_the_shared_cases(real_data, name, words):
    text = text_of(study_of_table(real_data.parent / f"cases/results/{name}.csv"))
    assert [each for each in words if each not in text] == []
