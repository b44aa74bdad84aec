"""How the search judges out-of-fold predictions, alone and in a greedily weighted mean (Caruana et al. 2004)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..engine.metrics import METRICS, Metric
from .grammar import Role

_SCORERS = {"neg_log_loss": "log_loss", "neg_root_mean_squared_error": "rmse", "neg_mean_absolute_error": "mae"}
_FLOOR = 1e-4  # No class gets a probability of nothing.
_BALANCE = {"none": 0.0, "half": 0.5, "full": 1.0}
_PICKS = 25
_SHARPNESSES = (1.0, 0.8, 0.9, 1.1, 1.2, 1.35, 1.5, 1.75, 2.0, 2.5)


def stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows, so that every beginning holds the classes in proportion, and each class has its first row early."""
    order = rng.permutation(len(labels))
    position = np.empty(len(labels))
    for label, size in enumerate(np.bincount(labels)):
        position[labels[order] == label] = np.arange(size) / max(size, 1)
    return order[np.argsort(position, kind="stable")]


class BadMetric(InputError, ValueError):
    """Also a ValueError, which is what scikit-learn's users expect of a bad parameter."""


def metric_for(name: str, role: Role) -> Metric:
    """scikit-learn's names for its scorers are understood too."""
    known = [name for name, metric in METRICS.items() if (metric.needs == "numbers") == (role == "regressor")]
    name = _SCORERS.get(str(name).lower(), str(name).lower())
    if name not in known:
        task = "regression" if role == "regressor" else "classification"
        raise BadMetric(f"{name!r} is no metric for {task}; use one of {', '.join(known)}")
    return METRICS[name]


def adjusted(probabilities: np.ndarray, sharpness: float, balance: str, shares: np.ndarray) -> np.ndarray:
    """Raised to a power, and with rare classes favoured if `balance` says so."""
    powers = (probabilities + _FLOOR) ** sharpness / (shares + 1e-9) ** _BALANCE[balance] * (shares > 0)
    return powers / powers.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Judge:
    """A metric of classes or ranks moves in coarse steps, so a log loss that forgives gross errors stands in for it."""

    metric: Metric
    truth: np.ndarray  # Of the held-out rows, fold after fold.
    row_weights: np.ndarray | None = None  # The user's.

    def essence(self, outputs: np.ndarray) -> np.ndarray:
        """One number for each of the first rows, which can be averaged: the true class's probability, or the error."""
        truth = self.truth[: len(outputs)]
        return (outputs[np.arange(len(truth)), truth] if outputs.ndim == 2 else outputs - truth).astype(np.float32)

    def losses(self, essence: np.ndarray) -> np.ndarray:
        weights = self._loss_weights[: essence.shape[-1]]
        if self.metric.needs == "numbers":
            return (np.abs(essence) if self.metric.name == "mae" else np.square(essence)) * weights
        floor = 1e-3 if self.metric.name == "log_loss" else 0.05
        return -np.log((essence + floor) / (1 + floor)) * weights

    @cached_property
    def _loss_weights(self) -> np.ndarray:
        weights = np.ones(len(self.truth)) if self.row_weights is None else self.row_weights
        if self.metric.needs != "numbers" and self.metric.name not in ("accuracy", "log_loss"):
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

    def adjustment(self, probabilities: np.ndarray, shares: np.ndarray) -> dict[str, Any]:
        """The sharpness that calibrates a blend, and the balance that scores best."""
        rows = np.arange(len(self.truth))

        def log_loss(sharpness: float) -> float:
            # A few rows that happen to be all right should not make it sure of everything.
            caution = 2 * np.log(sharpness) ** 2 / len(rows)
            return caution - np.log(adjusted(probabilities, sharpness, "none", shares)[rows, self.truth]).mean()

        sharpness = min(_SHARPNESSES, key=log_loss)
        if self.metric.name not in ("balanced_accuracy", "f1_macro"):
            return {"sharpness": sharpness}
        balance = max(
            ("none", "half", "full"), key=lambda each: self.score(adjusted(probabilities, sharpness, each, shares))
        )
        return {"sharpness": sharpness, "balance": balance}

    def score(self, outputs: np.ndarray) -> float:
        return float(
            self.metric.function(self.truth, outputs.argmax(axis=1) if self.metric.needs == "classes" else outputs)
        )
