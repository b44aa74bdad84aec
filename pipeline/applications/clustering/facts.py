"""What tells whether a clustering needs a split, a merge or a new start. It uses the training images alone."""

import numpy as np

from .matching import match


def facts(table: np.ndarray) -> dict[str, float]:
    """`table` says how many images each cluster (row) shares with each class (column)."""
    clusters, classes = table.shape
    images = table.sum()
    sizes = np.maximum(table.sum(axis=1), 1)
    matched = match(table)
    right = np.where(matched < 0, 0, table[np.arange(clusters), matched])
    smallest, largest = sizes.argmin(), sizes.argmax()
    found = {
        "classes": classes,
        "clusters_per_class": clusters / classes,
        # The accuracy that would be gained if clusters could share a class, and if classes could share a cluster.
        "split_classes": (table.max(axis=1).sum() - right.sum()) / images,
        "joined_classes": (table.max(axis=0).sum() - right.sum()) / images,
        "smallest_size": sizes[smallest] * classes / images,
        "smallest_right": right[smallest] / sizes[smallest],
        "largest_size": sizes[largest] * classes / images,
        "largest_right": right[largest] / sizes[largest],
        "fewest_right": right.min() * classes / images,
    }
    return {name: round(float(value), 3) for name, value in found.items()}
