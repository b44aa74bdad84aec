"""The meta-features of the paper's section 4.1, and the landscape of centroids.

That section names seven probability mass functions, but not their use. We rank the clusters by size, evaluate each
function at the rank of each image's cluster, and take the mean over the images.
"""

from functools import cache

import numpy as np
from scipy import stats

from ...engine.application import Landscape
from . import agreement
from .distances import DISTANCES, euclidean, pairwise
from .matching import contingency, match
from .membership import best_rows, from_labels
from .points import Points

_SAMPLE = 500
_CENTROID_DISTANCES = ("cosine", "euclidean", "minkowski", "manhattan", "hamming")
# The paper names the distributions and not their parameters. Each here starts at 0, the rank of the largest cluster.
_DISTRIBUTIONS = {
    "bernoulli": stats.bernoulli(0.5),
    "laplacian": stats.dlaplace(0.5),
    "zeta": stats.zipf(2, loc=-1),
    "poisson": stats.poisson(3),
    "planck": stats.planck(0.25),
    "logarithmic_series": stats.logser(0.9, loc=-1),
    "yule_simon": stats.yulesimon(1, loc=-1),
}


def names(classes: int) -> tuple[str, ...]:
    return (
        "accuracy",
        "clusters",
        "calinski_harabasz",
        "davies_bouldin",
        "silhouette",
        *agreement.NAMES,
        *(f"pmf_{name}" for name in _DISTRIBUTIONS),
        *(f"centroid_{name}" for name in _CENTROID_DISTANCES),
        *(f"intersection_{label}" for label in range(classes)),
    )


def describe(
    *,
    rows: np.ndarray,
    assigned: np.ndarray,
    truth: np.ndarray,
    classes_of: np.ndarray,
    centres: np.ndarray,
    classes: int,
    rng: np.random.Generator,
) -> dict[str, float]:
    """Of held-out `rows`, the clusters they were `assigned` to, and each cluster's class and centre from train."""
    table = contingency(assigned, truth, len(centres), classes)
    shared = np.bincount(truth[classes_of[assigned] == truth], minlength=classes)
    shares = np.sort(table.sum(axis=1))[::-1] / len(truth)
    sample = rng.permutation(len(rows))[:_SAMPLE]
    with np.errstate(divide="ignore", invalid="ignore"):
        found = {"accuracy": shared.sum() / len(truth), "clusters": len(centres)}
        found |= dict(zip(agreement.NAMES, agreement.scores(table), strict=True))
        found |= separation(rows, assigned)
        found["silhouette"] = silhouette(rows[sample], assigned[sample])
    found |= {f"pmf_{name}": masses @ shares for name, masses in _masses(len(centres)).items()}
    found |= {f"intersection_{label}": count for label, count in enumerate(shared)}
    if len(centres) > 1:
        pairs = np.triu_indices(len(centres), 1)
        found |= {f"centroid_{name}": pairwise(DISTANCES[name], centres)[pairs].mean() for name in _CENTROID_DISTANCES}
    return found


@cache
def _masses(clusters: int) -> dict[str, np.ndarray]:
    return {name: distribution.pmf(np.arange(clusters)) for name, distribution in _DISTRIBUTIONS.items()}


def _groups(assigned: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels renumbered without gaps, their membership, and their sizes."""
    _, labels, sizes = np.unique(assigned, return_inverse=True, return_counts=True)
    return labels, from_labels(labels, len(sizes)), sizes


def separation(rows: np.ndarray, assigned: np.ndarray) -> dict[str, float]:
    labels, groups, sizes = _groups(assigned)
    if not 1 < len(sizes) < len(rows):
        return {}
    centres = groups @ rows / sizes[:, None]
    errors = np.sum((rows - centres[labels]) ** 2, axis=1)
    between = sizes @ np.sum((centres - rows.mean(axis=0)) ** 2, axis=1)
    widths = groups @ np.sqrt(errors) / sizes
    gaps = pairwise(euclidean, centres)
    return {
        "calinski_harabasz": between / (len(sizes) - 1) / (errors.sum() / (len(rows) - len(sizes))),
        "davies_bouldin": np.max((widths[:, None] + widths) / np.where(gaps > 0, gaps, np.inf), axis=1).mean(),
    }


def silhouette(rows: np.ndarray, assigned: np.ndarray) -> float:
    labels, groups, sizes = _groups(assigned)
    if not 1 < len(sizes) < len(rows):
        return np.nan
    totals = groups @ euclidean(rows, rows.T)
    each = np.arange(len(rows))
    own = totals[labels, each] / np.maximum(sizes[labels] - 1, 1)
    totals[labels, each] = np.inf
    other = np.min(totals / sizes[:, None], axis=0)
    return np.where(sizes[labels] > 1, np.nan_to_num((other - own) / np.maximum(own, other)), 0).mean()


def landscape(
    centres: np.ndarray, train: Points, labels: np.ndarray, dimensions: int, rng: np.random.Generator
) -> Landscape:
    """Each coordinate moves one block of the centroids' values along a random line, within the data's range."""
    sample = rng.permutation(len(labels))[: max(_SAMPLE, 5 * len(centres))]
    columns = train.columns.take(sample, axis=1)
    truth = labels[sample]
    block = (np.arange(centres.size) * dimensions // centres.size).reshape(centres.shape)
    reach = rng.choice([-1, 1], centres.shape) * columns.std(axis=1)
    low = train.columns.min(axis=1)
    high = train.columns.max(axis=1)

    def accuracy(moved: np.ndarray) -> float:
        nearest = best_rows(moved @ columns - 0.5 * np.sum(moved * moved, axis=1, keepdims=True))
        return float(np.mean(match(contingency(nearest, truth, len(moved), labels.max() + 1))[nearest] == truth))

    def accuracies(points: np.ndarray) -> np.ndarray:
        moved = np.clip(centres + (2 * points[:, block] - 1) * reach, low, high).astype(np.float32)
        return np.array([accuracy(each) for each in moved])

    return accuracies
