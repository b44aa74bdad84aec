"""Which approach leads, and what the tests allow to be said of it against each of the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cache
from itertools import combinations

import numpy as np

from .contrasts import Basis, Contrast, Scores
from .inference import ALPHA, holm, without_noise
from .scales import Scale


class Outcome(Enum):
    BETTER = "better"
    WORSE = "worse"
    USUALLY_BETTER = "usually better, but not on average"
    USUALLY_WORSE = "usually worse, but not on average"
    EQUIVALENT = "equivalent"
    SPLIT = "depends on the dataset"
    UNDECIDED = "too few runs to tell"


@dataclass(frozen=True)
class Judgement:
    contrast: Contrast
    outcome: Outcome
    p_holm: float  # For a leader that beats all others, it is the p-value of that whole statement.


@dataclass(frozen=True)
class Standing:
    scores: Scores
    leader: str
    basis: Basis
    margin: float  # As a lead on the scores' scale.
    judgements: list[Judgement]  # Of the leader against each other approach, from the second to the last.
    rest: Sequence[Contrast] = ()  # The pairs without the leader, if the judgements are corrected for them.

    def rivals(self, outcome: Outcome) -> list[str]:
        return [each.contrast.versus for each in self.judgements if each.outcome is outcome]

    @property
    def has_winner(self) -> bool:
        return bool(self.judgements) and all(each.outcome is Outcome.BETTER for each in self.judgements)

    @property
    def pairs(self) -> int:
        """Of approaches."""
        return math.comb(len(self.scores.approaches), 2)

    def could_beat(self, rival: str) -> bool:
        """Whether the leader would be significantly better than it by winning every run, all else being equal."""
        (own,) = (each.contrast for each in self.judgements if each.contrast.versus == rival)
        others = [each.contrast for each in self.judgements if each.contrast is not own]
        if all(map(_passes_alone, others)):
            return own.least_p < ALPHA
        return holm([own.least_p, *(each.test.p_two_sided for each in (*others, *self.rest))])[0] < ALPHA


def standing(scores: Scores, margin: float, leader: str | None = None) -> Standing:
    """`margin` is in points or per cent. Unless it is given, the leader is one that beats all others, or the first.

    "The leader beats all others" is said only if every one of its comparisons passes, and so it needs no correction
    (an intersection-union test; Berger 1982). "The leader beats this one" could have come from any pair, since the
    scores chose the leader, so all pairs are its family. Only a stopping rule's comparisons are a family of their own,
    since their runs ended as soon as that family's correction was passed.
    """
    order = in_order(scores)
    basis = scores.basis(math.comb(len(order), 2))
    margin = scores.scale.margin(margin)

    @cache
    def contrast(first: str, second: str) -> Contrast:
        return scores.contrast(first, second, basis)

    def beats_all(name: str) -> bool:
        return all(_passes_alone(contrast(name, other)) for other in order if other != name)

    leader = leader or next(filter(beats_all, order), order[0])
    others = [name for name in order if name != leader]
    contrasts = [contrast(leader, other) for other in others]
    if beats_all(leader):
        largest = max((each.test.p_two_sided for each in contrasts), default=1.0)
        return Standing(scores, leader, basis, margin, [Judgement(each, Outcome.BETTER, largest) for each in contrasts])
    rest = [] if leader == scores.planned else [contrast(*pair) for pair in combinations(others, 2)]
    judgements = judge(contrasts, margin, rest)
    if scores.planned in others:
        names = [leader, *(name for name in others if name != scores.planned)]
        planned = judge([contrast(name, scores.planned) for name in names], margin)
        judgements[others.index(scores.planned)] = planned[0]
    return Standing(scores, leader, basis, margin, judgements, rest)


def _passes_alone(contrast: Contrast) -> bool:
    test = contrast.test
    return test.p_towards(1) < ALPHA and contrast.mean_direction > 0 and not contrast.is_split


def against(scores: Scores, reference: str, margin: float) -> list[Judgement]:
    """Each other approach against one that was chosen beforehand, so that these comparisons are the whole family."""
    others = [name for name in scores.approaches if name != reference]
    basis = scores.basis(max(1, len(others)))
    return judge([scores.contrast(name, reference, basis) for name in others], scores.scale.margin(margin))


def in_order(scores: Scores) -> list[str]:
    """Best first, by mean rank over the datasets and then by mean lead."""
    leads = np.zeros(len(scores.approaches)) if scores.scale is Scale.WINS else scores.gaps.mean(axis=(0, 2))
    order = np.lexsort([-without_noise(leads, np.abs(scores.gaps).max()), scores.mean_ranks])
    return [scores.approaches[index] for index in order]


def judge(contrasts: Sequence[Contrast], margin: float, rest_of_family: Sequence[Contrast] = ()) -> list[Judgement]:
    p_different = holm([each.test.p_two_sided for each in (*contrasts, *rest_of_family)])
    p_equivalent = holm([each.p_equivalent(margin) for each in contrasts])
    return [
        Judgement(contrast, _outcome(contrast, p_different[index], p_equivalent[index]), float(p_different[index]))
        for index, contrast in enumerate(contrasts)
    ]


def _outcome(contrast: Contrast, p_different: float, p_equivalent: float) -> Outcome:
    """Ranks overlook a rare disaster, so an approach is only called better if its mean is better too."""
    side = contrast.test.direction
    if contrast.is_split:
        return Outcome.SPLIT
    if p_different < ALPHA and side == contrast.mean_direction:
        return Outcome.BETTER if side > 0 else Outcome.WORSE
    if p_different < ALPHA and contrast.ranks_oppose_the_mean:
        return Outcome.USUALLY_BETTER if side > 0 else Outcome.USUALLY_WORSE
    return Outcome.EQUIVALENT if p_equivalent < ALPHA else Outcome.UNDECIDED
