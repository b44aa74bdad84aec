"""The tables that a paper needs first: every mean with its interval, and every approach against the reference."""

import math

import numpy as np
import pandas as pd

from ..loading.study import AT_BEST, PAIR, Study
from .contrasts import boundaries_of, scores_of
from .inference import without_noise
from .standings import Outcome, against, standing


def main_results(study: Study) -> pd.DataFrame:
    """`mark` is "best" for a dataset's best mean, and "tied" for one that is not significantly worse.

    `too_few_runs` is true for a tie that even a loss in every run would have given.
    """
    rows = []
    for pair, results in study.pairs():
        scores = scores_of(study, results)
        (dataset,) = scores.datasets
        (means,) = scores.signed_means
        behind = without_noise(means.max() - means, np.maximum(np.abs(means), abs(means.max())))
        found = standing(scores, study.margin, leader=scores.approaches[behind.argmin()])
        for name, column, gap in zip(scores.approaches, dataset.values.T, behind, strict=True):
            values = column[np.isfinite(column)]
            mark = "best" if not gap else "" if name in found.rivals(Outcome.BETTER) else "tied"
            too_few = mark == "tied" and name in found.rivals(Outcome.UNDECIDED) and not found.could_beat(name)
            interval = dataset.boundaries.interval(values)
            rows.append((*pair, name, dataset.metric.name, len(values), values.mean(), *interval, mark, too_few))
    columns = [*PAIR, "approach", "metric", "runs", "mean", "low", "high", "mark", "too_few_runs"]
    return pd.DataFrame(rows, columns=columns)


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
                | {"paired_runs": contrast.size if contrast.is_paired else 0}
            )
    return pd.DataFrame(rows)


def at_best_on_validation(study: Study) -> pd.DataFrame:
    """Each approach's mean test score at its best timestep on validation, beside its reported one in the same runs."""
    if not study.has(AT_BEST):
        return pd.DataFrame()
    rows = []
    for cell, own in study.results.dropna(subset=AT_BEST).groupby([*PAIR, "approach"], sort=False):
        scores = own[AT_BEST].to_numpy()
        reports = "best" if study.reporting_their_best(own) else "last"
        interval = boundaries_of(study, cell[:2]).interval(scores)
        rows.append((*cell, len(own), reports, own.test_score.mean(), scores.mean(), *interval))
    return pd.DataFrame(rows, columns=[*PAIR, "approach", "runs", "reports", "reported", "at_best", "low", "high"])
