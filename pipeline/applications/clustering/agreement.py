"""How well clusters agree with classes. All follows from one table, which scikit-learn would build eight times."""

import numpy as np
from scipy.special import gammaln

NAMES = (
    "fowlkes_mallows",
    "adjusted_rand",
    "completeness",
    "homogeneity",
    "v_measure",
    "adjusted_mutual_information",
    "pairs_apart_in_both",
    "pairs_together_in_clusters_only",
    "pairs_together_in_classes_only",
    "pairs_together_in_both",
)


def scores(table: np.ndarray) -> tuple[float, ...]:
    """From the images that each cluster (row) shares with each class (column). Pairs are ordered pairs."""
    table = table[table.any(axis=1)][:, table.any(axis=0)]
    total = table.sum()
    clusters = table.sum(axis=1)
    classes = table.sum(axis=0)
    both, in_clusters, in_classes, pairs = (np.sum(n * (n - 1.0)) for n in (table, clusters, classes, total))
    chance = in_clusters * in_classes / pairs
    of_clusters = _entropy(clusters)
    of_classes = _entropy(classes)
    mutual = of_clusters + of_classes - _entropy(table[table > 0])
    mean = (of_clusters + of_classes) / 2
    expected = _expected_mutual_information(clusters, classes)
    return (
        both / np.sqrt(in_clusters * in_classes),
        (both - chance) / ((in_clusters + in_classes) / 2 - chance),
        mutual / of_clusters if len(clusters) > 1 else 1.0,
        mutual / of_classes,
        mutual / mean,
        (mutual - expected) / (mean - expected),
        pairs - in_clusters - in_classes + both,
        in_clusters - both,
        in_classes - both,
        both,
    )


def _entropy(counts: np.ndarray) -> float:
    shares = counts / counts.sum()
    return -(shares @ np.log(shares))


def _expected_mutual_information(clusters: np.ndarray, classes: np.ndarray) -> float:
    """Over all tables with these margins, in which each entry is hypergeometric (Vinh, Epps and Bailey 2010)."""
    total = clusters.sum()
    log_factorial = gammaln(np.arange(total + 1) + 1)

    def log_choose(n: np.ndarray, k: np.ndarray) -> np.ndarray:
        return log_factorial[n] - log_factorial[k] - log_factorial[n - k]

    expected = 0.0
    for size in clusters:
        counts = np.arange(1, min(size, classes.max()) + 1)
        which, step = np.nonzero((counts <= classes[:, None]) & (counts >= size + classes[:, None] - total))
        other = classes[which]
        shared = counts[step]
        chance = np.exp(log_choose(other, shared) + log_choose(total - other, size - shared) - log_choose(total, size))
        expected += chance @ (shared / total * np.log(total * shared / (size * other)))
    return expected
