import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_classification, make_friedman1
from sklearn.utils.estimator_checks import parametrize_with_checks

from onmar.pipeline import (
    TemplateClassifier,
    TemplateRegressor,
    TemplateSearchClassifier,
    TemplateSearchRegressor,
)
from onmar.pipeline.engine.metrics import METRICS
from onmar.pipeline.templates import budget, search
from onmar.pipeline.templates.fitness import Judge
from onmar.pipeline.templates.portfolio import portfolio
from onmar.pipeline.templates.text import parse

IRIS = load_iris(return_X_y=True)
QUICK = {
    "classifier": ["Logistic", "GradientBoosting(rate=0.3)", "KNN"],
    "regressor": ["Linear", "GradientBoostingRegressor(rate=0.3)", "KernelRidge(centres=50)"],
}


def expected_failures(estimator):
    reason = (
        "A weight of 3 is not exactly three copies of a row: copies would fall into different folds and samples, "
        "and would count in the scaling of the columns. A weight of 0 is exactly no row, which test_scoring.py checks."
    )
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [TemplateClassifier("Stacking(members=2){?; NaiveBayes}"), TemplateRegressor()],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks_pass_on_a_given_template(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [TemplateSearchClassifier(3600, 1), TemplateSearchRegressor(3600, 1)], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks_pass_on_the_search(estimator, check, small):
    check(estimator)


@pytest.fixture
def small(monkeypatch):
    """A generation has three candidates, and the first ones are quick."""
    monkeypatch.setattr(search, "GENERATION", 3)
    monkeypatch.setattr(search, "portfolio", lambda role, rows: [parse(text, role) for text in QUICK[role]])


def test_a_generation_limit_makes_the_search_repeatable_with_any_number_of_threads(small):
    first, second = (TemplateSearchClassifier(3600, 3, 7, n_jobs=jobs).fit(*IRIS) for jobs in (1, 2))
    assert first.template_ == second.template_ and first.generations_ == 3 and first.score(*IRIS) > 0.93
    assert np.array_equal(first.predict_proba(IRIS[0]), second.predict_proba(IRIS[0]))


def test_the_templates_text_trains_the_same_model_again(small):
    inputs, targets = make_friedman1(200, random_state=0)
    found = TemplateSearchRegressor(3600, 1, 0).fit(inputs, targets)
    again = TemplateRegressor(found.template_, 0).fit(inputs, targets)
    assert found.template_.count("*") > 1 and found.score(*make_friedman1(200, random_state=1)) > 0.7
    np.testing.assert_allclose(again.predict(inputs), found.predict(inputs), rtol=1e-5)


def test_only_the_blends_members_are_trained_on_the_later_folds_and_the_text_still_trains_them(monkeypatch):
    inputs, labels = make_classification(4000, 6, n_informative=4, random_state=0)
    first = ["Logistic", "FeatureMachine(centres=80)", "ScaledNetwork(units=16, rounds=6)", "Tree(depth=1)"]
    monkeypatch.setattr(search, "GENERATION", 4)
    monkeypatch.setattr(search, "portfolio", lambda role, rows: [parse(text, role) for text in first])
    monkeypatch.setattr(budget, "_FEWEST_CANDIDATES", 10**6)
    found = TemplateSearchClassifier(3600, 1, 0).fit(inputs, labels)
    board = found.leaderboard_
    assert set(board.rows[board.weight > 0]) == {4000} and board.set_index("template").rows["Tree(depth=1)"] == 800
    again = TemplateClassifier(found.template_, 0).fit(inputs, labels)
    np.testing.assert_allclose(again.predict_proba(inputs), found.predict_proba(inputs), atol=1e-5)


def test_a_fold_that_could_not_be_finished_is_left_out_of_the_template(small, monkeypatch):
    inputs, targets = make_friedman1(4000, random_state=0)
    finish = search.with_next_fold
    monkeypatch.setattr(budget, "_FEWEST_CANDIDATES", 10**6)
    monkeypatch.setattr(search, "with_next_fold", lambda *given: finish(*given) if len(given[-1].models) < 2 else None)
    with pytest.warns(UserWarning, match="not repeatable"):
        found = TemplateSearchRegressor(3600, 1, 0).fit(inputs, targets)
    assert found.template_.startswith("BlendRegressor(trained=2)")
    again = TemplateRegressor(found.template_, 0).fit(inputs, targets)
    np.testing.assert_allclose(again.predict(inputs), found.predict(inputs), rtol=1e-5)


def test_without_generations_it_trains_the_portfolios_templates_and_no_others():
    inputs, targets = make_friedman1(300, random_state=0)
    first, second = (TemplateSearchRegressor(generations=0, random_state=0).fit(inputs, targets) for _ in range(2))
    tried = {parse(text, "regressor").without("rounds") for text in first.leaderboard_.template}
    assert first.generations_ == 0 and len(tried) > 1 and tried <= set(portfolio("regressor", 300))
    assert first.template_ == second.template_ and first.score(*make_friedman1(300, random_state=1)) > 0.85


def test_the_weights_cancel_opposite_errors_and_leave_out_a_useless_member():
    rng = np.random.default_rng(0)
    error = rng.normal(size=300)
    judge = Judge(METRICS["rmse"], np.zeros(300))
    counts = judge.weights([error, -2 * error, 5 + rng.normal(size=300)], lambda _: True)
    assert counts[0] == 2 * counts[1] > 0 == counts[2]


def test_a_column_of_a_hundred_categories_is_learned_and_one_of_noise_is_not_believed(small):
    rng = np.random.default_rng(0)
    codes = rng.integers(100, size=(2400, 2))
    table, labels = pd.DataFrame(codes).map("w{}".format), rng.permutation(100)[codes[:, 0]] % 2
    assert TemplateSearchClassifier(3600, 1, 0).fit(table[:2000], labels[:2000]).score(table[2000:], labels[2000:]) == 1
    assert TemplateSearchClassifier(3600, 1, 0).fit(table[[1]][:400], labels[:400]).cv_score_ < 0.6


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%b %d, %Y"])
def test_dates_are_numbers_in_any_spelling(spelling):
    days = pd.Series(pd.date_range("2020-01-01", periods=400))
    table, targets = pd.DataFrame({"day": days.dt.strftime(spelling)}), np.arange(400.0)
    model = TemplateRegressor("BlendRegressor{1 * Linear}", 0).fit(table[::2], targets[::2])
    assert model.score(table[1::2], targets[1::2]) > 0.999


def test_groups_are_held_out_whole(small):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 5)
    inputs, labels = rng.normal(size=(80, 4))[groups], rng.integers(2, size=80)[groups]
    leaking, honest = (TemplateSearchClassifier(3600, 1, 0).fit(inputs, labels, each) for each in (None, groups))
    assert leaking.cv_score_ > 0.95 and honest.cv_score_ < 0.7


