"""The last choices of a search, which the user's own metric makes: among a few blends, and how that one decides.

A metric such as F1 is noisy, so each choice stays with the default unless the evidence against it is broad.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .finish import Finish
from .fitness import Judge
from .scoring import scored

# Their stand-in is minimised by the same predictions as they are, so there is nothing left to tune.
_MATCHED = ("accuracy", "log_loss", "roc_auc", "rmse", "mae", "r2", "mean_squared_error")
_BOUNDED = re.compile("deviance|log_error")
_THRESHOLDS = 29
_BEYOND = 3.5  # In log odds, beyond both an even chance and the share of the class.
_FAVOURS = np.arange(-0.5, 1.51, 0.125)
_QUANTILES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_SMOOTHING = np.array([1, 2, 3, 2, 1]) / 9
_SLICES, _SLICES_TO_WIN = 5, 4
_MOST_CALLS = 90  # Of the metric, in all that is done here.

Parameters = dict[str, Any]


def calls_of(metric_name: str) -> int:
    """About how often the tuning computes this metric."""
    return 0 if metric_name in _MATCHED else _MOST_CALLS


@dataclass(frozen=True)
class Tuning:
    judge: Judge
    finish: Finish  # With the default parameters.

    @property
    def is_needed(self) -> bool:
        return self.judge.metric.name not in _MATCHED

    def parameters(self, outputs: np.ndarray) -> Parameters:
        """Of the blend that has these outputs, as the mean of its members'."""
        if outputs.ndim == 1:
            return self._shift(outputs) if self.is_needed else {}
        calibrated = self._calibrated(outputs, {})
        if self.is_needed and self.judge.metric.needs == "classes":
            return calibrated | self._decision(outputs, calibrated)
        return calibrated

    def best(self, usual: np.ndarray, parameters: Parameters, others: Sequence[np.ndarray]) -> int | None:
        """Which of the other blends is reliably better than the usual one, which has these parameters, if any is."""
        rivals = [(each, self._calibrated(each, parameters)) for each in others]
        merits = [self.merit(*rival) for rival in rivals]
        at = int(np.argmax(merits))
        return at if self._beats(rivals[at], (usual, parameters)) else None

    def score(self, outputs: np.ndarray, parameters: Parameters, rows: slice = slice(None)) -> float:
        """The outputs may be those of the first rows alone."""
        finish, judge = replace(self.finish, parameters=self.finish.parameters | parameters), self.judge
        predicted = finish.outputs(outputs[rows].astype(float))
        truth = judge.truth[: len(outputs)][rows]
        if judge.metric.needs == "numbers":
            truth = finish.centre + finish.spread * truth
        elif judge.metric.needs == "classes":
            predicted = finish.decided(predicted)
        weights = None if judge.row_weights is None else judge.row_weights[: len(outputs)][rows]
        return scored(judge.metric, truth, predicted, weights)

    def merit(self, outputs: np.ndarray, parameters: Parameters, rows: slice = slice(None)) -> float:
        """Higher is better, and an undefined score is the worst."""
        score = self.score(outputs, parameters, rows)
        return -np.inf if np.isnan(score) else self.judge.metric.signed(score)

    def _calibrated(self, outputs: np.ndarray, parameters: Parameters) -> Parameters:
        if outputs.ndim == 1:
            return parameters
        return parameters | {"sharpness": self.judge.sharpness(outputs, self.finish.shares)}

    def _decision(self, outputs: np.ndarray, calibrated: Parameters) -> Parameters:
        if len(self.finish.shares) > 2:
            name, values, usual = "favour", _FAVOURS, 0.0
        else:
            odds = float(logit(self.finish.shares[-1]).clip(-9, 9))
            step = (abs(odds) + 2 * _BEYOND) / _THRESHOLDS
            steps = np.arange(round((min(odds, 0) - _BEYOND) / step), round((max(odds, 0) + _BEYOND) / step) + 1)
            name, values, usual = "threshold", expit(steps * step), 0.5
        tried = [_rounded(value) for value in values]
        return {name: _on_the_broadest_peak(tried, usual, lambda each: self.merit(outputs, calibrated | {name: each}))}

    def _shift(self, outputs: np.ndarray) -> Parameters:
        """Some metrics punish errors on one side more, and some are undefined for a prediction below 0."""
        is_bounded = _BOUNDED.search(self.judge.metric.name) or not np.isfinite(self.merit(outputs, {}))
        usual: Parameters = {"within": "targets"} if is_bounded else {}
        gaps = np.quantile(self.judge.truth - outputs, _QUANTILES).clip(-100, 100)
        best = max((usual | {"shift": _rounded(gap)} for gap in gaps), key=lambda each: self.merit(outputs, each))
        return best if self._beats((outputs, best), (outputs, usual)) else usual

    def _beats(self, rival: tuple[np.ndarray, Parameters], usual: tuple[np.ndarray, Parameters]) -> bool:
        """On all rows, and on nearly every slice of them."""
        if self.merit(*rival) <= self.merit(*usual):
            return False
        slices = [slice(first, None, _SLICES) for first in range(min(_SLICES, len(self.judge.truth)))]
        return sum(self.merit(*rival, rows) > self.merit(*usual, rows) for rows in slices) >= _SLICES_TO_WIN


def _on_the_broadest_peak(values: list[float], usual: float, merit: Callable[[float], float]) -> float:
    """Each value is judged together with its neighbours. Of equally good ones, the nearest to the usual one wins."""
    merits = np.array([merit(value) for value in values])
    if not np.isfinite(merits).any():
        return usual
    merits = np.where(np.isfinite(merits), merits, merits[np.isfinite(merits)].min())
    smooth = np.convolve(np.pad(merits, len(_SMOOTHING) // 2, "edge"), _SMOOTHING, "valid")
    best = np.flatnonzero(smooth >= smooth.max() - 1e-9 * np.ptp(merits))
    return min((values[at] for at in best), key=lambda value: abs(value - usual))


def _rounded(value: float) -> float:
    """For a template's text. A threshold close to 1 keeps the digits that matter."""
    return round(1 - float(f"{1 - value:.3g}"), 9) if 0.9 < value < 1 else float(f"{value:.3g}")
