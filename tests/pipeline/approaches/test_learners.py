import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from onmar.pipeline.approaches.forests import ClassificationForest
from onmar.pipeline.approaches.learners import LEARNERS, fit_classifier, fit_regressor


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_learner_finds_the_signal_among_undefined_and_constant_features(learner):
    rng = np.random.default_rng(0)
    signal = rng.random(60)
    inputs = np.column_stack([1e9 * signal, np.full(60, np.nan), np.ones(60), np.where(signal > 0.9, np.inf, signal)])
    predict = fit_regressor(learner, inputs, signal, rng)
    assert predict(np.array([0.3e9, 5, np.nan, 0.3])) == pytest.approx(0.3, abs=0.06)
    classify = fit_classifier(learner, inputs, (signal > 0.5).astype(int), rng)
    assert [classify(np.array([1e9 * x, np.nan, 1, x])) for x in (0.2, 0.8)] == [0, 1]


@pytest.mark.parametrize("learner", LEARNERS)
def test_one_example_a_class_is_enough(learner):
    inputs = np.arange(4.0)[:, None]
    classify = fit_classifier(learner, inputs, np.arange(4), np.random.default_rng(0))
    assert [classify(row) for row in inputs] == [0, 1, 2, 3]


def test_the_forest_predicts_as_scikit_learns_does():
    rng = np.random.default_rng(0)
    inputs, asked = rng.random((40, 5)), rng.random((30, 5))
    scores = inputs[:, 0] * inputs[:, 1] + 0.05 * rng.random(40)
    ours, theirs = (
        fit_regressor("rf", inputs, scores, rng),
        RandomForestRegressor(500, random_state=0).fit(inputs, scores),
    )
    assert np.abs([ours(row) for row in asked] - theirs.predict(asked)).mean() < 0.015


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_the_classification_forest_predicts_as_scikit_learns():
    rng = np.random.default_rng(0)
    inputs = rng.integers(4, size=(60, 3)) / 3  # Rows repeat, so that leaves hold several classes and votes tie.
    classes = rng.permutation(60) % 45
    new = np.vstack([inputs, rng.random((200, 3))])
    ours = ClassificationForest(7)
    ours.fit(inputs, classes)
    assert list(ours.predict(new)) == list(
        RandomForestClassifier(100, random_state=7).fit(inputs, classes).predict(new)
    )
