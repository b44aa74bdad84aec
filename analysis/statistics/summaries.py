"""Tables that describe the results and test nothing."""

import json

import pandas as pd

from ...pipeline.common.formatting import in_words
from ..loading.study import PAIR, Study
from ..loading.winning_designs import gene_counts
from .comparisons import by_dataset
from .contrasts import boundaries_of

_MEANS = ("validation_accuracy", "seconds", "cpu_seconds", "searches", "evaluations", "validation_score")


def summary(study: Study) -> pd.DataFrame:
    groups = study.results.groupby([*PAIR, "approach"], sort=False)
    table = groups.test_score.agg(runs="size", mean="mean", sd="std")
    table.insert(0, "metric", groups.metric.first())
    table[["low", "high"]] = [
        boundaries_of(study, cell[:2]).interval(own.to_numpy()) for cell, own in groups.test_score
    ]
    table = table.join(groups.test_score.agg(["min", "median", "max"]))
    return table.join(groups[[column for column in _MEANS if study.has(column)]].mean()).reset_index()


def gain_per_second(rows: pd.DataFrame) -> pd.DataFrame:
    """Of one application whose scores lie between 0 and 1. It is scaled from 0 for its lowest to 1 for its highest.

    The mean of a run's gains in each second is its whole gain over its time. Before its first timestep a run can only
    guess, so it starts from a constant prediction's score, or from zero where the table does not give that.
    """
    start = rows.chance_score if "chance_score" in rows and rows.chance_score.notna().all() else 0
    gains = by_dataset(rows.assign(gain=(rows.test_score - start) / rows.seconds.where(rows.seconds > 0)), "gain")
    low = gains.min(axis=None)
    high = gains.max(axis=None)
    return (gains - low) / ((high - low) or 1)


def stage_seconds(study: Study) -> pd.DataFrame:
    return stacked({pair: traced.stages.reset_index() for pair, traced in study.trace_summaries.items()})


def gates(study: Study) -> pd.DataFrame:
    """How often each gate was asked and kept the design, and how far off its predictions were."""
    if not study.has("gate_asked", "gate_reused"):
        return pd.DataFrame()
    cells = [*PAIR, "approach"]
    asked = study.results[study.results.gate_asked > 0]
    table = asked.groupby(cells, sort=False).agg(asked=("gate_asked", "sum"), reused=("gate_reused", "sum"))
    table = table.astype(int).reset_index()
    errors = stacked({pair: traced.errors.reset_index() for pair, traced in study.trace_summaries.items()})
    return table.merge(errors, "left", cells) if len(errors) else table


def chosen_genes(study: Study) -> pd.DataFrame:
    """Among the designs that led to the reported states; without traces, among the final designs."""
    if study.trace_summaries or not study.has("design"):
        return stacked({pair: traced.designs.commonest for pair, traced in study.trace_summaries.items()})
    return stacked({pair: gene_counts(rows.design) for pair, rows in study.pairs()})


def best_designs(study: Study) -> pd.DataFrame:
    """The final design of each dataset's best cell. It is picked on validation data, so that its test score is fair."""
    if not study.has("design", "validation_score"):
        return pd.DataFrame()
    results = study.results.dropna(subset="validation_score")
    signed = study.signed(results, "validation_score")
    best = results.loc[signed.groupby([results.application, results.dataset], sort=False).idxmax()]
    designs = [in_words(json.loads(design)) for design in best.design]
    best = best.assign(validation=best.validation_score, test=best.test_score, design=designs)
    return best[[*PAIR, "approach", "run", "validation", "test", "design"]]


def stacked(tables: dict[tuple[str, str], pd.DataFrame]) -> pd.DataFrame:
    filled = {pair: table for pair, table in tables.items() if len(table)}
    return pd.concat(filled, names=PAIR).reset_index(PAIR).reset_index(drop=True) if filled else pd.DataFrame()
