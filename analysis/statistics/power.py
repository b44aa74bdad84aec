"""How many runs, or datasets, it would take to settle a standing."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from .contrasts import Contrast
from .inference import ALPHA
from .standings import Outcome, Standing

POWER = 0.8
MOST = 1000
_EFFICIENCY = 3 / math.pi  # Of the signed-rank test against the t-test, for normal differences.
_SIZES = np.arange(1, MOST + 1)


def needed(standing: Standing) -> float:
    """The runs on each dataset, or the datasets, that would leave none of the leader's comparisons undecided.

    That is with a chance of POWER, if the true leads and spreads are the observed ones. It is infinite where more than
    MOST are needed, and NaN where no spread has been observed.
    """
    contrasts = [each.contrast for each in standing.judgements if each.outcome is not Outcome.SPLIT]
    if any(max(map(len, each.differences), default=0) < 2 for each in contrasts):
        return math.nan
    chance = np.maximum(_chance_of_a_winner(contrasts), _chance_of_settling_each(contrasts, standing))
    enough = _SIZES[(chance >= POWER) & (size_of(standing) < _SIZES)]
    return float(enough[0]) if len(enough) else math.inf


def size_of(standing: Standing) -> int:
    """The paired runs on a dataset, or the datasets, behind the undecided comparisons. The fewest, if they differ."""
    undecided = (each.contrast for each in standing.judgements if each.outcome is Outcome.UNDECIDED)
    return min((len(values) for contrast in undecided for values in contrast.differences), default=0)


def _chance_of_a_winner(contrasts: Sequence[Contrast]) -> np.ndarray:
    """All comparisons share the leader's luck, which is half of their variance. So this averages over that luck."""
    luck, weights = np.polynomial.hermite_e.hermegauss(21)
    alone = np.array([_power(_effect(each.differences), len(each.differences), ALPHA) for each in contrasts])
    given_the_luck = ndtr(math.sqrt(2) * ndtri(alone.reshape(-1, MOST, 1)) + luck).prod(axis=0)
    return given_the_luck @ weights / weights.sum()


def _chance_of_settling_each(contrasts: Sequence[Contrast], standing: Standing) -> np.ndarray:
    """Each either as a difference or as an equivalence."""
    chances = []
    for contrast in contrasts:
        strata = len(contrast.differences)
        chance = _power(abs(_effect(contrast.differences)), strata, ALPHA / standing.pairs)
        if contrast.scale.has_margin:
            above = _effect([standing.margin + leads for leads in contrast.leads])
            below = _effect([standing.margin - leads for leads in contrast.leads])
            inside = sum(_power(effect, strata, ALPHA / len(contrasts)) for effect in (above, below)) - 1
            chance = np.fmax(chance, inside)
        chances.append(chance)
    return np.prod(chances, axis=0)


def _effect(strata: Sequence[np.ndarray]) -> float:
    """The mean in standard deviations. Several datasets' are averaged as ranks see them, so that none can dominate."""
    with np.errstate(divide="ignore", invalid="ignore"):
        effects = np.array([values.mean() / values.std(ddof=1) for values in strata if len(values) > 1])
    effects = np.clip(np.nan_to_num(effects), -5, 5)
    return float(ndtri(ndtr(math.sqrt(2) * effects).mean()) / math.sqrt(2))


def _power(effect: float, strata: int, level: float) -> np.ndarray:
    """For each of _SIZES, by the normal approximation with Guenther's allowance for small samples."""
    observations = _SIZES * strata
    z = -ndtri(level / 2)
    power = ndtr(effect * np.sqrt(_EFFICIENCY * np.maximum(observations - z**2 / 2, 0)) - z)
    return np.where(observations > math.log2(2 / level), power, 0)
