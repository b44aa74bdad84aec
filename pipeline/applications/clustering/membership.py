"""The `membership` and `stopping` genes. A membership has a row for each cluster and a column for each image."""

from collections.abc import Callable

import numpy as np

from .points import Points

_MOVED = 0.02
_VARIANCE_CHANGE = 0.01


def from_labels(labels: np.ndarray, clusters: int) -> np.ndarray:
    return (labels == np.arange(clusters)[:, None]).astype(np.float32)


def best_rows(table: np.ndarray) -> np.ndarray:
    """`table.argmax(axis=0)`, several times faster on a wide table."""
    countdown = np.arange(len(table), 0, -1, dtype=np.int16)[:, None]
    return len(table) - ((table == table.max(axis=0)) * countdown).max(axis=0).astype(np.intp)


def hard(affinity: np.ndarray) -> np.ndarray:
    return from_labels(best_rows(affinity), len(affinity))


def soft(affinity: np.ndarray) -> np.ndarray:
    weights = np.exp(np.maximum(affinity - affinity.max(axis=0), -30))  # Denormal floats would slow every later sum.
    return weights / weights.sum(axis=0)


MEMBERSHIPS = {"hard": hard, "soft": soft}


def without_empty(membership: np.ndarray) -> np.ndarray:
    """Drops the clusters that hold less than half an image."""
    alive = membership.sum(axis=1) >= 0.5
    return membership if alive.all() else membership[alive]


def centroids(membership: np.ndarray, points: Points) -> np.ndarray:
    return membership @ points.rows / membership.sum(axis=1, keepdims=True)


def assignments_settled(before: np.ndarray, after: np.ndarray, points: Points) -> bool:
    return bool(np.abs(after - before).sum() / 2 <= _MOVED * before.shape[1])


def variance_settled(before: np.ndarray, after: np.ndarray, points: Points) -> bool:
    old, new = (centroids(membership, points).var(axis=0).sum() for membership in (before, after))
    return bool(abs(new - old) <= _VARIANCE_CHANGE * old)


STOPPING: dict[str, Callable[[np.ndarray, np.ndarray, Points], bool]] = {
    "assignments": assignments_settled,
    "centroid-variance": variance_settled,
}
