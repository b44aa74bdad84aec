"""Ways to assign examples to subsets. Each function gives the number of a subset for every example."""

from collections.abc import Sequence

import numpy as np

_TRIES = 20


def round_a_cycle(labels: np.ndarray, cycle: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Class by class and in random order, the examples go round the cycle of subsets."""
    subsets = np.empty(len(labels), int)
    subsets[_shuffled_by_class(labels, rng)] = np.resize(cycle, len(labels))
    return subsets


def by_shares(labels: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Stratified. Every subset gets one example of each class, and a class with too few serves the first subsets."""
    totals = np.zeros(len(shares), int)
    sequence = []
    for size in np.bincount(labels):
        counts = np.maximum(np.floor(shares * size), np.arange(len(shares)) < size).astype(int)
        while counts.sum() > size:
            counts[counts.argmax()] -= 1
        while counts.sum() < size:  # What rounding took from a subset in one class, it gets back in a later one.
            shortfall = shares * (totals.sum() + size) - totals - counts
            counts[np.where(counts < shares * size, shortfall, -np.inf).argmax()] += 1
        totals += counts
        sequence.append(np.repeat(np.arange(len(shares)), counts))
    subsets = np.empty(len(labels), int)
    subsets[_shuffled_by_class(labels, rng)] = np.concatenate(sequence)
    return subsets


def _shuffled_by_class(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled = rng.permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]


def by_groups(
    labels: np.ndarray, groups: np.ndarray, shares: np.ndarray, complete: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Groups with rare classes go first, in random order, each to the subset that is shortest of its classes.

    The first `complete` subsets should have every class. Also gives the classes for which no try achieved that.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    class_sizes = np.bincount(labels)
    labels_by_group = np.split(labels[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])
    contents = [np.unique(own, return_counts=True) for own in labels_by_group]
    rarest = np.array([class_sizes[classes].min() for classes, _ in contents])
    for _ in range(_TRIES):
        counts = np.zeros((len(shares), len(class_sizes)))  # Subset by class.
        subsets = np.empty(len(contents), int)
        for group in np.lexsort((rng.random(len(contents)), rarest)):
            classes, sizes = contents[group]
            absent_classes = (counts[:, classes] == 0).sum(axis=1)
            fullness = (counts[:, classes] + sizes / 2) @ (sizes / class_sizes[classes] ** 2) / shares
            subset = np.lexsort((rng.random(len(shares)), fullness, -absent_classes))[0]
            counts[subset, classes] += sizes
            subsets[group] = subset
        lacking = np.flatnonzero(~counts[:complete].all(axis=0) & (class_sizes > 0))
        if len(lacking) == 0:
            break
    return subsets[groups], lacking


def in_order(groups: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """The groups line up by their first rows, and the line is cut between groups, as near to the shares as it can."""
    _, first_rows, groups, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    line = np.argsort(first_rows)
    middles = np.cumsum(sizes[line]) - sizes[line] / 2
    subsets = np.empty(len(line), int)
    subsets[line] = np.searchsorted(np.cumsum(shares)[:-1] * len(groups), middles)
    return subsets[groups]
