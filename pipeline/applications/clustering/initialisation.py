"""The `initialisation` gene: the first clustering, as a label for each training image."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.cluster import Birch, cluster_optics_xi
from sklearn.exceptions import ConvergenceWarning

from .distances import Distance, euclidean, pairwise
from .points import Points
from .seeding import bounded_sample, lloyd, means_of, nearest, spread_out

Initialisation = Callable[[Points, int, Distance, np.random.Generator], np.ndarray]
_CORE_SIZE = 3


def random(train: Points, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    return rng.integers(clusters, size=len(train.rows))


def one_cluster(train: Points, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    return np.zeros(len(train.rows), int)


def kmeans_plus_plus(train: Points, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    return nearest(train.rows[spread_out(train.rows, clusters, rng, distance)], train.columns, distance)


def birch(train: Points, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    sample = bounded_sample(train.rows, clusters, rng)
    radius = 0.4 * np.sqrt(sample.var(axis=0).sum()) + 1e-6
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer clusters than asked for is a result like any other.
        labels = Birch(threshold=radius, n_clusters=clusters).fit_predict(sample)
    return nearest(means_of(sample, labels), train.columns, distance)


def optics_labels(distances: np.ndarray) -> np.ndarray:
    """scikit-learn's OPTICS, whose own ordering validates its input anew for every point and takes 30 times as long."""
    count = len(distances)
    steps = np.maximum(distances, np.partition(distances, _CORE_SIZE - 1)[:, _CORE_SIZE - 1, None]).astype(np.float64)
    reach = np.full(count, np.inf)
    reached_from = np.full(count, -1)
    waiting = np.ones(count, bool)
    order = []
    for _ in range(count):
        point = int(np.where(waiting, reach, np.inf).argmin())
        order.append(point)
        waiting[point] = False
        closer = waiting & (steps[point] < reach)
        reach[closer] = steps[point, closer]
        reached_from[closer] = point
    with np.errstate(divide="ignore", invalid="ignore"):  # Equal images are at a distance of zero.
        return cluster_optics_xi(
            reachability=reach, predecessor=reached_from, ordering=np.array(order), min_samples=_CORE_SIZE, xi=0.02
        )[0]


def optics(train: Points, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    sample = bounded_sample(train.rows, clusters, rng)
    labels = optics_labels(pairwise(distance, sample))
    return nearest(means_of(sample, labels)[: 2 * clusters], train.columns, distance)


def bisecting_kmeans(train: Points, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    """Halves the cluster with the largest squared error, until there are enough."""
    labels = np.zeros(len(train.rows), int)
    errors = [1.0]
    for new in range(1, clusters):
        worst = int(np.argmax(errors))
        members = np.flatnonzero(labels == worst)
        rows = train.rows[members]
        second = lloyd(rows, rows[spread_out(rows, 2, rng, euclidean)]) == 1
        if not second.any():
            break
        labels[members[second]] = new
        errors[worst], new_error = (float(half.var(axis=0).sum() * len(half)) for half in (rows[~second], rows[second]))
        errors.append(new_error)
    return labels


INITIALISATIONS: dict[str, Initialisation] = {
    "random": random,
    "one-cluster": one_cluster,
    "k-means++": kmeans_plus_plus,
    "birch": birch,
    "optics": optics,
    "bisecting-k-means": bisecting_kmeans,
}
