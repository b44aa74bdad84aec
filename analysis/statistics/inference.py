"""The tests and intervals. Each takes plain samples in which higher is better."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special, stats

ALPHA = 0.05
_MOST_EXACT_PAIRS = 50  # These two are where SciPy, given no ties, changes to the normal approximation.
_MOST_EXACT_RUNS = 8
_MOST_EXACT_POOLED = 400


def without_noise(differences: np.ndarray, size: float | np.ndarray = 1.0) -> np.ndarray:
    """Of scores of about this size. 0.7 - 0.6 and 0.3 - 0.2 become a tie, and 0.1 + 0.2 - 0.3 becomes zero."""
    unit = 10.0 ** np.ceil(np.log10(np.where(size > 0, size, 1.0)))
    return np.round(differences / unit, 12) * unit


def typical_size(*samples: np.ndarray) -> float:
    """For `without_noise`. It is a median, since beside one huge score all real differences would be noise."""
    sizes = np.abs(np.concatenate(samples))
    sizes = np.sort(sizes[sizes > 0])
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 1.0


def _doubled_ranks(values: np.ndarray) -> np.ndarray:
    """Tied values share their mean rank, and twice that is a whole number."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (2 * np.cumsum(counts) - counts + 1)[places]


class MannWhitney(NamedTuple):
    u: float
    p_two_sided: float
    p_greater: float
    p_less: float


def mann_whitney(first: np.ndarray, second: np.ndarray) -> MannWhitney:
    """Exact for small samples, also with ties. There SciPy approximates, and three runs each can get p = 0.047."""
    pooled = np.concatenate([first, second])
    ranks = _doubled_ranks(pooled)
    u = ranks[: len(first)].sum() / 2 - len(first) * (len(first) + 1) / 2
    if np.ptp(pooled) == 0:  # Some versions of SciPy give NaN for this.
        greater, less = 1.0, 1.0
    elif min(len(first), len(second)) > _MOST_EXACT_RUNS or len(pooled) > _MOST_EXACT_POOLED:
        greater, less = (stats.mannwhitneyu(first, second, alternative=side).pvalue for side in ("greater", "less"))
    elif len(first) <= len(second):
        greater, less = _tails_of_rank_sum(ranks[: len(first)], ranks)
    else:
        less, greater = _tails_of_rank_sum(ranks[len(first) :], ranks)
    return MannWhitney(float(u), float(min(1.0, 2 * min(greater, less))), float(greater), float(less))


def _tails_of_rank_sum(drawn: np.ndarray, ranks: np.ndarray) -> tuple[float, float]:
    """The chances that as many ranks, drawn at random, add up to at least and at most what these do."""
    ways = np.zeros((len(drawn) + 1, len(drawn) * ranks.max() + 1))  # By how many are drawn, and their sum.
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    found = drawn.sum()
    return ways[-1, found:].sum() / ways[-1].sum(), ways[-1, : found + 1].sum() / ways[-1].sum()


class RankTest(NamedTuple):
    p_two_sided: float
    direction: int  # 1 if the ranks favour the first approach, -1 if they favour the second, and else 0.

    def p_towards(self, direction: int) -> float:
        """As evidence for one direction. It stays two-sided, to agree with a 95% interval."""
        return self.p_two_sided if self.direction == direction else 1.0


def signed_rank(differences: np.ndarray) -> RankTest:
    """Wilcoxon's test, without the differences that are zero. Exact up to 50 of them, also where their ranks tie."""
    differences = differences[differences != 0]
    if not len(differences):
        return RankTest(1.0, 0)
    ranks = _doubled_ranks(np.abs(differences))
    positive = int(ranks[differences > 0].sum())
    negative = int(ranks.sum()) - positive
    if len(ranks) > _MOST_EXACT_PAIRS:
        tail = special.ndtr(-abs(positive - negative) / np.linalg.norm(ranks))
    else:
        tail = _signed_rank_distribution(tuple(np.sort(ranks).tolist()))[min(positive, negative)]
    return RankTest(min(1.0, 2 * float(tail)), int(np.sign(positive - negative)))


@lru_cache(maxsize=256)
def _signed_rank_distribution(ranks: tuple[int, ...]) -> np.ndarray:
    """Cumulative. SciPy's exact method allows no ties, and its permutation test takes longer than a whole report."""
    ways = np.zeros(sum(ranks) + 1)
    ways[0] = 1
    for rank in ranks:
        ways[rank:] += ways[:-rank].copy()
    return np.cumsum(ways) / ways.sum()


