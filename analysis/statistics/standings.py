"""Which approach leads, and what the tests allow to be said of it against each of the others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import combinations

import numpy as np

from .contrasts import Basis, Contrast, Scores
from .inference import ALPHA, holm, ranks_by_dataset, without_noise
from .scales import Scale


class Outcome(Enum):
    BETTER = "better"
    WORSE = "worse"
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

    def rivals(self, outcome: Outcome) -> list[str]:
        return [each.contrast.versus for each in self.judgements if each.outcome is outcome]

    @property
    def has_winner(self) -> bool:
        return bool(self.judgements) and all(each.outcome is Outcome.BETTER for each in self.judgements)

    @property
    def pairs(self) -> int:
        """Of approaches."""
        return math.comb(len(self.scores.approaches), 2)


def standing(scores: Scores, margin: float) -> Standing:
    """`margin` is in points or per cent.

    "The leader beats all others" is said only if every one of its comparisons passes, and so it needs no correction
    (an intersection-union test; Berger 1982). "The leader beats this one" could have come from any pair, since the
    scores chose the leader, so all pairs are its family.
    """
    leader, *others = in_order(scores)
    basis = scores.basis(math.comb(len(scores.approaches), 2))
    margin = scores.scale.margin(margin)
    contrasts = [scores.contrast(leader, other, basis) for other in others]
    tests = [contrast.test for contrast in contrasts if not contrast.is_split]
    if sum(test.direction > 0 and test.p_two_sided < ALPHA for test in tests) == len(contrasts):
        largest = max((test.p_two_sided for test in tests), default=1.0)
        judgements = [Judgement(contrast, Outcome.BETTER, largest) for contrast in contrasts]
    else:
        rest = [scores.contrast(first, second, basis) for first, second in combinations(others, 2)]
        judgements = judge(contrasts, margin, rest)
    return Standing(scores, leader, basis, margin, judgements)


def against(scores: Scores, reference: str, margin: float) -> list[Judgement]:
    """Each other approach against one that was chosen beforehand, so that these comparisons are the whole family."""
    others = [name for name in scores.approaches if name != reference]
    basis = scores.basis(max(1, len(others)))
    return judge([scores.contrast(name, reference, basis) for name in others], scores.scale.margin(margin))


def in_order(scores: Scores) -> list[str]:
    """Best first, by mean rank over the datasets and then by mean score. On one dataset the two agree."""
    ranks = ranks_by_dataset(scores.signed_means).mean(axis=0)
    levels = np.zeros(len(ranks)) if scores.scale is Scale.WINS else scores.levels.mean(axis=0)
    order = np.lexsort([-without_noise(levels, np.abs(levels).max()), ranks.round(9)])
    return [scores.approaches[index] for index in order]


def judge(contrasts: Sequence[Contrast], margin: float, rest_of_family: Sequence[Contrast] = ()) -> list[Judgement]:
    p_different = holm([each.test.p_two_sided for each in (*contrasts, *rest_of_family)])
    p_equivalent = holm([each.p_equivalent(margin) for each in contrasts])
    judgements = []
    for index, contrast in enumerate(contrasts):
        if contrast.is_split:
            outcome = Outcome.SPLIT
        elif p_different[index] < ALPHA:
            outcome = Outcome.BETTER if contrast.test.direction > 0 else Outcome.WORSE
        elif p_equivalent[index] < ALPHA:
            outcome = Outcome.EQUIVALENT
        else:
            outcome = Outcome.UNDECIDED
        judgements.append(Judgement(contrast, outcome, float(p_different[index])))
    return judgements
