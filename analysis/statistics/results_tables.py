"""The two tables that a paper needs first: every mean with its interval, and every approach against the reference."""

import math

import numpy as np
import pandas as pd

from ..loading.study import PAIR, Study
from .contrasts import scores_of
from .inference import interval, without_noise
from .standings import Outcome, against, standing


def main_results(study: Study) -> pd.DataFrame:
    """`mark` is "best" for a dataset's best mean, and "tied" for one that is not significantly worse."""
    rows = []
    for pair, results in study.pairs():
        scores = scores_of(study, results)
        found = standing(scores, study.margin)
        (dataset,) = scores.datasets
        behind = without_noise(scores.signed_means[0].max() - scores.signed_means[0], np.abs(scores.means).max())
        for name, column, gap in zip(scores.approaches, dataset.values.T, behind, strict=True):
            values = column[np.isfinite(column)]
            mark = "best" if not gap else "" if name in found.rivals(Outcome.BETTER) else "tied"
            rows.append((*pair, name, dataset.metric.name, len(values), values.mean(), *interval(values), mark))
    return pd.DataFrame(rows, columns=[*PAIR, "approach", "metric", "runs", "mean", "low", "high", "mark"])


def against_the_reference(study: Study) -> pd.DataFrame:
    """On each dataset. A positive lead is in favour of the approach, whatever the metric."""
    rows = []
    for pair, results in study.pairs():
        if study.reference is None or study.reference not in set(results.approach):
            continue
        scores = scores_of(study, results)
        costs = results.groupby("approach")[[name for name in (study.cost, "evaluations") if name and study.has(name)]]
        shares = (costs.mean() / costs.mean().loc[study.reference]).replace(math.inf, math.nan)
        for each in against(scores, study.reference, study.margin):
            contrast = each.contrast
            lead, low, high = map(scores.scale.ahead, (contrast.lead, *contrast.interval))
            rows.append(
                dict(zip(PAIR, pair, strict=True))
                | {"approach": contrast.approach, "outcome": each.outcome.value, "lead": lead, "low": low, "high": high}
                | {"unit": scores.scale.value, "p_holm": each.p_holm}
                | shares.loc[contrast.approach].add_suffix("_ratio").to_dict()
            )
    return pd.DataFrame(rows)
