"""Combines the learners' guesses by logistic or linear regression, which forgets at a rate that the design sets.

All classes share the weights, so a new class needs no new ones. They take a Newton step after every few rows.
"""

import numpy as np

from .history import padded
from .learners import softmax, softmax_of_rows

_EVERY = 10
_PRIOR = 3.0  # The precision of the first weights.
_FLOOR = 0.01  # Added to a probability before its logarithm is taken.


class Mixture:
    def __init__(self, guesses: int, is_regression: bool) -> None:
        self._is_regression = is_regression
        self._weights = np.zeros(guesses) if is_regression else np.repeat([2 / guesses, 0.5 / guesses], guesses)
        self._curvature = np.zeros((len(self._weights), len(self._weights)))
        self._waiting: list[tuple[np.ndarray, np.ndarray]] = []

    def mix(self, guesses: np.ndarray) -> np.ndarray:
        if self._is_regression:
            centre = guesses.sum() / len(guesses)
            return centre + self._weights @ (guesses - centre)
        return softmax(self._weights @ np.concatenate([guesses, np.log(guesses + _FLOOR)]))

    def learn(self, guesses: np.ndarray, target: np.ndarray, memory: int) -> None:
        self._waiting.append((guesses, target.copy()))
        if len(self._waiting) < _EVERY:
            return
        all_guesses = np.array([padded(each, len(each), len(target)) for each, _ in self._waiting])
        targets = np.array([padded(each, len(target)) for _, each in self._waiting])
        self._waiting = []
        gradient, curvature = (self._of_numbers if self._is_regression else self._of_classes)(all_guesses, targets)
        self._curvature = (1 - _EVERY / memory) * self._curvature + curvature
        step = np.linalg.solve(self._curvature + _PRIOR * np.eye(len(gradient)), gradient)
        self._weights = self._weights - step / max(1, np.linalg.norm(step))

    def _of_classes(self, guesses: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = np.concatenate([guesses, np.log(guesses + _FLOOR)], axis=1)  # Row, feature, class.
        probabilities = softmax_of_rows(self._weights @ features)
        centred = (features - features @ probabilities[:, :, None]).transpose(1, 0, 2).reshape(features.shape[1], -1)
        return -centred @ targets.ravel(), (centred * probabilities.ravel()) @ centred.T

    def _of_numbers(self, guesses: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In units of these rows' typical error, so that no scale is assumed and no outlier takes over."""
        centres = guesses.mean(axis=1)
        features, wanted = guesses[:, :, 0] - centres, (targets - centres)[:, 0]
        errors = features @ self._weights - wanted
        unit = np.mean(errors**2) + 0.1 * np.mean(features**2) + 1e-300
        return features.T @ errors / unit, features.T @ features / unit
