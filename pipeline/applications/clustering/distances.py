"""The `distance` gene. Each takes centres as rows and points as columns, and gives a row for each centre.

Points are columns so that NumPy's inner loops run over the many points rather than the few coordinates.
"""

from collections.abc import Callable

import numpy as np

Distance = Callable[[np.ndarray, np.ndarray], np.ndarray]
TINY = 1e-12
_BLOCK = 100_000  # Differences held at once: what stays in a core's own cache.


def squared_euclidean(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    squares = (-2 * centres) @ columns
    squares += np.einsum("kd,kd->k", centres, centres)[:, None]
    squares += np.einsum("dn,dn->n", columns, columns)
    return np.maximum(squares, 0, out=squares)


def euclidean(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.sqrt(squared_euclidean(centres, columns))


def cosine(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    directions = centres / (np.linalg.norm(centres, axis=1, keepdims=True) + TINY)
    return np.maximum(1 - directions @ columns / (np.sqrt(np.einsum("dn,dn->n", columns, columns)) + TINY), 0)


def hamming(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The share of coordinates on opposite sides of zero, which is every feature's mean."""
    high = (centres > 0).astype(columns.dtype)
    points = (columns > 0).astype(columns.dtype)
    return (high.sum(axis=1, keepdims=True) + (1 - 2 * high) @ points) / len(columns)


def _from_gaps(
    centres: np.ndarray, columns: np.ndarray, reduce: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Applies `reduce(gaps, centres)` to the absolute differences (centre, coordinate, point), a block at a time."""
    found = np.empty((len(centres), columns.shape[1]), columns.dtype)
    size = max(1, _BLOCK // columns.size)
    for start in range(0, len(centres), size):
        block = centres[start : start + size, :, None]
        gaps = columns - block
        found[start : start + size] = reduce(np.abs(gaps, out=gaps), block)
    return found


def _sum(gaps: np.ndarray) -> np.ndarray:
    return np.ones(gaps.shape[1], gaps.dtype) @ gaps  # Twice as fast as gaps.sum(axis=1).


def _cubic_norm(gaps: np.ndarray) -> np.ndarray:
    return np.cbrt(np.einsum("kdn,kdn->kn", gaps * gaps, gaps))


def _relative_sum(gaps: np.ndarray, block: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    scale = sizes + (np.abs(block) + TINY)
    return _sum(np.divide(gaps, scale, out=scale))


def manhattan(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return _from_gaps(centres, columns, lambda gaps, _: _sum(gaps))


def minkowski(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of order 3, since orders 1, 2 and infinity are options of their own."""
    return _from_gaps(centres, columns, lambda gaps, _: _cubic_norm(gaps))


def chebyshev(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return _from_gaps(centres, columns, lambda gaps, _: gaps.max(axis=1))


def canberra(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    sizes = np.abs(columns)
    return _from_gaps(centres, columns, lambda gaps, block: _relative_sum(gaps, block, sizes))


def mean(centres: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Of the other seven. Four of them share their differences."""
    sizes = np.abs(columns)
    total = _from_gaps(
        centres,
        columns,
        lambda gaps, block: _sum(gaps) + _cubic_norm(gaps) + gaps.max(axis=1) + _relative_sum(gaps, block, sizes),
    )
    return (total + euclidean(centres, columns) + cosine(centres, columns) + hamming(centres, columns)) / 7


DISTANCES: dict[str, Distance] = {
    "euclidean": euclidean,
    "manhattan": manhattan,
    "minkowski": minkowski,
    "hamming": hamming,
    "cosine": cosine,
    "chebyshev": chebyshev,
    "canberra": canberra,
    "mean": mean,
}


def pairwise(distance: Distance, points: np.ndarray) -> np.ndarray:
    """Exactly symmetric and zero on the diagonal, which rounding alone would not give."""
    upper = np.triu(distance(points, np.ascontiguousarray(points.T)), 1)
    return upper + upper.T
