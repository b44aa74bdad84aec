"""The OnMAR paper's four claims, each held against these results, application by application."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from ...pipeline.common.formatting import count, some
from ..loading.study import Study
from . import power
from .contrasts import Contrast, scores_of
from .differences import Difference, rank_test_over
from .inference import ALPHA, holm
from .published import APPROACHES, ONMARS

_NOTHING_TO_COMPARE = "these results lack what it compares"
Verdict = Literal["supported", "contradicted", "undecided"]
Vote = Literal["for", "against", "split", "ranks and mean disagree", "open"]


@dataclass(frozen=True)
class Comparison:
    contrast: Contrast
    vote: Vote
    needed: float  # The runs or datasets that would decide an open one, as `power.needed` gives them.


@dataclass(frozen=True)
class Tally:
    verdict: Verdict
    evidence: str
    comparisons: Sequence[Comparison] = ()
    is_of_time: bool = False


@dataclass(frozen=True)
class Finding:
    claim: str
    application: str
    tally: Tally

    @property
    def verdict(self) -> Verdict:
        return self.tally.verdict

    @property
    def was_tested(self) -> bool:
        return self.tally.evidence != _NOTHING_TO_COMPARE


def findings(study: Study) -> list[Finding]:
    """Nothing for a study without OnMAR."""
    if not set(study.approaches) & set(ONMARS):
        return []
    claims = (
        ("OnMAR matches or beats the baseline", _matches_the_baseline),
        ("OnMAR is faster than the baseline", _is_faster),
        ("OnMAR beats OffMAR", _beats_offmar),
        ("OnMAR with XGBoost ranks first", _ranks_first),
    )
    return [
        Finding(claim, application, examine(study, rows))
        for claim, examine in claims
        for application, rows in study.applications()
    ]


def _matches_the_baseline(study: Study, rows: pd.DataFrame) -> Tally:
    """A gate that never reused a design was the baseline, so it shows nothing of what reusing does."""
    idle = pd.Series(False, rows.index)
    if study.has("gate_reused"):
        reused = rows.groupby(["dataset", "approach"]).gate_reused.transform("max")
        idle = rows.approach.isin(ONMARS) & (reused == 0)
    contrasts = _contrasts(study, rows[~idle], [(name, "baseline") for name in ONMARS])
    tally = _tally(contrasts, margin=study.margin)
    if not (idle.any() and "baseline" in set(rows.approach)):
        return tally
    if not contrasts:
        return Tally("undecided", "no gate ever reused a design")
    names = [f"{name} on {dataset}" for name, dataset in rows[idle].groupby(["approach", "dataset"]).groups]
    return replace(tally, evidence=f"{tally.evidence}; not counting {some(names, 2)}, which never reused a design")


def _is_faster(study: Study, rows: pd.DataFrame) -> Tally:
    pairs = [(name, "baseline") for name in ONMARS]
    return replace(_tally(_contrasts(study, rows, pairs, study.cost) if study.cost else []), is_of_time=True)


def _beats_offmar(study: Study, rows: pd.DataFrame) -> Tally:
    return _tally(_contrasts(study, rows, [(name, name.replace("onmar", "offmar")) for name in ONMARS]))


def _ranks_first(study: Study, rows: pd.DataFrame) -> Tally:
    pairs = [("onmar-xgb", name) for name in APPROACHES if name != "onmar-xgb"]
    return _tally(_contrasts(study, rows, pairs), unanimous=True)


def _contrasts(
    study: Study, rows: pd.DataFrame, pairs: Sequence[tuple[str, str]], column: str = "test_score"
) -> list[Contrast]:
    present = set(rows.approach)
    scored = [scores_of(study, rows, pair, column) for pair in pairs if set(pair) <= present]
    scored = [scores for scores in scored if scores.datasets]
    return [each.contrast(each.approaches[0], each.approaches[1], each.basis(len(scored))) for each in scored]


def _tally(contrasts: Sequence[Contrast], *, margin: float = 0, unanimous: bool = False) -> Tally:
    """A loss smaller than `margin` is for the claim. A single loss refutes a claim that must be `unanimous`."""
    if not contrasts:
        return Tally("undecided", _NOTHING_TO_COMPARE)
    p_values = [_p_value(each, margin) for each in contrasts]
    votes = [_vote(each, margin, p) for each, p in zip(contrasts, p_values, strict=True)]
    if not (unanimous and set(votes) == {"for"}):  # As in `standing`, beating all others needs no correction.
        votes = [_vote(each, margin, p) for each, p in zip(contrasts, holm(p_values), strict=True)]
    comparisons = [
        Comparison(each, vote, _needed(each, margin, ALPHA / len(contrasts)))
        for each, vote in zip(contrasts, votes, strict=True)
    ]
    agree, disagree = votes.count("for"), votes.count("against")
    evidence = f"{agree} for and {disagree} against, of {count(len(votes), 'comparison')}"
    if unanimous:
        supported, contradicted = agree == len(votes), disagree > 0
    else:
        supported = 2 * agree > len(votes) and not disagree
        contradicted = 2 * disagree > len(votes) and not agree
    if supported:
        return Tally("supported", evidence, comparisons)
    return Tally("contradicted" if contradicted else "undecided", evidence, comparisons)


def _tested(contrast: Contrast, margin: float) -> tuple[list[Difference], int]:
    """The differences, with the loss that is allowed added to them, and the side that their mean is on."""
    if not (margin and contrast.scale.has_margin):
        return contrast.differences, contrast.mean_direction
    allowed = contrast.scale.margin(margin)
    return [each.minus(-allowed) for each in contrast.leads], int(np.sign(contrast.lead + allowed))


def _ranks_suggest_a_match(contrast: Contrast, margin: float) -> bool:
    has_margin = bool(margin) and contrast.scale.has_margin
    return has_margin and rank_test_over(_tested(contrast, margin)[0]).direction == 1


def _p_value(contrast: Contrast, margin: float) -> float:
    if _ranks_suggest_a_match(contrast, margin):
        return contrast.p_not_behind(contrast.scale.margin(margin))
    return contrast.test_of(_tested(contrast, margin)[0]).p_two_sided


def _needed(contrast: Contrast, margin: float, level: float) -> float:
    estimate = power.needed_to_match if _ranks_suggest_a_match(contrast, margin) else power.needed_for
    return estimate(replace(contrast, differences=_tested(contrast, margin)[0]), level)


def _vote(contrast: Contrast, margin: float, p_value: float) -> Vote:
    """Ranks overlook a rare disaster, so the mean must agree."""
    differences, side_of_the_mean = _tested(contrast, margin)
    if replace(contrast, differences=differences).is_split:
        return "split"
    if p_value >= ALPHA:
        return "open"
    if rank_test_over(differences).direction != side_of_the_mean:
        return "ranks and mean disagree"
    return "for" if side_of_the_mean > 0 else "against"