def test_ordered_rows_are_judged_on_the_last_ones_and_then_all_are_learned(small):
    inputs = np.random.default_rng(0).normal(size=(300, 1))
    labels = (inputs[:, 0] > 0) ^ (np.arange(300) >= 240)
    assert TemplateSearchClassifier(3600, 1, 0, ordered=True).fit(inputs, labels).cv_score_ < 0.2
    assert TemplateSearchClassifier(3600, 1, 0).fit(inputs, labels).cv_score_ > 0.7


def test_a_metric_of_the_other_task_is_refused():
    with pytest.raises(ValueError, match="'rmse' is no metric for classification"):
        TemplateSearchClassifier(scoring="rmse").fit(*IRIS)


def test_with_no_time_at_all_it_still_answers_and_says_that_it_cannot_be_repeated():
    with pytest.warns(UserWarning, match="not repeatable"):
        assert TemplateSearchClassifier(0.01, 50, 0).fit(*IRIS).score(*IRIS) > 0.9


def test_words_gaps_and_rare_classes_need_no_preparation(small):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"colour": rng.choice(["red", "blue", None], 120), "size": rng.choice([1, 2, np.nan], 120)})
    labels = np.where(table.colour == "red", "stop", "go").astype(object)
    labels[0] = "rare"
    model = TemplateSearchClassifier(3600, 1, 0).fit(table, labels)
    assert list(model.predict(pd.DataFrame({"colour": ["red", "blue"], "size": [np.nan, 9]}))) == ["stop", "go"]
    assert model.predict_proba(pd.DataFrame({"colour": ["never seen"], "size": [1]})).sum() == pytest.approx(1)
