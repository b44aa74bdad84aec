"""How many runs, or datasets, it would take to settle a standing."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from .contrasts import Contrast
from .differences import Difference, Paired, mean_of
from .inference import ALPHA
from .standings import Outcome, Standing

POWER = 0.8
MOST = 1000
_EFFICIENCY = 3 / math.pi  # Of the signed-rank test against the t-test, for normal differences.
_FAR_OUT = 10  # Median absolute deviations, which is nearly seven standard deviations of a normal sample.
_SIZES = np.arange(1, MOST + 1)


def needed(standing: Standing) -> float:
    """The runs on each dataset, or the datasets, that would leave none of the leader's comparisons undecided.

    That is with a chance of POWER, if the true leads and spreads are the observed ones. It is infinite where more than
    MOST are needed, and NaN where no spread has been observed.
    """
    contrasts = [each.contrast for each in standing.judgements if each.outcome is not Outcome.SPLIT]
    if not all(_has_spread(each.differences) for each in contrasts):
        return math.nan
    chance = _chance_of_settling_each(contrasts, standing)
    if len(contrasts) == len(standing.judgements) and all(each.mean_direction > 0 for each in contrasts):
        chance = np.maximum(chance, _chance_of_a_winner(contrasts))
    return _first_enough(chance, size_of(standing))


def needed_for(contrast: Contrast, level: float) -> float:
    """The same for one test at this level, in whichever direction it points."""
    if not _has_spread(contrast.differences):
        return math.nan
    return _first_enough(_power(abs(_effect(contrast.differences)), contrast, level), contrast.size)


def needed_to_match(contrast: Contrast, level: float) -> float:
    """The same for showing that its differences are positive, by their ranks and by their mean."""
    if not _has_spread(contrast.differences):
        return math.nan
    return _first_enough(_power(_lesser_effect(contrast.differences), contrast, level), contrast.size)


def size_of(standing: Standing) -> int:
    """The runs on a dataset, or the datasets, behind the undecided comparisons. The fewest, if they differ."""
    return min((each.contrast.size for each in standing.judgements if each.outcome is Outcome.UNDECIDED), default=0)


def _has_spread(strata: Sequence[Difference]) -> bool:
    return any(each.size > 1 for each in strata)


def _first_enough(chance: np.ndarray, have: int) -> float:
    enough = _SIZES[(chance >= POWER) & (have < _SIZES)]
    return float(enough[0]) if len(enough) else math.inf


def _chance_of_a_winner(contrasts: Sequence[Contrast]) -> np.ndarray:
    """All comparisons share the leader's luck, which is half of their variance. So this averages over that luck."""
    luck, weights = np.polynomial.hermite_e.hermegauss(21)
    alone = np.array([_power(_effect(each.differences), each, ALPHA) for each in contrasts])
    given_the_luck = ndtr(math.sqrt(2) * ndtri(alone.reshape(-1, MOST, 1)) + luck).prod(axis=0)
    return given_the_luck @ weights / weights.sum()


def _chance_of_settling_each(contrasts: Sequence[Contrast], standing: Standing) -> np.ndarray:
    """Each either as a difference or as an equivalence."""
    chances = []
    for contrast in contrasts:
        chance = _power(abs(_effect(contrast.differences)), contrast, ALPHA / standing.pairs)
        if contrast.scale.has_margin:
            above = _lesser_effect([leads.minus(-standing.margin) for leads in contrast.leads])
            below = _lesser_effect([leads.minus(standing.margin) for leads in contrast.leads], side=-1)
            inside = sum(_power(effect, contrast, ALPHA / len(contrasts)) for effect in (above, below)) - 1
            chance = np.fmax(chance, inside)
        chances.append(chance)
    return np.prod(chances, axis=0)


def _by_the_mean(*strata: Difference) -> float:
    variances = [sum(term.var(ddof=1) for term in each.terms) for each in strata]
    with np.errstate(divide="ignore", invalid="ignore"):
        return float(np.mean([mean_of(each) for each in strata]) / np.sqrt(np.mean(variances)))


def _by_the_ranks(stratum: Difference) -> float:
    """The mean is the steadier guide to what a rank test will find, but for a sample with outliers."""
    if not any(map(_has_outliers, stratum.terms)):
        return _by_the_mean(stratum)
    if not isinstance(stratum, Paired):
        return float(ndtri((1 + np.sign(stratum.margins).mean()) / 2))
    sums = np.add.outer(stratum.values, stratum.values)[np.triu_indices(stratum.size, 1)]
    return float(ndtri((1 + np.sign(sums).mean()) / 2) / math.sqrt(2))


def _has_outliers(values: np.ndarray) -> bool:
    deviations = np.abs(values - np.median(values))
    return bool(0 < _FAR_OUT * np.median(deviations) < deviations.max())


def _effect(strata: Sequence[Difference], measure: Callable[[Difference], float] = _by_the_ranks) -> float:
    """The lead in standard deviations. Several datasets' are averaged as ranks see them, so that none can dominate."""
    effects = np.clip(np.nan_to_num([measure(each) for each in strata if each.size > 1]), -5, 5)
    return float(ndtri(ndtr(math.sqrt(2) * effects).mean()) / math.sqrt(2))


def _lesser_effect(strata: Sequence[Difference], side: int = 1) -> float:
    """Where the ranks and the mean must both pass. One noisy dataset can dominate the mean over several."""
    of_the_mean = np.nan_to_num(_by_the_mean(*(each for each in strata if each.size > 1)))
    return min(side * _effect(strata, _by_the_mean), side * float(np.clip(of_the_mean, -5, 5)))


def _levels(contrast: Contrast, level: float) -> np.ndarray:
    """For each of _SIZES. A stopping rule makes the early looks strict."""
    boundaries = set(contrast.boundaries)
    last_look = max((look for own in boundaries for look in own.looks), default=1)
    levels = [min(own.level(level, runs) for own in boundaries) for runs in _SIZES[:last_look]]
    return np.pad(levels, (0, MOST - len(levels)), "edge")


def _power(effect: float, contrast: Contrast, level: float) -> np.ndarray:
    """For each of _SIZES, by the normal approximation with Guenther's allowance for small samples."""
    observations = _SIZES * len(contrast.differences)
    levels = _levels(contrast, level)
    z = -ndtri(levels / 2)
    power = ndtr(effect * np.sqrt(_EFFICIENCY * np.maximum(observations - z**2 / 2, 0)) - z)
    return np.where(observations > np.log2(2 / levels), power, 0)
