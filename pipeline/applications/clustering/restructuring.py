"""The `removal`, `merging` and `splitting` genes: operators that change the number of clusters by one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import linkage, to_tree

from .distances import Distance, pairwise
from .membership import best_rows, centroids
from .points import Points
from .seeding import bounded_sample, means_of, nearest


@dataclass(frozen=True)
class Clusters:
    membership: np.ndarray
    train: Points
    distance: Distance
    rng: np.random.Generator

    def sizes(self) -> np.ndarray:
        return self.membership.sum(axis=1)

    def widths(self) -> np.ndarray:
        """The mean distance of each cluster's members from its centroid."""
        far = self.distance(centroids(self.membership, self.train), self.train.columns)
        return np.einsum("kn,kn->k", self.membership, far) / self.sizes()

    def gaps(self) -> np.ndarray:
        """Between centroids, with infinity from each to itself."""
        gaps = pairwise(self.distance, centroids(self.membership, self.train))
        np.fill_diagonal(gaps, np.inf)
        return gaps


def overlapping(clusters: Clusters) -> int:
    """The smaller of the two clusters whose widths are largest against the gap between them."""
    widths = clusters.widths()
    overlap = (widths[:, None] + widths + 1e-9) / (clusters.gaps() + 1e-9)
    return min(divmod(int(overlap.argmax()), len(widths)), key=clusters.sizes().__getitem__)


def widest(clusters: Clusters) -> int:
    return int(clusters.widths().argmax())


def smallest(clusters: Clusters) -> int:
    return int(clusters.sizes().argmin())


def largest(clusters: Clusters) -> int:
    return int(clusters.sizes().argmax())


def random(clusters: Clusters) -> int:
    return int(clusters.rng.integers(len(clusters.membership)))


def ward(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which rows fall to the second branch of a Ward tree."""
    sample = bounded_sample(rows, 2, rng)
    branch = np.zeros(len(sample), int)
    branch[to_tree(linkage(sample, "ward")).right.pre_order()] = 1
    return nearest(means_of(sample, branch), rows.T) == 1


def principal_axis(rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which rows lie beyond the mean along the direction of greatest variance."""
    centred = rows - rows.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1] > 0


Pick = Callable[[Clusters], int]
REMOVALS: dict[str, Pick] = {
    "overlapping": overlapping,
    "widest": widest,
    "smallest": smallest,
    "largest": largest,
    "random": random,
}
MERGINGS: dict[str, Callable[[Clusters], tuple[int, ...]]] = {
    "nearest": lambda clusters: divmod(int(clusters.gaps().argmin()), len(clusters.membership)),
    "smallest": lambda clusters: tuple(np.argsort(clusters.sizes(), kind="stable")[:2]),
    "random": lambda clusters: tuple(clusters.rng.choice(len(clusters.membership), 2, replace=False)),
}
SPLITTINGS = {
    f"{method}-{which}": (divide, REMOVALS[which])
    for method, divide in (("ward", ward), ("principal-axis", principal_axis))
    for which in ("widest", "largest", "random")
}


def remove(clusters: Clusters, option: str) -> np.ndarray:
    """Hands one cluster's images to the nearest of the others."""
    gone = REMOVALS[option](clusters)
    rest = np.delete(clusters.membership, gone, axis=0)
    orphans = np.flatnonzero(clusters.membership[gone])
    homes = nearest(centroids(rest, clusters.train), clusters.train.columns.take(orphans, axis=1), clusters.distance)
    rest[homes, orphans] += clusters.membership[gone, orphans]
    return rest


def merge(clusters: Clusters, option: str) -> np.ndarray:
    kept, gone = sorted(MERGINGS[option](clusters))
    merged = np.delete(clusters.membership, gone, axis=0)
    merged[kept] += clusters.membership[gone]
    return merged


def split(clusters: Clusters, option: str) -> np.ndarray:
    divide, pick = SPLITTINGS[option]
    which = pick(clusters)
    members = np.flatnonzero(best_rows(clusters.membership) == which)
    if len(members) < 2:
        return clusters.membership
    leaving = members[divide(clusters.train.rows[members], clusters.rng)]
    grown = np.vstack([clusters.membership, np.zeros_like(clusters.membership[:1])])
    grown[-1, leaving] = clusters.membership[which, leaving]
    grown[which, leaving] = 0
    return grown
