"""From clusters to classes, one to one."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def contingency(assigned: np.ndarray, truth: np.ndarray, clusters: int, classes: int) -> np.ndarray:
    """How many images each cluster (row) shares with each class (column)."""
    return np.bincount(assigned * classes + truth, minlength=clusters * classes).reshape(clusters, classes)


def match(table: np.ndarray) -> np.ndarray:
    """Each cluster's class under the Hungarian method. A cluster left over gets -1, and its images count as wrong."""
    classes = np.full(len(table), -1)
    matched, to = linear_sum_assignment(table, maximize=True)
    classes[matched] = to
    return classes
