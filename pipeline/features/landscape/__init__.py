"""Exploratory landscape analysis: the five feature sets of the paper's Table 1, under pflacco's names.

With either engine, three things differ from plain pflacco. The walk starts at the first point and a tie goes to the
first point, where pflacco would choose at random. A flat landscape has no features. The features that measure computing
time are left out.
"""

import math

import numpy as np
from scipy.spatial.distance import pdist, squareform

from . import dispersion, distribution, information, meta_model, nearest_better, reference

NAMES = (*distribution.NAMES, *meta_model.NAMES, *dispersion.NAMES, *information.NAMES, *nearest_better.NAMES)


def latin_hypercube(points: int, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    strata = rng.permuted(np.tile(np.arange(points), (dimensions, 1)), axis=1).T
    return (strata + rng.random((points, dimensions))) / points


def describe(points: np.ndarray, values: np.ndarray, engine: str = "numpy") -> dict[str, float]:
    """Features of distinct `points` whose lower `values` are better. Undefined ones are NaN; all are, if it is flat."""
    values = np.asarray(values, dtype=np.float64)
    if not np.isfinite(values).all() or np.ptp(values) == 0:
        return dict.fromkeys(NAMES, math.nan)
    with np.errstate(divide="ignore", invalid="ignore"):
        found = reference.features(points, values) if engine == "pflacco" else _features(points, values)
    return {name: math.nan if found[name] is None else float(found[name]) for name in NAMES}


def _features(points: np.ndarray, values: np.ndarray) -> dict[str, float]:
    distances = squareform(pdist(points))
    found = (
        *distribution.features(values),
        *meta_model.features(points, values),
        *dispersion.features(distances, values),
        *information.features(distances, values),
        *nearest_better.features(distances, values),
    )
    return dict(zip(NAMES, found, strict=True))
