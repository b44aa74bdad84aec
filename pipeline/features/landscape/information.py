"""How rugged a walk through the landscape is (Munoz, Kirley and Halgamuge 2015)."""

from itertools import permutations

import numpy as np

NAMES = ("ic.h_max", "ic.eps_s", "ic.eps_max", "ic.eps_ratio", "ic.m0")
_EPSILONS = np.concatenate([[0], 10 ** np.linspace(-5, 15, 1000)])
_SETTLED = 0.05


def features(distances: np.ndarray, values: np.ndarray) -> tuple[float, ...]:
    tour = _nearest_neighbour_tour(distances)
    slopes = np.diff(values[tour]) / distances[tour[:-1], tour[1:]]
    # A slope below epsilon counts as flat. Epsilons that flatten the same slopes give the same symbols, so the
    # thousand of them need no more rows than there are slopes.
    flattened = np.searchsorted(np.sort(np.abs(slopes)), _EPSILONS)
    _, examples, row_of = np.unique(flattened, return_index=True, return_inverse=True)
    symbols = np.where(np.abs(slopes) < _EPSILONS[examples, None], 0, np.sign(slopes)).astype(np.int8)
    entropy = _entropy(symbols)[row_of]
    partial = _partial_information(symbols)[row_of]
    settled = _EPSILONS[entropy < _SETTLED]
    informative = _EPSILONS[partial > partial[0] / 2]
    return (
        entropy.max(),
        np.log10(settled[0]) if len(settled) else np.nan,
        np.median(_EPSILONS[entropy == entropy.max()]),
        np.log10(informative[-1]) if len(informative) else np.nan,
        partial[0],
    )


def _nearest_neighbour_tour(distances: np.ndarray) -> np.ndarray:
    """From the first point, which in a Latin hypercube is a random one."""
    remaining = distances.copy()
    tour = [0]
    for _ in range(len(distances) - 1):
        remaining[:, tour[-1]] = np.inf
        tour.append(int(remaining[tour[-1]].argmin()))
    return np.array(tour)


def _entropy(symbols: np.ndarray) -> np.ndarray:
    """Of the six ways in which one symbol can follow another."""
    entropy = np.zeros(len(symbols))
    for before, after in permutations((-1, 0, 1), 2):
        share = np.mean((symbols[:, :-1] == before) & (symbols[:, 1:] == after), axis=1)
        entropy -= share * np.log(np.where(share > 0, share, 1)) / np.log(6)
    return entropy


def _partial_information(symbols: np.ndarray) -> np.ndarray:
    """The share of steps at which the walk turns from up to down or back, flat stretches aside."""
    steps = symbols.shape[1]
    last_sloped = np.maximum.accumulate(np.where(symbols != 0, np.arange(steps), 0), axis=1)
    heading = np.take_along_axis(symbols, last_sloped, axis=1)
    return np.sum(heading[:, :-1] * heading[:, 1:] < 0, axis=1) / (steps - 1)