def signed_rank_over(strata: Sequence[np.ndarray]) -> RankTest:
    """One test of several datasets' differences. Each dataset is divided by its root mean square, so units cancel.

    That divisor does not depend on the signs, so the test stays exact.
    """
    if len(strata) == 1:
        return signed_rank(strata[0])
    scaled = [values / math.sqrt(np.mean(values**2)) for values in strata if values.any()]
    return signed_rank(without_noise(np.concatenate([[0.0], *scaled])))


def scipys_signed_rank(differences: np.ndarray) -> float:
    """The p-value of `scipy.stats.wilcoxon` with its defaults. That is exact up to 13 differences, but slow."""
    if len(differences) <= 13 or not differences.any():
        return signed_rank(differences).p_two_sided
    return float(stats.wilcoxon(differences).pvalue)


def holm(p_values: Sequence[float] | np.ndarray) -> np.ndarray:
    raw = np.asarray(p_values, float)
    order = np.argsort(raw, kind="stable")
    adjusted = np.empty_like(raw)
    adjusted[order] = np.minimum(np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1)), 1)
    return adjusted


def fewest_pairs(comparisons: int) -> int:
    """With fewer paired values, no signed-rank test can pass Holm's correction over so many comparisons."""
    return math.floor(math.log2(2 * comparisons / ALPHA)) + 1


def half_width(standard_error: np.ndarray | float, freedom: np.ndarray | float, alpha: float = ALPHA) -> np.ndarray:
    """Of Student's interval, by default at 95%."""
    return standard_error * special.stdtrit(freedom, 1 - alpha / 2)


class Mean(NamedTuple):
    """Of some strata's means, after Welch."""

    value: float
    standard_error: float
    freedom: float

    @classmethod
    def of(cls, *strata: np.ndarray) -> "Mean":
        """NaN if a stratum has a single value."""
        sizes = np.array([len(values) for values in strata])
        if not strata or sizes.min() < 2:
            return cls(math.nan, math.nan, math.nan)
        mean = float(np.mean([values.mean() for values in strata]))
        variances = np.array([values.var(ddof=1) for values in strata]) / sizes
        if not variances.any():
            return cls(mean, 0.0, 1.0)
        freedom = 1 / np.sum((variances / variances.sum()) ** 2 / (sizes - 1))
        return cls(mean, math.sqrt(variances.sum()) / len(strata), float(freedom))

    def interval(self, alpha: float = ALPHA) -> tuple[float, float]:
        reach = float(half_width(self.standard_error, self.freedom, alpha))
        return self.value - reach, self.value + reach

    def p_within(self, margin: float) -> float:
        """The lowest alpha whose interval lies between -margin and margin."""
        return self._p_of_reaching_less_than(margin - abs(self.value))

    def p_above(self, bound: float) -> float:
        """The lowest alpha whose interval lies above the bound."""
        return self._p_of_reaching_less_than(self.value - bound)

    def _p_of_reaching_less_than(self, room: float) -> float:
        if not room > 0:
            return 1.0
        return 2 * float(special.stdtr(self.freedom, -room / self.standard_error)) if self.standard_error else 0.0


def interval(*strata: np.ndarray, alpha: float = ALPHA) -> tuple[float, float]:
    """Student's 95% interval for the mean of the strata's means."""
    return Mean.of(*strata).interval(alpha)


class Friedman(NamedTuple):
    mean_ranks: np.ndarray  # 1 is best.
    statistic: float
    p_value: float
    critical_difference: float  # Nemenyi's.


def ranks_by_dataset(scores: np.ndarray) -> np.ndarray:
    """Of a row for each dataset and a column for each approach. 1 is best."""
    sizes = np.array([[typical_size(row)] for row in scores])
    return stats.rankdata(-without_noise(scores, sizes), axis=1)


def friedman(scores: np.ndarray) -> Friedman:
    """Of a row for each dataset and a column for each of three or more approaches (Demsar 2006)."""
    ranks = ranks_by_dataset(scores)
    datasets, approaches = ranks.shape
    statistic, p_value = stats.friedmanchisquare(*ranks.T) if np.ptp(ranks, axis=1).any() else (0.0, 1.0)
    reach = stats.studentized_range.ppf(1 - ALPHA, approaches, np.inf) / math.sqrt(2)
    difference = reach * math.sqrt(approaches * (approaches + 1) / (6 * datasets))
    return Friedman(ranks.mean(axis=0), float(statistic), float(p_value), float(difference))
