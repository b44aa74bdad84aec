"""A timestep's row of meta-features: the paper's Table 1, then the application's own."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..config.settings import Method
from ..datasets.splits import Fold
from ..features import landscape
from .application import Application

COMMON_NAMES = ("imbalance", "classes", "instances", "timestep", *landscape.NAMES)


def feature_names(application: Application[Any]) -> tuple[str, ...]:
    return (*COMMON_NAMES, *application.feature_names)


def meta_features(
    application: Application[Any],
    state: Any,
    fold: Fold,
    method: Method,
    timestep: int,
    rng: Callable[..., np.random.Generator],
) -> tuple[float, ...]:
    """In the order of `feature_names`, with NaN for what is undefined."""
    labels = fold.labels("train")
    values: dict[str, float] = {"instances": len(labels), "timestep": timestep}
    if not fold.is_regression:
        values |= {"imbalance": imbalance(labels), "classes": fold.classes}
    sampler = rng(timestep, "landscape")
    accuracy_at = application.landscape(state, method.landscape_dimensions, sampler)
    if accuracy_at is not None:
        points = landscape.latin_hypercube(method.landscape_points, method.landscape_dimensions, sampler)
        # Landscape analysis takes lower to be better, so it is given the error.
        values |= landscape.describe(points, 1 - accuracy_at(points), method.landscape_engine)
    values |= application.meta_features(state, method.select_on, rng(timestep, "meta-features"))
    row = (float(values.get(name, math.nan)) for name in feature_names(application))
    return tuple(value if math.isfinite(value) else math.nan for value in row)


def imbalance(labels: np.ndarray) -> float:
    """One minus the entropy of the classes as a share of its maximum: 0 when they are balanced."""
    _, sizes = np.unique(labels, return_counts=True)
    shares = sizes / len(labels)
    return max(0.0, float(1 + shares @ np.log(shares) / np.log(len(sizes))))
