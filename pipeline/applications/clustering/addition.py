"""The `addition` gene: how images join clusters.

Each option learns from the membership of `train`, and gives the log affinity of each of `points` to each cluster.
"""

from collections.abc import Callable

import numpy as np

from .distances import DISTANCES
from .membership import centroids
from .points import Points

Addition = Callable[[np.ndarray, Points, Points, str], np.ndarray]
# Fuzzy c-means with a fuzzifier of 1.2. The usual 2 draws every centroid to the mean in many dimensions.
_SHARPNESS = 10
_RIDGE = 1e-2  # Added to variances. Features have a mean variance of one.


def nearest_centroid(membership: np.ndarray, train: Points, points: Points, distance: str) -> np.ndarray:
    return -_SHARPNESS * np.log(DISTANCES[distance](centroids(membership, train), points.columns) + 1e-9)


def diagonal_gaussian(membership: np.ndarray, train: Points, points: Points, distance: str) -> np.ndarray:
    sizes = membership.sum(axis=1, keepdims=True)
    means = centroids(membership, train)
    precision = 1 / (np.maximum(membership @ train.squares.T / sizes - means**2, 0) + _RIDGE)
    offset = np.log(sizes) + 0.5 * np.sum(np.log(precision) - precision * means**2, axis=1, keepdims=True)
    return (precision * means) @ points.columns - (0.5 * precision) @ points.squares + offset


def shared_gaussian(membership: np.ndarray, train: Points, points: Points, distance: str) -> np.ndarray:
    sizes = membership.sum(axis=1, keepdims=True)
    means = centroids(membership, train).astype(np.float64)
    covariance = (train.scatter - (sizes * means).T @ means) / len(train.rows) + _RIDGE * np.eye(means.shape[1])
    weights = np.linalg.solve(covariance, means.T).T
    offset = np.log(sizes) - 0.5 * np.sum(weights * means, axis=1, keepdims=True)
    return weights.astype(np.float32) @ points.columns + offset.astype(np.float32)


def neighbour_vote(membership: np.ndarray, train: Points, points: Points, distance: str) -> np.ndarray:
    by_image = np.ascontiguousarray(membership.T)
    votes = sum(by_image.take(voter, axis=0) for voter in points.neighbours[distance])
    return np.log(np.ascontiguousarray(np.transpose(votes)) + 1e-9)


ADDITIONS: dict[str, Addition] = {
    "nearest-centroid": nearest_centroid,
    "diagonal-gaussian": diagonal_gaussian,
    "shared-gaussian": shared_gaussian,
    "neighbour-vote": neighbour_vote,
}
USE_DISTANCE = frozenset({"nearest-centroid", "neighbour-vote"})
