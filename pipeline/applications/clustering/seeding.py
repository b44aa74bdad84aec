"""What the methods that make clusters from nothing have in common."""

import numpy as np

from .distances import Distance, squared_euclidean
from .membership import best_rows, from_labels


def bounded_sample(rows: np.ndarray, clusters: int, rng: np.random.Generator) -> np.ndarray:
    """For methods whose cost grows with the square of the number of points."""
    return rows[rng.choice(len(rows), min(len(rows), max(128, 4 * clusters)), replace=False)]


def means_of(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A centre for each label, largest group first. The label -1 is noise; if all is noise, it is one group."""
    if labels.max() < 0:
        return rows.mean(axis=0, keepdims=True)
    groups = from_labels(labels, labels.max() + 1)
    sizes = groups.sum(axis=1)
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    return groups[order] @ rows / sizes[order, None]


def nearest(centres: np.ndarray, columns: np.ndarray, distance: Distance = squared_euclidean) -> np.ndarray:
    return best_rows(-distance(centres, columns))


def spread_out(rows: np.ndarray, count: int, rng: np.random.Generator, distance: Distance) -> list[int]:
    """k-means++: each next row is drawn in proportion to its squared distance from those already drawn."""
    columns = np.ascontiguousarray(rows.T)
    chosen = [int(rng.integers(len(rows)))]
    gaps = np.full(len(rows), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, distance(rows[chosen[-1:]], columns)[0] ** 2)
        gaps[chosen[-1]] = 0
        cumulative = np.cumsum(gaps)
        if cumulative[-1] == 0:
            break
        chosen.append(int(np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")))
    return chosen


def lloyd(rows: np.ndarray, centres: np.ndarray, iterations: int = 5) -> np.ndarray:
    """Labels after a few steps of k-means."""
    columns = np.ascontiguousarray(rows.T)
    for _ in range(iterations):
        centres = means_of(rows, nearest(centres, columns))
    return nearest(centres, columns)
