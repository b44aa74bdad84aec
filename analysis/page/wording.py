"""How the report writes scores, leads and the names of columns."""

import math
from collections.abc import Sequence

from ...pipeline.common.formatting import some
from ...pipeline.engine.metrics import Metric
from ..statistics.scales import Scale

_HEADINGS = {
    "a12": "chance of a better run",
    "asked": "times asked",
    "at_best": "at best on validation",
    "chosen": "commonest values",
    "cpu_seconds": "CPU seconds",
    "cpu_seconds_ratio": "CPU time ratio",
    "gained_nothing": "saved at no loss",
    "within_margin": "saved within the margin",
    "high": "interval to",
    "low": "interval from",
    "max": "highest",
    "mean_excess": "mean optimism",
    "meta_features": "meta-features",
    "min": "lowest",
    "p_greater": "one-sided p",
    "p_holm": "corrected p",
    "p_holm_all": "p corrected over all datasets",
    "p_two_sided": "two-sided p",
    "p_value": "p",
    "p_wilcoxon": "paired p",
    "reused": "times reused",
    "sd": "standard deviation",
    "seconds_ratio": "time ratio",
    "u": "U",
}


def heading(column: str) -> str:
    return _HEADINGS.get(column, column.replace("_", " "))


def score_text(score: float, metric: Metric, beside: float | None = None) -> str:
    """Three decimals, or for a metric with units three or four significant digits of `beside` or of the score."""
    size = abs(score if beside is None else beside)
    if metric.bounds[1] == 1 or not 0 < size < math.inf:
        return f"{score:z.3f}"
    digits = 4 if size >= 1 else 3
    return f"{score:z,.{max(0, digits - 1 - math.floor(math.log10(size)))}f}"


def amount(lead: float, scale: Scale, *, unit: bool = True) -> str:
    """Of a lead that `Scale.ahead` or `Scale.behind` has converted."""
    if scale is Scale.UNITS:
        return f"{lead:z.3g}"
    decimals = max(1, -math.floor(math.log10(abs(lead)))) if 1e-9 < abs(lead) < 1 else 1  # It must not look like 0.
    number = f"{lead:z,.{decimals}f}" if abs(lead) < 1e9 else f"{lead:.1e}"
    if not unit:
        return number
    return f"{number}%" if scale is Scale.PERCENT else f"{number} points"


def ratio_text(ratio: float) -> str:
    return f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"


def with_verb(names: Sequence[str], singular: str, plural: str) -> str:
    return f"{some(names)} {singular if len(names) == 1 else plural}"


def reported_states(approaches: Sequence[str], reporting_their_best: Sequence[str]) -> str:
    """Empty if all report the same kind of state."""
    last = [name for name in approaches if name not in reporting_their_best]
    if not (last and reporting_their_best):
        return ""
    return (
        f"{with_verb(reporting_their_best, 'reports its', 'report their')} best state, and "
        f"{with_verb(last, 'reports its', 'report their')} last."
    )


def margin_in_words(scale: Scale, margin: float) -> str:
    if scale is Scale.PERCENT:
        return f"{margin:g}%"
    return f"{margin:g} point{'' if margin == 1 else 's'}"
