"""Scorers and row weights."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

from onmar.pipeline import TemplateClassifier, TemplateRegressor, TemplateSearchClassifier, TemplateSearchRegressor
from onmar.pipeline.engine.metrics import METRICS
from onmar.pipeline.templates.finish import Finish
from onmar.pipeline.templates.fitness import Judge
from onmar.pipeline.templates.scoring import Task, metric_for, scored
from onmar.pipeline.templates.text import parse
from onmar.pipeline.templates.tuning import Tuning

pytestmark = [pytest.mark.filterwarnings("error::UserWarning"), pytest.mark.usefixtures("few_candidates")]


def frauds(rows, seed):
    """With the true chance of each. About a tenth are frauds."""
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(rows, 2))
    chances = expit(1.5 * inputs[:, 0] - 3)
    return inputs, np.where(rng.random(rows) < chances, "fraud", "ok"), chances


TRAIN, (NEW, TRUTH, CHANCES) = frauds(2000, 0)[:2], frauds(6000, 1)


def searched(scoring, inputs=TRAIN[0], targets=TRAIN[1], **more):
    kind = TemplateSearchRegressor if targets.dtype.kind == "f" else TemplateSearchClassifier
    return kind(3600, 1, 0, scoring=scoring).fit(inputs, targets, **more)


@pytest.mark.parametrize("name", [name for name in metrics.get_scorer_names() if not name.endswith("_samples")])
def test_every_named_scorer_gives_what_scikit_learn_gives(name):
    inputs, weights = NEW[:200], np.linspace(0.5, 1.5, 200)
    if is_regression := any(word in name for word in ("error", "deviance", "variance", "r2")):
        truth = 9 + inputs[:, 0] + np.sin(inputs[:, 1])
        model, task = LinearRegression().fit(inputs, truth), Task(truth)
    else:
        truth = np.digitize(inputs[:, 0] + np.sin(9 * inputs[:, 1]), [0, 1] if "top_k" in name else [0])
        model, task = LogisticRegression().fit(inputs, truth), Task(truth, np.unique(truth))
    metric = metric_for(name, task)
    outputs = model.predict_proba(inputs) if metric.needs == "probabilities" else model.predict(inputs)
    expected = metrics.get_scorer(name)(model, inputs, truth)
    assert metric.signed(scored(metric, truth, outputs, None)) == pytest.approx(expected)
    assert (metric.needs == "numbers") == is_regression
    if metric.name in METRICS:
        expected = metrics.get_scorer(name)(model, inputs, truth, sample_weight=weights)
        assert metric.signed(scored(metric, truth, outputs, weights)) == pytest.approx(expected)


def cost(truth, predicted):
    return np.mean(20 * ((truth == "fraud") & (predicted == "ok")) + ((truth == "ok") & (predicted == "fraud")))


@pytest.mark.parametrize(
    ("scoring", "scorer", "best_threshold"),
    [
        ("balanced_accuracy", metrics.get_scorer("balanced_accuracy"), 0.1),
        ("f1", metrics.make_scorer(metrics.f1_score, pos_label="fraud"), 0.2),
        (*[metrics.make_scorer(cost, greater_is_better=False)] * 2, 1 / 21),
    ],
)
def test_a_scorer_moves_the_decision_and_leaves_the_probabilities_calibrated(scoring, scorer, best_threshold):
    found = searched(scoring)
    best = scorer._sign * scorer._score_func(TRUTH, np.where(best_threshold < CHANCES, "fraud", "ok"), **scorer._kwargs)
    assert scorer(found, NEW, TRUTH) > best - 0.05 * abs(best)
    assert np.abs(found.predict_proba(NEW)[:, 0] - CHANCES).mean() < 0.025
    assert list(TemplateClassifier(found.template_, 0).fit(*TRAIN).predict(NEW)) == list(found.predict(NEW))


def test_rare_ones_among_several_classes_are_favoured_in_the_decision_alone():
    labels, truth = (
        np.where(rows[:, 1] > 0, each, np.char.replace(each, "ok", "fine")) for rows, each in (TRAIN, (NEW, TRUTH))
    )
    plain, tuned = (searched(scoring, targets=labels) for scoring in ("accuracy", "balanced_accuracy"))
    scorer = metrics.get_scorer("balanced_accuracy")
    assert scorer(tuned, NEW, truth) > scorer(plain, NEW, truth) + 0.03
    assert tuned.predict_proba(NEW)[:, 1].mean() < 0.7 * np.mean(tuned.predict(NEW) == "fraud")
    assert tuned.predict_proba(NEW)[:, 1].mean() == pytest.approx(np.mean(labels == "fraud"), abs=0.025)


def test_average_precision_is_of_the_rarer_class_unless_one_is_named_as_the_positive():
    assert searched("average_precision").cv_score_ < 0.6
    assert searched("average_precision", targets=np.where(TRAIN[1] == "ok", "yes", "no")).cv_score_ > 0.95


def test_the_scorer_chooses_among_blends_only_on_broad_evidence():
    truth = np.random.default_rng(0).integers(2, size=500)
    metric = metric_for("f1", Task(truth, np.arange(2)))
    tuning = Tuning(Judge(metric, truth), Finish(parse("Blend{1 * Tree}").parameters, np.full(2, 0.5)))

    def wrong_in_the_first(rows):
        return np.eye(2)[truth ^ (np.arange(500) < rows)] * 0.6 + 0.2

    assert tuning.best(wrong_in_the_first(100), {}, [wrong_in_the_first(99), wrong_in_the_first(50)]) == 1
    assert tuning.best(wrong_in_the_first(100), {}, [wrong_in_the_first(98)]) is None


def test_a_scorer_that_the_stand_in_cannot_follow_picks_its_own_member():
    def smoothness(model, inputs, truth):
        return len(np.unique(model.predict_proba(inputs))) * -1.0

    assert searched(smoothness).leaderboard_.set_index("template").weight["Tree(depth=3)"] == 1


def test_a_pinball_loss_predicts_its_quantile_in_the_targets_unit():
    noise = np.random.default_rng(0).normal(size=2000)
    targets = 500 + 100 * (TRAIN[0][:, 0] + noise)
    found = searched(
        metrics.make_scorer(metrics.mean_pinball_loss, greater_is_better=False, alpha=0.9), targets=targets
    )
    assert np.mean(found.predict(TRAIN[0]) > targets) == pytest.approx(0.9, abs=0.02)
    assert found.cv_score_ == pytest.approx(-17.5, rel=0.1)


def test_a_deviance_gets_predictions_above_zero():
    counts = np.random.default_rng(0).poisson(np.exp(TRAIN[0][:, 0])).astype(float)
    found = searched("neg_mean_poisson_deviance", targets=counts)
    assert found.predict(NEW).min() > 0 and 0.8 < found.cv_score_ < 1.6


@pytest.mark.parametrize(
    ("scoring", "cause"),
    [
        ("f_1", "did you mean 'f1'"),
        (["f1", "roc_auc"], "the name of one metric"),
        ("neg_mean_squared_error", "no metric for classification"),
        ("f1_samples", "cannot be computed"),
        (metrics.make_scorer(metrics.f1_score), "pos_label=1 is not a valid label"),
        (metrics.make_scorer(metrics.hinge_loss, response_method="decision_function"), "decision_function"),
        (lambda model, inputs, truth: model.score(inputs[:5], truth[:5]), "it reads X"),
        (metrics.accuracy_score, "cannot be computed"),
    ],
)
def test_a_scorer_that_cannot_work_is_refused_before_the_search(scoring, cause):
    with pytest.raises(ValueError, match=cause):
        searched(scoring)


def test_binary_f1_is_refused_for_three_classes():
    with pytest.raises(ValueError, match=r"f1 is for two classes.*use f1_macro"):
        searched("f1", targets=np.arange(2000) % 3)


@pytest.mark.parametrize(
    "template", ["Logistic", "Blend{1 * GradientBoosting(depth=1, rate=0.3)}", "Bagging{KNN(k=30)}", None]
)
def test_weights_change_the_odds_as_copies_of_the_rows_would(template):
    model = TemplateClassifier(template, 0) if template else TemplateSearchClassifier(3600, 1, 0)
    model.fit(*TRAIN, sample_weight=np.where(TRAIN[1] == "fraud", 8e-9, 1e-9))
    expected = 8 * CHANCES / (8 * CHANCES + 1 - CHANCES)
    assert model.predict_proba(NEW)[:, 0].mean() == pytest.approx(expected.mean(), abs=0.05)


def test_the_score_is_weighted_and_a_scorer_without_weights_says_so():
    inputs = TRAIN[0]
    targets = inputs[:, 0] + np.where(inputs[:, 1] > 0, np.random.default_rng(0).normal(size=2000), 0)
    assert searched("rmse", targets=targets, sample_weight=np.where(inputs[:, 1] > 0, 1, 99)).cv_score_ < 0.12
    with pytest.warns(UserWarning, match="cost takes no sample_weight"):
        searched(metrics.make_scorer(cost, greater_is_better=False), sample_weight=1 + (inputs[:, 0] > 0))


@pytest.mark.parametrize(
    "model", [TemplateRegressor("BlendRegressor{1 * Sine}", 0), TemplateSearchRegressor(3600, 1, 0)]
)
def test_rows_without_weight_are_left_out_and_equal_weights_are_none(model):
    table, targets, groups = pd.DataFrame(NEW[:120]), NEW[:120, 0].copy(), np.arange(120) // 3
    expected = model.fit(table[30:], targets[30:], groups[30:]).predict(table)
    targets[:30] = 1e9
    np.testing.assert_array_equal(model.fit(table, targets, groups, 7 * (groups >= 10)).predict(table), expected)


@pytest.mark.parametrize(
    ("weights", "cause"), [([1, -1, 1], "is -1 in row 1"), ([1, np.nan, 1], "NaN"), ([1], "3 rows")]
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(ValueError, match=cause):
        TemplateRegressor().fit(NEW[:3], [1.0, 2, 3], sample_weight=weights)
