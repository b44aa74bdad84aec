"""Distances to the nearest point against distances to the nearest better point (Kerschke et al. 2015)."""

import math

import numpy as np

NAMES = (
    "nbc.nn_nb.sd_ratio",
    "nbc.nn_nb.mean_ratio",
    "nbc.nn_nb.cor",
    "nbc.dist_ratio.coeff_var",
    "nbc.nb_fitness.cor",
)
_NEIGHBOURHOOD = 0.05


def features(distances: np.ndarray, values: np.ndarray) -> tuple[float, ...]:
    count = len(values)
    nearest = np.partition(distances, 1, axis=1)[:, 1]
    eligible = values < values[:, None]
    # A best point has no better one. As in pflacco, it takes an equal one from beyond its own neighbourhood.
    for best in np.flatnonzero(values == values.min()):
        eligible[best] = values == values[best]
        eligible[best, np.argsort(distances[best])[: math.ceil(_NEIGHBOURHOOD * count)]] = False
    reach = np.where(eligible, distances, np.inf)
    has_better = eligible.any(axis=1)
    better = np.where(has_better, reach.min(axis=1), nearest)
    indegree = np.bincount(reach.argmin(axis=1)[has_better], minlength=count)
    ratio = nearest / better
    return (
        nearest.std() / better.std(),
        nearest.mean() / better.mean(),
        np.corrcoef(nearest, better)[0, 1],
        ratio.std(ddof=1) / ratio.mean(),
        np.corrcoef(indegree, values)[0, 1],
    )
