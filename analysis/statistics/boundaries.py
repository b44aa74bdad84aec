"""What repeated looks at the scores cost a test: group-sequential boundaries that spend alpha (Kim and DeMets 1987).

A p-value here is a repeated one, and an interval a repeated interval (Jennison and Turnbull 1989). They hold at all
looks together, so they also hold whatever made the runs stop.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from .inference import ALPHA, interval

# By a look, alpha times this power of its share of the runs is spent. A lower one stops sooner, and loses power.
SPENDING_POWER = 3
_ALPHAS = np.log(np.concatenate([np.geomspace(1e-10, 1e-3, 8), np.geomspace(ALPHA / 32, 0.8, 19)]))
_NODES = 64  # Of each numerical integral.


@dataclass(frozen=True)
class Boundaries:
    looks: tuple[int, ...] = ()  # Numbers of runs. With fewer than two, the design is a fixed one and nothing changes.

    def is_early(self, runs: int) -> bool:
        return len(self.looks) > 1 and runs < self.looks[-1]

    def p_value(self, nominal: float, runs: int) -> float:
        """Of a two-sided test on so many paired runs."""
        if len(self.looks) < 2 or not 0 < nominal < 1:
            return nominal
        levels = self._log_levels(runs)
        return min(1.0, nominal * float(np.exp(np.interp(np.log(nominal), levels, _ALPHAS - levels))))

    def one_sided_p_value(self, nominal: float, runs: int) -> float:
        return self.p_value(2 * nominal, runs) / 2

    def level(self, alpha: float, runs: int) -> float:
        """At which to make an ordinary interval on so many runs, for a repeated one at `alpha`."""
        if len(self.looks) < 2:
            return alpha
        return float(np.exp(np.interp(np.log(alpha), _ALPHAS, self._log_levels(runs))))

    def interval(self, scores: np.ndarray) -> tuple[float, float]:
        """The 95% interval of their mean."""
        return interval(scores, alpha=self.level(ALPHA, len(scores)))

    def _log_levels(self, runs: int) -> np.ndarray:
        """An unfinished grid may stand between two looks, and then gets the stricter boundary of the earlier one."""
        return _log_levels(self.looks)[max(0, sum(look <= runs for look in self.looks) - 1)]


FIXED = Boundaries()


@cache
def _log_levels(looks: tuple[int, ...]) -> np.ndarray:
    """A row for each look, and a column for each of _ALPHAS."""
    return np.log([_levels(np.array(looks) / looks[-1], alpha) for alpha in np.exp(_ALPHAS)]).T


def _levels(times: np.ndarray, alpha: float) -> list[float]:
    """It follows a sum of differences without any true lead from look to look (Armitage, McPherson and Rowe 1969)."""
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    sums, chances = np.zeros(1), np.ones(1)  # Of the paths that have not crossed a boundary yet.
    spreads = np.sqrt(np.diff(times, prepend=0))
    levels = []
    for time, spread, share in zip(times, spreads, np.diff(times**SPENDING_POWER, prepend=0), strict=True):
        bound = brentq(_overspent, 0, 10, (sums, chances, spread, alpha * share))
        levels.append(2 * ndtr(-bound / np.sqrt(time)))
        steps = np.subtract.outer(bound * nodes, sums) / spread
        density = np.exp(-(steps**2) / 2) @ chances / (spread * np.sqrt(2 * np.pi))
        sums, chances = bound * nodes, bound * weights * density
    return levels


def _overspent(bound: float, sums: np.ndarray, chances: np.ndarray, spread: float, allowed: float) -> float:
    return float(chances @ (ndtr((sums - bound) / spread) + ndtr((-sums - bound) / spread)) - allowed)
