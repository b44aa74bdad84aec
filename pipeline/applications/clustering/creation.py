"""The `creation` gene: a whole new set of centres, as many as there are clusters now where the method takes a number.

A search makes hundreds of these on about a hundred points each, where a scikit-learn estimator spends more on its
overhead than on the work. The tests hold these functions to scikit-learn's results.
"""

from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import eigh
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from .distances import Distance, euclidean, pairwise, squared_euclidean
from .membership import from_labels
from .seeding import bounded_sample, lloyd, means_of, nearest, spread_out

Creation = Callable[[np.ndarray, int, Distance, np.random.Generator], np.ndarray]
_BATCHES = 8
_CORE_SIZE = 3
_DAMPING = 0.5


def mini_batch_kmeans(rows: np.ndarray, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    sample = bounded_sample(rows, clusters, rng)
    centres = sample[spread_out(sample, clusters, rng, euclidean)]
    seen = np.zeros((len(centres), 1), np.float32)
    for _ in range(_BATCHES):
        batch = bounded_sample(rows, clusters, rng)
        joined = from_labels(nearest(centres, batch.T), len(centres))
        arrivals = joined.sum(axis=1, keepdims=True)
        seen += arrivals
        centres += (joined @ batch - arrivals * centres) / np.maximum(seen, 1)
    return centres


def mean_shift_modes(sample: np.ndarray, bandwidth: float) -> np.ndarray:
    """Moves every point to the mean of those within `bandwidth`, then keeps the densest of each group of modes."""
    modes = sample
    within = np.zeros(0)
    for _ in range(20):
        before = within
        within = (squared_euclidean(modes, sample.T) <= bandwidth**2).astype(np.float32)
        if np.array_equal(before, within):
            break
        modes = within @ sample / np.maximum(within.sum(axis=1, keepdims=True), 1)
    apart = squared_euclidean(modes, modes.T) > bandwidth**2
    free = np.ones(len(modes), bool)
    kept = []
    for mode in np.argsort(-within.sum(axis=1), kind="stable"):
        if free[mode]:
            kept.append(mode)
            free &= apart[mode]
    return modes[kept]


def mean_shift(rows: np.ndarray, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    sample = bounded_sample(rows, clusters, rng)
    # The typical radius that holds half of a cluster's share of the sample.
    reach = min(len(sample) - 1, max(1, len(sample) // (2 * clusters)))
    bandwidth = np.partition(euclidean(sample, sample.T), reach)[:, reach].mean()
    return mean_shift_modes(sample, bandwidth + 1e-2)


def dbscan_labels(distances: np.ndarray, radius: float) -> np.ndarray:
    """A border point joins its nearest core point, and noise is -1."""
    core = np.flatnonzero((distances <= radius).sum(axis=1) >= _CORE_SIZE)
    if not len(core):
        return np.full(len(distances), -1)
    to_core = distances[:, core]
    _, components = connected_components(to_core[core] <= radius, directed=False)
    return np.where(to_core.min(axis=1) <= radius, components[to_core.argmin(axis=1)], -1)


def dbscan(rows: np.ndarray, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    sample = bounded_sample(rows, clusters, rng)
    distances = pairwise(distance, sample)
    radius = np.quantile(np.partition(distances, _CORE_SIZE - 1)[:, _CORE_SIZE - 1], 0.4)  # 40% are core points.
    return means_of(sample, dbscan_labels(distances, radius))


def exemplars(similarity: np.ndarray, iterations: int = 30) -> np.ndarray:
    """Affinity propagation (Frey and Dueck 2007). The diagonal holds each point's preference."""
    each = np.arange(len(similarity))
    responsibility = np.zeros_like(similarity)
    availability = np.zeros_like(similarity)
    for _ in range(iterations):
        offers = availability + similarity
        favourite = offers.argmax(axis=1)
        rivals = np.repeat(offers[each, favourite, None], len(each), axis=1)
        offers[each, favourite] = -np.inf
        rivals[each, favourite] = offers.max(axis=1)
        responsibility += (1 - _DAMPING) * (similarity - rivals - responsibility)
        support = np.maximum(responsibility, 0)
        support[each, each] = responsibility[each, each]
        from_others = support.sum(axis=0) - support
        update = np.minimum(from_others, 0)
        update[each, each] = from_others[each, each]
        availability += (1 - _DAMPING) * (update - availability)
    evidence = np.diag(availability) + np.diag(responsibility)
    return np.flatnonzero((evidence > 0) | (each == evidence.argmax()))


def affinity_propagation(rows: np.ndarray, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    sample = bounded_sample(rows, clusters, rng)
    distances = pairwise(distance, sample)
    # A little noise breaks ties, between which the messages would swing for ever.
    similarity = -(distances**2) * (1 + 1e-4 * rng.random(distances.shape, dtype=np.float32))
    np.fill_diagonal(similarity, np.median(similarity))
    return means_of(sample, distances[exemplars(similarity)].argmin(axis=0))


def k_medoids(rows: np.ndarray, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    sample = bounded_sample(rows, clusters, rng)
    distances = pairwise(distance, sample)
    medoids = np.array(spread_out(sample, clusters, rng, euclidean))
    for _ in range(10):
        groups = from_labels(distances[medoids].argmin(axis=0), len(medoids))
        groups = groups[groups.any(axis=1)]
        before = medoids
        medoids = np.where(groups > 0, groups @ distances, np.inf).argmin(axis=1)
        if np.array_equal(before, medoids):
            break
    return sample[medoids]


def spectral(rows: np.ndarray, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    """k-means on the leading eigenvectors of a nearest-neighbour graph (Ng, Jordan and Weiss 2001)."""
    sample = bounded_sample(rows, clusters, rng)
    distances = pairwise(distance, sample)
    count = len(sample)
    reach = min(8, count // 2)
    linked = (distances <= np.partition(distances, reach)[:, reach, None]).astype(np.float32)
    affinity = linked + linked.T
    scale = affinity.sum(axis=1) ** -0.5
    vectors = eigh(scale[:, None] * affinity * scale, driver="evd", check_finite=False)[1][:, -clusters:]
    embedded = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)
    return means_of(sample, lloyd(embedded, embedded[spread_out(embedded, clusters, rng, euclidean)]))


def agglomerative(rows: np.ndarray, clusters: int, distance: Distance, rng: np.random.Generator) -> np.ndarray:
    """Average linkage, which unlike Ward's is defined for every distance."""
    sample = bounded_sample(rows, clusters, rng)
    tree = linkage(squareform(pairwise(distance, sample), checks=False), "average")
    return means_of(sample, fcluster(tree, clusters, "maxclust") - 1)


CREATIONS: dict[str, Creation] = {
    "mini-batch-k-means": mini_batch_kmeans,
    "mean-shift": mean_shift,
    "dbscan": dbscan,
    "affinity-propagation": affinity_propagation,
    "k-medoids": k_medoids,
    "spectral": spectral,
    "agglomerative": agglomerative,
}
