"""The paper's claims in words. One that is undecided says how each of its comparisons stands."""

import math
from collections.abc import Sequence

import pandas as pd

from ...pipeline.common.formatting import count
from ..statistics import power
from ..statistics.contrasts import Basis
from ..statistics.paper_claims import Comparison, Finding
from .leads import lead_in_words
from .tables import Table

_DECIDED = {
    "for": "That is for the claim.",
    "against": "That is against the claim.",
    "split": "That depends on the dataset.",
    "ranks and mean disagree": "The rank test and the mean disagree, so that counts for neither side.",
}


def claim_details(finding: Finding) -> list[str]:
    if finding.verdict != "undecided":
        return []
    return [
        f"{each.contrast.approach} {lead_in_words(each.contrast, of_time=finding.tally.is_of_time)}. {_status(each)}"
        for each in finding.tally.comparisons
    ]


def _status(comparison: Comparison) -> str:
    if comparison.vote != "open":
        return _DECIDED[comparison.vote]
    contrast = comparison.contrast
    noun = contrast.basis.value
    if math.isnan(comparison.needed):
        return "One run shows no spread, so the runs that would decide it cannot be estimated."
    if math.isinf(comparison.needed):
        return f"Even {power.MOST:,} {noun}s may not decide it."
    on_each = " on each dataset" if contrast.basis is Basis.RUNS and len(contrast.differences) > 1 else ""
    return f"About {count(int(comparison.needed), noun)}{on_each} would decide it."


def claims_table(findings: Sequence[Finding]) -> Table:
    """The details are too long for a printed table, so only the CSV file has them."""
    rows = [(each.claim, each.application, each.verdict, each.tally.evidence) for each in findings]
    frame = pd.DataFrame(rows, columns=["claim", "application", "verdict", "evidence"])
    stored = frame.assign(details=[" ".join(claim_details(each)) for each in findings])
    return Table("claims", "The OnMAR paper's claims, by these results", "", frame, stored=stored)
