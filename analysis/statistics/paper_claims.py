"""The OnMAR paper's four claims, each held against these results, application by application."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from ...pipeline.common.formatting import count
from ..loading.study import Study
from .comparisons import by_dataset, overall_ranks, pairwise
from .inference import ALPHA, holm

MARGIN = 0.01  # An accuracy no further below the baseline's matches it.
_LEAST_RUNS = 5  # For an interval to show a match.
_ONMARS = ("onmar-knn", "onmar-rf", "onmar-xgb")
Verdict = Literal["supported", "contradicted", "undecided"]


@dataclass(frozen=True)
class Finding:
    claim: str
    application: str
    verdict: Verdict
    evidence: str


def findings(study: Study, tests: pd.DataFrame, ranks: pd.DataFrame) -> list[Finding]:
    """Nothing for a study without OnMAR. Each claim is one family of tests under Holm's correction."""
    if not set(study.approaches) & set(_ONMARS):
        return []
    times = pairwise(study, study.cost) if study.cost else tests[:0]
    against_baseline = _decided(tests[tests.approach.isin(_ONMARS) & (tests.versus == "baseline")])
    close = (against_baseline.low > -MARGIN) & (against_baseline.paired_runs >= _LEAST_RUNS)
    # Failing to find a difference does not show a match. An interval that rules a loss out does.
    against_baseline["above"] |= close & ~against_baseline.below
    faster = _decided(times[(times.approach == "baseline") & times.versus.isin(_ONMARS)])
    offmars = {name: name.replace("onmar", "offmar") for name in _ONMARS}
    against_offmar = _decided(tests[tests.versus == tests.approach.map(offmars)])
    applications = study.results.application.unique()
    counted = (
        ("OnMAR matches or beats the baseline", against_baseline),
        ("OnMAR is faster than the baseline", faster),
        ("OnMAR beats OffMAR", against_offmar),
    )
    found = []
    for claim, table in counted:
        for application in applications:
            found.append(Finding(claim, application, *_tally(table[table.application == application])))
    for application in applications:
        found.append(Finding("OnMAR with XGBoost ranks first", application, *_first(application, tests, ranks)))
    return found


def _decided(tests: pd.DataFrame) -> pd.DataFrame:
    significant = holm(tests.p_two_sided) < ALPHA
    return tests.assign(above=significant & (tests.a12 > 0.5), below=significant & (tests.a12 < 0.5))


def _tally(tests: pd.DataFrame) -> tuple[Verdict, str]:
    if tests.empty:
        return "undecided", "these results lack what it compares"
    agree = int(tests.above.sum())
    disagree = int(tests.below.sum())
    evidence = f"{agree} for, {disagree} against, of {count(len(tests), 'comparison')}"
    if 2 * agree > len(tests) and not disagree:
        return "supported", evidence
    return "contradicted" if disagree > agree else "undecided", evidence


def _first(application: str, tests: pd.DataFrame, ranks: pd.DataFrame) -> tuple[Verdict, str]:
    _, normalised = overall_ranks(by_dataset(ranks[ranks.application == application], "rank"))
    if pd.isna(normalised.get("onmar-xgb")) or len(normalised) < 2:
        return "undecided", "these results lack what it compares"
    own = _decided(tests[tests.approach == "onmar-xgb"])
    own = own[own.application == application]
    rank = int(normalised["onmar-xgb"])
    shared = int((normalised == rank).sum()) - 1
    place = f"rank {rank}, shared with {shared}" if shared else f"rank {rank}"
    evidence = f"{place}; wins {own.above.sum()}, loses {own.below.sum()}"
    if rank == 1 and own.above.any() and not own.below.any():
        return "supported", evidence
    return "contradicted" if rank > 1 and own.below.any() else "undecided", evidence
