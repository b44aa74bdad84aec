"""The OnMAR paper's four claims, each held against these results, application by application."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from ...pipeline.common.formatting import count, some
from ..loading.study import Study
from .contrasts import Contrast, scores_of
from .inference import ALPHA, SignedRank, holm
from .published import APPROACHES

_ONMARS = ("onmar-knn", "onmar-rf", "onmar-xgb")
_NOTHING_TO_COMPARE = "these results lack what it compares"
Verdict = Literal["supported", "contradicted", "undecided"]


@dataclass(frozen=True)
class Finding:
    claim: str
    application: str
    verdict: Verdict
    evidence: str

    @property
    def was_tested(self) -> bool:
        return self.evidence != _NOTHING_TO_COMPARE


def findings(study: Study) -> list[Finding]:
    """Nothing for a study without OnMAR. Every comparison has one test, whose two tails are for and against."""
    if not set(study.approaches) & set(_ONMARS):
        return []
    claims = (
        ("OnMAR matches or beats the baseline", _matches_the_baseline),
        ("OnMAR is faster than the baseline", _is_faster),
        ("OnMAR beats OffMAR", _beats_offmar),
        ("OnMAR with XGBoost ranks first", _ranks_first),
    )
    return [
        Finding(claim, application, *examine(study, rows))
        for claim, examine in claims
        for application, rows in study.applications()
    ]


def _matches_the_baseline(study: Study, rows: pd.DataFrame) -> tuple[Verdict, str]:
    """A gate that never reused a design was the baseline, so it shows nothing of what reusing does."""
    idle = pd.Series(False, rows.index)
    if study.has("gate_reused"):
        reused = rows.groupby(["dataset", "approach"]).gate_reused.transform("max")
        idle = rows.approach.isin(_ONMARS) & (reused == 0)
    contrasts = _contrasts(study, rows[~idle], [(name, "baseline") for name in _ONMARS])
    verdict, evidence = _tally([_test_of_a_match(each, study.margin) for each in contrasts])
    if not (idle.any() and "baseline" in set(rows.approach)):
        return verdict, evidence
    if not contrasts:
        return "undecided", "no gate ever reused a design"
    names = [f"{name} on {dataset}" for name, dataset in rows[idle].groupby(["approach", "dataset"]).groups]
    return verdict, f"{evidence}; not counting {some(names, 2)}, which never reused a design"


def _test_of_a_match(contrast: Contrast, margin: float) -> SignedRank:
    """Is the loss smaller than the margin, or larger? Ranks overlook a rare disaster, so the mean must agree."""
    if not contrast.scale.has_margin:
        return contrast.test
    allowed = -contrast.scale.margin(margin)
    test = contrast.test_against(allowed)
    return test if (contrast.lead - allowed) * test.direction > 0 else SignedRank(1.0, 0)


def _is_faster(study: Study, rows: pd.DataFrame) -> tuple[Verdict, str]:
    pairs = [(name, "baseline") for name in _ONMARS]
    return _tally([each.test for each in _contrasts(study, rows, pairs, study.cost)] if study.cost else [])


def _beats_offmar(study: Study, rows: pd.DataFrame) -> tuple[Verdict, str]:
    pairs = [(name, name.replace("onmar", "offmar")) for name in _ONMARS]
    return _tally([each.test for each in _contrasts(study, rows, pairs)])


def _ranks_first(study: Study, rows: pd.DataFrame) -> tuple[Verdict, str]:
    pairs = [("onmar-xgb", name) for name in APPROACHES if name != "onmar-xgb"]
    return _tally([each.test for each in _contrasts(study, rows, pairs)], unanimous=True)


def _contrasts(
    study: Study, rows: pd.DataFrame, pairs: Sequence[tuple[str, str]], column: str = "test_score"
) -> list[Contrast]:
    present = set(rows.approach)
    scored = [scores_of(study, rows, pair, column) for pair in pairs if set(pair) <= present]
    scored = [scores for scores in scored if scores.datasets]
    return [each.contrast(each.approaches[0], each.approaches[1], each.basis(len(scored))) for each in scored]


def _tally(tests: Sequence[SignedRank], *, unanimous: bool = False) -> tuple[Verdict, str]:
    """`unanimous` is for a claim about every comparison, which a single loss refutes."""
    if not tests:
        return "undecided", _NOTHING_TO_COMPARE
    corrected = holm([test.p_two_sided for test in tests])
    directions = [test.direction for test, p in zip(tests, corrected, strict=True) if p < ALPHA]
    agree = directions.count(1)
    disagree = directions.count(-1)
    evidence = f"{agree} for and {disagree} against, of {count(len(tests), 'comparison')}"
    if unanimous:
        supported, contradicted = agree == len(tests), disagree > 0
    else:
        supported = 2 * agree > len(tests) and not disagree
        contradicted = 2 * disagree > len(tests) and not agree
    if supported:
        return "supported", evidence
    return "contradicted" if contradicted else "undecided", evidence
