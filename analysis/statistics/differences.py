"""Two approaches' scores on one dataset, whether their runs pair or not, and one test over several datasets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from . import inference
from .inference import Mean, RankTest, without_noise


@dataclass(frozen=True)
class Paired:
    values: np.ndarray  # The first approach's score minus the second's, in each run or on each dataset.

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def terms(self) -> list[np.ndarray]:
        """Independent samples, whose means add up to the mean difference."""
        return [self.values]

    @property
    def margins(self) -> np.ndarray:
        """The difference in every contest of two runs."""
        return self.values

    @property
    def least_p(self) -> float:
        """The p-value if one side won every contest."""
        return 2.0 ** (1 - self.size)

    def minus(self, lead: float) -> Self:
        return type(self)(without_noise(self.values - lead))

    def test(self) -> RankTest:
        return inference.signed_rank(self.values)


@dataclass(frozen=True)
class Unpaired:
    first: np.ndarray
    second: np.ndarray

    @property
    def size(self) -> int:
        return min(len(self.first), len(self.second))

    @property
    def terms(self) -> list[np.ndarray]:
        return [self.first, -self.second]

    @property
    def margins(self) -> np.ndarray:
        return np.subtract.outer(self.first, self.second).ravel()

    @property
    def least_p(self) -> float:
        return 2 / math.comb(len(self.first) + len(self.second), self.size)

    def minus(self, lead: float) -> Self:
        return type(self)(without_noise(self.first - lead), without_noise(self.second))

    def test(self) -> RankTest:
        test = inference.mann_whitney(self.first, self.second)
        return RankTest(test.p_two_sided, int(np.sign(2 * test.u - len(self.first) * len(self.second))))


Difference = Paired | Unpaired


def mean_of(stratum: Difference) -> float:
    return float(sum(term.mean() for term in stratum.terms))


def mean_over(strata: Sequence[Difference]) -> Mean:
    """Of the strata's mean differences."""
    terms = [term for stratum in strata for term in stratum.terms]
    value, standard_error, freedom = Mean.of(*terms)
    terms_each = len(terms) / max(1, len(strata))
    return Mean(value * terms_each, standard_error * terms_each, freedom)


def rank_test_over(strata: Sequence[Difference]) -> RankTest:
    """Paired runs are pooled. If some dataset's runs do not pair, each dataset has its own test."""
    paired = [stratum.values for stratum in strata if isinstance(stratum, Paired)]
    if len(paired) == len(strata):
        return inference.signed_rank_over(paired)
    return _combined([stratum.test() for stratum in strata], strata)


def least_p_over(strata: Sequence[Difference]) -> float:
    if all(isinstance(stratum, Paired) for stratum in strata):
        return 2.0 ** (1 - sum(stratum.size for stratum in strata))
    return _combined([RankTest(stratum.least_p, 1) for stratum in strata], strata).p_two_sided


def _combined(tests: Sequence[RankTest], strata: Sequence[Difference]) -> RankTest:
    """Stouffer's method, weighted by the roots of the sizes."""
    if len(tests) == 1:
        return tests[0]
    weights = np.sqrt([stratum.size for stratum in strata])
    scores = [-test.direction * ndtri(max(test.p_two_sided, 1e-300) / 2) for test in tests]
    z = float(without_noise(weights @ scores / np.linalg.norm(weights)))
    return RankTest(float(2 * ndtr(-abs(z))), int(np.sign(z)))
