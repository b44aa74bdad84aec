"""How much a model depends on each of the user's columns: how its loss on held-out rows rises if that is shuffled."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from .deadline import OutOfTime, fitting, until
from .modern import Rows

_SHARE, _MOST_SECONDS = 0.03, 10  # Of the time limit.
_GRACE = 0.5  # Seconds. The first rows may overrun by so much, since without them there is no answer.
_MOST_ROWS, _FEWEST_ROWS = 2000, 10
_PREDICTIONS = 4000  # In one round.
_CELLS_AT_ONCE = 2_000_000
_FLOOR = 0.01  # So that one confident error does not decide the order of the columns.

# A model's probabilities or numbers for some inputs, and the rows that it has not learned from.
HeldOut = tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]


def seconds_for_importances(time_limit: float) -> float:
    return min(_SHARE * time_limit, _MOST_SECONDS)


@dataclass(frozen=True)
class Shuffling:
    rows: Rows
    sources: Sequence[str]  # For each input, the name of the user's column that it is made from.
    seed: int

    def importances(self, parts: Sequence[HeldOut], deadline: float, is_repeatable: bool) -> dict[str, float]:
        """Each as a share of a constant prediction's loss, and the highest first. All are NaN if the time is too short.

        If it `is_repeatable`, it makes about as many predictions as there are rows, unless the deadline comes first.
        """
        names = list(dict.fromkeys(self.sources))
        owners = np.array(list(map({name: at for at, name in enumerate(names)}.get, self.sources)))
        most = _MOST_ROWS
        if is_repeatable:
            most = min(most, max(_PREDICTIONS, len(self.rows.targets)) // len(names) + 1)
        rng = np.random.default_rng([self.seed, 3])
        rises, weight = np.zeros(len(names)), 0.0
        with suppress(OutOfTime), fitting(), threadpool_limits(1), until(deadline + _GRACE):
            for predict, chosen in _rounds(parts, max(_FEWEST_ROWS, _PREDICTIONS // len(names)), most, rng):
                start, rows = time.monotonic(), self.rows.part(chosen)
                weights = np.ones(len(chosen)) if rows.weights is None else rows.weights
                rises += self._rises(predict, rows, owners, rng) @ weights
                weight += weights.sum()
                if 2 * time.monotonic() - start > deadline:
                    break
        found = rises / (weight * self._constant_loss()) if weight else np.full(len(names), math.nan)
        return {names[at]: float(found[at]) for at in np.argsort(-found, kind="stable")}

    def _rises(
        self, predict: Callable[[np.ndarray], np.ndarray], rows: Rows, owners: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Column by row. A column's values are swapped for those of other rows."""
        others = self.rows.inputs[rng.integers(len(self.rows.targets), size=len(rows.targets))]
        shuffled = np.arange(-1, owners.max() + 1)  # The first round shuffles none.
        losses = []
        for some in np.array_split(shuffled, min(len(shuffled), 1 + len(shuffled) * others.size // _CELLS_AT_ONCE)):
            inputs = np.where((owners == some[:, None])[:, None], others, rows.inputs)
            losses.append(_losses(predict(np.concatenate(inputs)), np.tile(rows.targets, len(some))))
        by_column = np.concatenate(losses).reshape(len(shuffled), -1)
        return by_column[1:] - by_column[0]

    def _constant_loss(self) -> float:
        _, targets, weights = self.rows
        if targets.dtype.kind == "f":
            losses = np.square(targets - np.average(targets, weights=weights))
        else:
            totals = np.bincount(targets, weights)
            losses = _log_losses(totals[targets] / totals.sum())
        return float(np.average(losses, weights=weights)) or 1.0


def _rounds(parts: Sequence[HeldOut], size: int, most: int, rng: np.random.Generator) -> Iterator[HeldOut]:
    for predict, rows in parts:
        rows = rng.permutation(rows)[: max(most, _FEWEST_ROWS)]
        for first in range(0, len(rows), size):
            yield predict, rows[first : first + size]
        if (most := most - len(rows)) <= 0:
            return


def _losses(outputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    if truth.dtype.kind == "f":
        return np.square(outputs - truth)
    return _log_losses(outputs[np.arange(len(truth)), truth])


def _log_losses(probabilities: np.ndarray) -> np.ndarray:
    return -np.log((probabilities + _FLOOR) / (1 + _FLOOR))
