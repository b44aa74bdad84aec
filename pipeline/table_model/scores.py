"""A model's decisions, and its scores on the held-out rows."""

import math
from collections.abc import Sequence

import numpy as np

from ..engine.application import as_probabilities
from ..engine.metrics import Metric
from ..templates.finish import decided
from ..templates.scoring import scored
from ..templates.text import parse
from ..templates.tree import is_blend


def decisions(template: str, probabilities: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """An older model has no `shares` of the classes."""
    if is_blend(blend := parse(template)):
        return decided(probabilities, blend.parameters, np.array(shares or np.ones(probabilities.shape[1])))
    return probabilities.argmax(axis=1)


def score_of(
    metric: Metric, truth: np.ndarray, outputs: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None
) -> float | None:
    """`outputs` has a column for each class, and `predicted` has classes or values. None if the rows give no score."""
    if metric.needs == "probabilities":
        predicted = as_probabilities(outputs, (len(truth), outputs.shape[1]))
    score = scored(metric, truth, predicted, weights)
    return score if math.isfinite(score) else None


def constant_output(targets: np.ndarray, classes: int, weights: np.ndarray | None) -> np.ndarray:
    """The shares of the classes, or the mean alone."""
    if not classes:
        return np.array([np.average(targets, weights=weights)])
    totals = np.bincount(targets, weights, classes)
    return totals / totals.sum()
