"""The sentences of the first screen."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from onmar.analysis.loading.from_table import study_of_table
from onmar.analysis.loading.study import Study, tidy
from onmar.analysis.page.answers import answers
from onmar.analysis.page.claims import claim_details
from onmar.analysis.page.evidence import results_section
from onmar.analysis.page.methods import methods
from onmar.analysis.statistics.paper_claims import findings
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


def test_a_control_that_does_best_is_named():
    assert "periodic is the best" in text_of(study_of({"baseline": 0.8, "guarded": 0.7, "periodic": 0.9}))


def changed(study, change):
    return Study("x", tidy(change(study.results)))


def renumbered(rows):
    return rows.assign(run=rows.run + 100 * (rows.approach == "b"))


def test_runs_that_do_not_pair_get_scipys_unpaired_test_and_welchs_interval():
    study = changed(study_of({"a": 0.72, "b": 0.7}, runs=20), lambda rows: renumbered(rows)[3:])
    first, second = (rows.test_score for _, rows in study.results.groupby("approach"))
    contrast = answers(study)[0].standing.judgements[0].contrast
    assert contrast.test.p_two_sided == pytest.approx(stats.mannwhitneyu(first, second).pvalue)
    assert contrast.interval == pytest.approx(stats.ttest_ind(first, second, equal_var=False).confidence_interval())
    assert text_of(study).startswith("a is better than b.") and "unpaired test" in text_of(study)
    paragraph = methods(study, answers(study))
    assert "Mann-Whitney" in paragraph and "Wilcoxon" not in paragraph


def test_an_approach_that_lacks_the_hard_runs_is_compared_on_the_others():
    def with_hard_runs(rows):
        rows = rows.assign(test_score=rows.test_score - 0.3 * (rows.run >= 10))
        return rows[(rows.approach == "b") | (rows.run < 10)]

    text = text_of(changed(study_of({"a": 0.8, "b": 0.85}, spread=0.0001), with_hard_runs))
    assert text.startswith("b is better than a.") and "In the 10 runs that both have, b is 5.0 points ahead" in text


@pytest.mark.parametrize("disaster", [50, 1e30])
def test_one_disaster_makes_an_approach_only_usually_better(disaster):
    study = study_of({"a": 2, "baseline": 2.2}, runs=20, metric="rmse")
    study.results.loc[study.results.approach.eq("a").idxmax(), "test_score"] = disaster
    text = text_of(study)
    assert text.startswith("a is usually better than baseline, but not on average.")
    assert "in 19 of the 20 runs. A few bad runs decide the mean of a" in text
    assert against_the_reference(study).outcome.item() == "usually better, but not on average"


def test_a_dagger_that_no_loss_could_remove_is_a_double_one():
    def marks(runs):
        table = results_section(study_of({"a": 0.9, "b": 0.899, "c": 0.5}, runs, seed=2), []).tables[0]
        return sorted(table.marks.values()), "too few runs" in table.note

    assert marks(5) == (["best", "untested", "untested"], True)
    assert marks(6) == (["best", "tied", "untested"], True)  # c loses every run, but three pairs need seven.
    assert marks(7) == (["best", "tied"], False)


def test_an_undecided_claim_gives_its_effect_its_interval_and_the_runs_that_it_needs():
    study = study_of({"onmar-rf": 0.71, "offmar-rf": 0.7}, runs=8, seed=4)
    (finding,) = (each for each in findings(study) if each.claim == "OnMAR beats OffMAR")
    (sentence,) = claim_details(finding)
    scores = study.results.pivot(index="run", columns="approach", values="test_score")
    gains = 100 * (scores["onmar-rf"] - scores["offmar-rf"])
    low, high = stats.ttest_1samp(gains, 0).confidence_interval()
    assert f"{gains.mean():.1f} points ahead of offmar-rf (95% interval {low:.1f} to {high:.1f} points)" in sentence
    by_the_textbook = (2.8 * gains.std() / gains.mean()) ** 2
    assert by_the_textbook < int(re.search(r"About (\d+) runs", sentence)[1]) < 1.1 * by_the_textbook + 4


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("one-score-each", ["strong is the best", "25 of the 25 datasets"]),
        ("five-runs", ["With 5 runs, no lead can pass", "at least 6", "fewer than 10 runs"]),
        ("unpaired", ["good is better than bad", "unpaired test"]),
        ("one-bad-run", ["a is usually better than b", "A few bad runs decide the mean of a"]),
        ("missing-hard-runs", ["In the 10 runs that both have, b is 5.0 points ahead of a"]),
    ],
)
def test_the_shared_cases(real_data, name, words):
    text = text_of(study_of_table(real_data.parent / f"cases/results/{name}.csv"))
    assert [each for each in words if each not in text] == []
