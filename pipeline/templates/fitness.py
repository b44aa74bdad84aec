"""How the search judges out-of-fold predictions, alone and in a greedily weighted mean (Caruana et al. 2004)."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..engine.metrics import Metric
from .finish import adjusted

# A "forgiving" log loss caps gross errors, and a "balanced" one also gives rare classes more weight.
StandIn = Literal["squared", "absolute", "log", "forgiving", "balanced"]

# The first pattern that is found in a metric's name decides.
_FOR_NUMBERS: dict[StandIn, str] = {"absolute": "^mae$|absolute|pinball", "squared": ""}
_FOR_CLASSES: dict[StandIn, str] = {
    "log": "log_loss",
    "forgiving": "(?<!balanced_)accuracy|brier|micro|weighted",
    "balanced": "",
}
_PICKS = 25
_SHARPNESSES = (1.0, 0.8, 0.9, 1.1, 1.2, 1.35, 1.5, 1.75, 2.0, 2.5)


def stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows, so that every beginning holds the classes in proportion, and each class has its first row early."""
    order = rng.permutation(len(labels))
    position = np.empty(len(labels))
    for label, size in enumerate(np.bincount(labels)):
        position[labels[order] == label] = np.arange(size) / max(size, 1)
    return order[np.argsort(position, kind="stable")]


@dataclass(frozen=True)
class Judge:
    """A loss stands in for the metric, which may move in coarse steps and may be slow to compute."""

    metric: Metric
    truth: np.ndarray  # Of the held-out rows, fold after fold.
    row_weights: np.ndarray | None = None  # The user's.
    stand_in: StandIn | None = None  # By default, the one that suits the metric.

    def with_other_stand_ins(self) -> list["Judge"]:
        return [replace(self, stand_in=each) for each in self._stand_ins if each != self._stand_in]

    def essence(self, outputs: np.ndarray) -> np.ndarray:
        """One number for each of the first rows, which can be averaged: the true class's probability, or the error."""
        truth = self.truth[: len(outputs)]
        return (outputs[np.arange(len(truth)), truth] if outputs.ndim == 2 else outputs - truth).astype(np.float32)

    def losses(self, essence: np.ndarray) -> np.ndarray:
        weights = self._loss_weights[: essence.shape[-1]]
        if self.metric.needs == "numbers":
            return (np.abs(essence) if self._stand_in == "absolute" else np.square(essence)) * weights
        floor = 1e-3 if self._stand_in == "log" else 0.05
        return -np.log((essence + floor) / (1 + floor)) * weights

    @property
    def _stand_ins(self) -> dict[StandIn, str]:
        return _FOR_NUMBERS if self.metric.needs == "numbers" else _FOR_CLASSES

    @cached_property
    def _stand_in(self) -> StandIn:
        suitable = (each for each, pattern in self._stand_ins.items() if re.search(pattern, self.metric.name))
        return self.stand_in or next(suitable)

    @cached_property
    def _loss_weights(self) -> np.ndarray:
        weights = np.ones(len(self.truth)) if self.row_weights is None else self.row_weights
        if self._stand_in == "balanced":
            weights = weights * np.bincount(self.truth, weights)[self.truth] ** -0.5
        return (weights / weights.mean()).astype(np.float32)

    def weights(self, essences: Sequence[np.ndarray], allows: Callable[[np.ndarray], bool]) -> np.ndarray:
        """How often each is picked, where each pick is the one that most lowers the loss of the mean so far.

        `allows` says whether the members of a mask may stand together. The first pick is made in any case.
        """
        matrix = np.array(essences)
        counts, total = np.zeros(len(matrix), int), np.zeros(matrix.shape[1], np.float32)
        best = np.inf, counts
        for picks in range(1, _PICKS + 1):
            losses = self.losses((total + matrix) / picks).mean(axis=1)
            order = np.argsort(losses, kind="stable")
            allowed = (at for at in order if counts[at] or allows((counts > 0) | (np.arange(len(counts)) == at)))
            pick = next(allowed, order[0])
            counts[pick] += 1
            total += matrix[pick]
            if losses[pick] <= best[0]:
                best = losses[pick], counts.copy()
        return best[1]

    def sharpness(self, probabilities: np.ndarray, shares: np.ndarray) -> float:
        """The one that calibrates a blend."""
        rows = np.arange(len(self.truth))

        def log_loss(sharpness: float) -> float:
            # A few rows that happen to be all right should not make it sure of everything.
            caution = 2 * np.log(sharpness) ** 2 / len(rows)
            given = adjusted(probabilities, sharpness, "none", shares)[rows, self.truth]
            return caution - np.average(np.log(given), weights=self.row_weights)

        return min(_SHARPNESSES, key=log_loss)
