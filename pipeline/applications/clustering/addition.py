"""The `addition` gene: how images join clusters.

Each option learns from the membership of `train`, and gives the log affinity of each of `points` to each cluster.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .distances import DISTANCES
from .membership import centroids
from .points import Points

Learned = tuple[np.ndarray, ...]
# Fuzzy c-means with a fuzzifier of 1.2. The usual 2 draws every centroid to the mean in many dimensions.
_SHARPNESS = 10
_RIDGE = 1e-2  # Added to variances. Features have a mean variance of one.


class Addition(NamedTuple):
    learn: Callable[[np.ndarray, Points], Learned]
    affinity: Callable[[Learned, Points, str], np.ndarray]

    def __call__(self, membership: np.ndarray, train: Points, points: Points, distance: str) -> np.ndarray:
        return self.affinity(self.learn(membership, train), points, distance)


def nearest_centroid(learned: Learned, points: Points, distance: str) -> np.ndarray:
    return -_SHARPNESS * np.log(DISTANCES[distance](learned[0], points.columns) + 1e-9)


def learn_diagonal_gaussian(membership: np.ndarray, train: Points) -> Learned:
    sizes = membership.sum(axis=1, keepdims=True)
    means = centroids(membership, train)
    precision = 1 / (np.maximum(membership @ train.squares.T / sizes - means**2, 0) + _RIDGE)
    offset = np.log(sizes) + 0.5 * np.sum(np.log(precision) - precision * means**2, axis=1, keepdims=True)
    return precision * means, 0.5 * precision, offset


def diagonal_gaussian(learned: Learned, points: Points, distance: str) -> np.ndarray:
    linear, quadratic, offset = learned
    return linear @ points.columns - quadratic @ points.squares + offset


def learn_shared_gaussian(membership: np.ndarray, train: Points) -> Learned:
    sizes = membership.sum(axis=1, keepdims=True)
    means = centroids(membership, train).astype(np.float64)
    covariance = (train.scatter - (sizes * means).T @ means) / len(train.rows) + _RIDGE * np.eye(means.shape[1])
    weights = np.linalg.solve(covariance, means.T).T
    offset = np.log(sizes) - 0.5 * np.sum(weights * means, axis=1, keepdims=True)
    return weights.astype(np.float32), offset.astype(np.float32)


def shared_gaussian(learned: Learned, points: Points, distance: str) -> np.ndarray:
    weights, offset = learned
    return weights @ points.columns + offset


def neighbour_vote(learned: Learned, points: Points, distance: str) -> np.ndarray:
    """All that it has learned is each training image's membership."""
    votes = sum(learned[0].take(voter, axis=0) for voter in points.neighbours[distance])
    return np.log(np.ascontiguousarray(np.transpose(votes)) + 1e-9)


VOTE = "neighbour-vote"
ADDITIONS = {
    "nearest-centroid": Addition(lambda membership, train: (centroids(membership, train),), nearest_centroid),
    "diagonal-gaussian": Addition(learn_diagonal_gaussian, diagonal_gaussian),
    "shared-gaussian": Addition(learn_shared_gaussian, shared_gaussian),
    VOTE: Addition(lambda membership, _: (np.ascontiguousarray(membership.T),), neighbour_vote),
}
USE_DISTANCE = frozenset({"nearest-centroid", VOTE})
