"""A model's scores on the held-out rows."""

import numpy as np

from ..engine.application import as_probabilities
from ..engine.metrics import Metric


def score_of(metric: Metric, truth: np.ndarray, outputs: np.ndarray) -> float | None:
    """`outputs` has a column for each class, or one for the predicted value. None if the rows cannot give a score."""
    if metric.name in ("roc_auc", "r2") and len(np.unique(truth)) < 2:
        return None
    if metric.needs == "numbers":
        return float(metric.function(truth, outputs[:, 0]))
    if metric.needs == "classes":
        return float(metric.function(truth, outputs.argmax(axis=1)))
    return float(metric.function(truth, as_probabilities(outputs, (len(truth), outputs.shape[1]))))


def constant_outputs(targets: np.ndarray, classes: int, rows: int) -> np.ndarray:
    constant = np.bincount(targets, minlength=classes) / len(targets) if classes else [targets.mean()]
    return np.tile(constant, (rows, 1))
