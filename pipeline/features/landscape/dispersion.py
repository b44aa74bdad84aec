"""Whether the best points lie closer together than points at large (Lunacek and Whitley 2006)."""

import numpy as np

_PERCENTS = (2, 5, 10, 25)
NAMES = tuple(
    f"disp.{comparison}_{average}_{percent:02d}"
    for comparison in ("ratio", "diff")
    for average in ("mean", "median")
    for percent in _PERCENTS
)


def features(distances: np.ndarray, values: np.ndarray) -> tuple[float, ...]:
    overall = np.array(_averages(distances))[:, None]
    elites = (values <= cut for cut in np.quantile(values, np.array(_PERCENTS) / 100))
    best = np.array([_averages(distances[elite][:, elite]) for elite in elites]).T
    return (*(best / overall).ravel(), *(best - overall).ravel())


def _averages(distances: np.ndarray) -> tuple[float, float]:
    pairs = distances[np.triu_indices(len(distances), 1)]
    return (pairs.mean(), np.median(pairs)) if len(pairs) else (np.nan, np.nan)
