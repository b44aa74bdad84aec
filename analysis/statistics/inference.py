"""The tests and intervals. Each takes plain samples."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

ALPHA = 0.05
RESAMPLES = 2000


class MannWhitney(NamedTuple):
    u: float
    p_two_sided: float
    p_greater: float
    p_less: float


def mann_whitney(first: np.ndarray, second: np.ndarray) -> MannWhitney:
    if np.ptp(np.concatenate([first, second])) == 0:  # Some versions of SciPy give NaN for this.
        return MannWhitney(len(first) * len(second) / 2, 1.0, 1.0, 1.0)
    greater, less = (stats.mannwhitneyu(first, second, alternative=side) for side in ("greater", "less"))
    two_sided = min(1.0, 2 * min(greater.pvalue, less.pvalue))
    return MannWhitney(float(greater.statistic), float(two_sided), float(greater.pvalue), float(less.pvalue))


def smallest_p(first: int, second: int) -> float:
    """The two-sided p-value of samples of these sizes that do not overlap at all."""
    return mann_whitney(np.arange(first), first + np.arange(second)).p_two_sided


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    raw = np.asarray(p_values, float)
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.minimum(np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)), 1)
    return adjusted


def wilcoxon(differences: np.ndarray) -> float:
    """Two-sided, of paired runs, without those that tie. Exact up to 50 pairs, also where ranks tie."""
    if not len(differences):
        return math.nan
    differences = np.round(differences, 12)  # 0.7 - 0.6 and 0.3 - 0.2 are a tie.
    differences = differences[differences != 0]
    if len(differences) > 50:
        return float(stats.wilcoxon(differences).pvalue)
    # SciPy's exact method allows no ties, and its permutation test takes longer than all the rest of a report.
    ranks = np.rint(2 * stats.rankdata(np.abs(differences))).astype(int)
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    found = ranks[differences > 0].sum()
    return min(1.0, 2 * float(chances[: min(found, ranks.sum() - found) + 1].sum()))


def interval(*strata: np.ndarray) -> tuple[float, float]:
    """A 95% bootstrap interval for the mean of the strata's means; NaN if one has a single value.

    The percentiles are widened as Student's t widens the normal (Hesterberg 2015): with five runs the plain interval
    misses one time in six.
    """
    fewest = min(map(len, strata))
    if fewest < 2:
        return math.nan, math.nan
    rng = np.random.default_rng(0)  # The same results give the same report.
    means = np.zeros(RESAMPLES)
    for values in strata:
        means += values[rng.integers(len(values), size=(RESAMPLES, len(values)), dtype=np.int32)].mean(axis=1)
    freedom = sum(map(len, strata)) - len(strata)
    tail = stats.norm.cdf(math.sqrt(fewest / (fewest - 1)) * stats.t.ppf(ALPHA / 2, freedom))
    low, high = np.quantile(means / len(strata), [tail, 1 - tail])
    return float(low), float(high)


class Friedman(NamedTuple):
    mean_ranks: np.ndarray  # 1 is best.
    statistic: float
    p_value: float
    critical_difference: float  # Nemenyi's.


def friedman(scores: np.ndarray) -> Friedman:
    """Of a row for each dataset and a column for each of three or more approaches (Demsar 2006)."""
    scores = np.round(scores, 12)
    datasets, approaches = scores.shape
    statistic, p_value = stats.friedmanchisquare(*scores.T) if np.ptp(scores, axis=1).any() else (0.0, 1.0)
    reach = stats.studentized_range.ppf(1 - ALPHA, approaches, np.inf) / math.sqrt(2)
    difference = reach * math.sqrt(approaches * (approaches + 1) / (6 * datasets))
    return Friedman(stats.rankdata(-scores, axis=1).mean(axis=0), float(statistic), float(p_value), float(difference))
