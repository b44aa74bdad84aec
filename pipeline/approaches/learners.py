"""The three meta-learners, each as a regressor (OnMAR) and as a classifier (OffMAR)."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import sklearn
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from xgboost import XGBClassifier, XGBRegressor

from ..engine.approach import Learner
from ..engine.randomness import seed_from
from .forests import TREES, ClassificationForest, RegressionForest

NEIGHBOURS = 5


def _knn(classify: bool, rows: int, seed: int) -> Any:
    model = KNeighborsClassifier if classify else KNeighborsRegressor
    # The brute-force search rounds a distance of zero to something else, which distance weights magnify.
    return model(min(NEIGHBOURS, rows), weights="distance", algorithm="ball_tree")


def _forest(classify: bool, rows: int, seed: int) -> Any:
    return ClassificationForest(seed) if classify else RegressionForest(seed)


def _xgboost(classify: bool, rows: int, seed: int) -> Any:
    common = {"n_estimators": TREES, "tree_method": "hist", "n_jobs": 1, "random_state": seed}
    # Most designs occur once. At the default weight of 1 no tree could split off so small a class.
    return XGBClassifier(min_child_weight=0, **common) if classify else XGBRegressor(**common)


LEARNERS = {"knn": _knn, "rf": _forest, "xgb": _xgboost}


def _made(learner: Learner, classify: bool, rows: int, rng: np.random.Generator) -> Any:
    return (LEARNERS[learner] if isinstance(learner, str) else learner.load())(classify, rows, seed_from(rng))


def fit_regressor(
    learner: Learner, inputs: np.ndarray, scores: np.ndarray, rng: np.random.Generator
) -> Callable[[np.ndarray], float]:
    predict = _fit(_made(learner, False, len(inputs), rng), inputs, scores)
    return lambda row: float(predict(row))


def fit_classifier(
    learner: Learner, inputs: np.ndarray, classes: np.ndarray, rng: np.random.Generator
) -> Callable[[np.ndarray], int]:
    """`classes` holds every number from 0 to its largest."""
    predict = _fit(_made(learner, True, len(inputs), rng), inputs, classes)
    return lambda row: int(predict(row))


def _fit(model: Any, inputs: np.ndarray, targets: np.ndarray) -> Callable[[np.ndarray], Any]:
    """Standardises the inputs, puts an undefined value at its column's mean, and drops columns that never vary."""
    known = np.ma.masked_invalid(inputs)
    varying = np.ma.filled(known.max(axis=0) > known.min(axis=0), False)
    if not varying.any() or np.ptp(targets) == 0:
        whole = np.issubdtype(targets.dtype, np.integer)
        return lambda row: np.bincount(targets).argmax() if whole else targets.mean()
    mean, spread = known[:, varying].mean(axis=0).data, known[:, varying].std(axis=0).data

    def standardise(rows: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            scaled = (rows[:, varying] - mean) / spread
        return np.where(np.isfinite(scaled), scaled, 0).clip(-1e6, 1e6)  # Trees work in float32.

    # Checking the parameters of each of its trees takes a forest longer than growing them on so few rows.
    with sklearn.config_context(skip_parameter_validation=True, assume_finite=True), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # One example a class is normal here.
        model.fit(standardise(inputs), targets)
    return lambda row: model.predict(standardise(row[None]))[0]
