"""Tables that say why: what each gene and each value did, and what the searches gained."""

import numpy as np
import pandas as pd

from ..loading.study import PAIR, Study
from .inference import without_noise
from .scales import Scale, scale_of
from .summaries import stacked


def importance(study: Study) -> pd.DataFrame:
    """Each gene's share, so those of a dataset add up to 1. A gene that no evaluation read has 0."""
    tables = {}
    for pair, summary in study.evaluation_summaries.items():
        if summary.importance:
            sizes = summary.importance.overall
            traced = study.trace_summaries.get(pair)
            read = {gene.partition(".")[0] for gene in summary.importance.by_stage.index}
            unread = [gene for gene in traced.designs.genes if gene not in read] if traced else []
            shares = (sizes / (sizes.sum() or 1)).sort_values(ascending=False)
            shares = shares.reindex([*shares.index, *unread], fill_value=0.0)
            tables[pair] = shares.rename_axis("gene").reset_index(name="importance")
    return stacked(tables)


def importance_by_stage(study: Study) -> pd.DataFrame:
    """On the scale of `importance`."""
    found = {pair: each.importance for pair, each in study.evaluation_summaries.items() if each.importance}
    tables = {pair: each.by_stage.dropna(how="all") / (each.overall.sum() or 1) for pair, each in found.items()}
    return stacked({pair: table.rename_axis("gene").reset_index() for pair, table in tables.items()})


def value_effects(study: Study) -> pd.DataFrame:
    return stacked(
        {pair: each.importance.values for pair, each in study.evaluation_summaries.items() if each.importance}
    )


def search_gains(study: Study) -> pd.DataFrame:
    """A row for each search. Its gain is in the margin's units, and infinite if the current design had diverged."""
    tables = {}
    for pair, summary in study.evaluation_summaries.items():
        searches, metric = summary.searches, study.metric(*pair)
        if not len(searches):
            continue
        scale = scale_of([metric], metric.signed(searches.found).min())
        gains = without_noise((searches.found - searches.kept).to_numpy(), np.abs(searches.found.to_numpy()))
        if scale is Scale.PERCENT:
            gains = gains / np.abs(searches.found.to_numpy())
        gains = 100 * gains if scale.has_margin else gains
        is_small = gains < (study.margin - 1e-9) if scale.has_margin else gains <= 0
        tables[pair] = searches[["timestep", "evaluations"]].assign(gain=gains, is_small=is_small, unit=scale.value)
    return stacked(tables)


def room_for_a_gate(gains: pd.DataFrame) -> pd.DataFrame:
    """For each pair. The two shares are of the evaluations."""
    rows = [
        (
            *pair,
            len(own),
            own.gain[np.isfinite(own.gain)].mean(),
            own.unit.iloc[0],
            np.average(own.gain <= 0, weights=own.evaluations),
            np.average(own.is_small, weights=own.evaluations),
        )
        for pair, own in (gains.groupby(PAIR, sort=False) if len(gains) else ())
    ]
    return pd.DataFrame(rows, columns=[*PAIR, "searches", "mean_gain", "unit", "gained_nothing", "within_margin"])
