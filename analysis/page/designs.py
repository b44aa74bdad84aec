"""The section that says why: the genes, the winning designs, and what a search gained."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import pandas as pd

from ..figures import designs as figures
from ..loading.gene_values import STAGES, in_order
from ..loading.study import Study
from ..statistics import explanations, summaries
from ..statistics.scales import Scale
from .parts import Picture, Section, file_name, picture
from .tables import Table
from .wording import margin_in_words

_GENES_RANKED, _GENES_WITH_VALUES, _GENES_FOLLOWED = 10, 4, 2


def designs_section(study: Study) -> Section:
    importance = explanations.importance(study)
    by_stage = explanations.importance_by_stage(study)
    effects = explanations.value_effects(study)
    gains = explanations.search_gains(study)
    pictures: list[Picture] = []
    for application, _ in study.applications():
        own_importance, own_stages, own_effects, own_gains = (
            table[table.application == application] if len(table) else table
            for table in (importance, by_stage, effects, gains)
        )
        ranked = _ranked(own_importance)
        if ranked:
            pictures += _of_the_genes(study, application, ranked, own_stages, own_effects)
        pictures += _of_the_winners(study, application)
        if len(own_gains):
            pictures.append(_of_the_searches(study, application, own_gains))
    return Section("designs", "Designs", _lead(study), pictures, _tables(study, importance, by_stage, effects, gains))


def _lead(study: Study) -> str:
    lead = "A run passes through many designs, so its final one alone does not reproduce its score."
    if not study.trace_summaries or any(each.designs.counts_unread_genes for each in study.trace_summaries.values()):
        lead += " Some designs do not say which genes were read. An unread gene is random, which evens its shares out."
    if not any(each.importance for each in study.evaluation_summaries.values()):
        return lead
    return (
        "Boosted trees learn from a sample of the evaluations what one step gains on validation. A value's effect is "
        "its mean SHAP value, and a gene's importance is its share of those effects. A gene counts only where the step "
        f"read it. The effects describe the designs that were tried, and are no tests. {lead}"
    )


def _ranked(importance: pd.DataFrame) -> list[str]:
    """The genes that matter at all, by their mean share over the datasets."""
    if not len(importance):
        return []
    totals = importance.groupby("gene").importance.sum().sort_values(ascending=False)
    return list(totals.index[totals > 0])


def _of_the_genes(
    study: Study, application: str, ranked: list[str], by_stage: pd.DataFrame, effects: pd.DataFrame
) -> Iterator[Picture]:
    shares = by_stage.groupby("gene")[list(STAGES)].mean().loc[ranked[:_GENES_RANKED]]
    yield picture(
        "importance", (application,), "which genes matter, and when", partial(figures.importance, shares=shares)
    )

    # Effects in different units cannot share an axis, so an error shows the first dataset alone.
    metrics = {dataset: study.metric(application, dataset) for dataset in effects.dataset.unique()}
    first = next(iter(metrics))
    in_points = metrics[first].bounds[1] == 1
    datasets = [name for name, metric in metrics.items() if metric.bounds[1] == 1] if in_points else [first]
    shown = effects[effects.dataset.isin(datasets)].assign(effect=effects.effect * (100 if in_points else 1))
    blocks = [shown[shown.gene == gene] for gene in ranked[:_GENES_WITH_VALUES]]
    rows = pd.concat([own.iloc[in_order(own.value)] for own in blocks])
    if len(rows):
        label = f"effect on a step, in {'points' if in_points else metrics[first].title}; higher is better"
        draw = partial(figures.value_effects, effects=rows, label=label)
        yield picture("gene-values", (application,), "which values are good", draw)


def _of_the_winners(study: Study, application: str) -> Iterator[Picture]:
    """For the genes that most datasets put first, as the mean over those."""
    found = [each.designs.shares for pair, each in study.trace_summaries.items() if pair[0] == application]
    votes: dict[str, float] = defaultdict(float)
    for shares in found:
        for place, gene in enumerate(shares, 1):
            votes[gene] += 1 / place
    for gene in sorted(votes, key=lambda gene: -votes[gene])[:_GENES_FOLLOWED]:
        tables = [each[gene] for each in found if gene in each]
        summed = pd.concat(tables).groupby(["approach", "timestep"]).sum()
        datasets = pd.Series([name for table in tables for name in table.index.unique("approach")]).value_counts()
        means = summed.div(datasets, axis="index", level="approach")
        draw = partial(figures.winning_values, shares=means.iloc[:, in_order(means.columns)])
        title = f"{application}: the share of the runs that had each value of {gene}"
        yield Picture(file_name("winning", application, gene.replace("_", "-")), title, draw)


def _of_the_searches(study: Study, application: str, gains: pd.DataFrame) -> Picture:
    scale = Scale(gains.unit.iloc[0])
    margin = f"under {margin_in_words(scale, study.margin)}" if scale.has_margin else "nothing"
    draw = partial(figures.search_gains, gains=gains[gains.unit == scale.value], margin=margin)
    return picture("search-gains", (application,), "what a search of the baseline gained over the current design", draw)


def _tables(
    study: Study, importance: pd.DataFrame, by_stage: pd.DataFrame, effects: pd.DataFrame, gains: pd.DataFrame
) -> list[Table]:
    room = (
        "The baseline's searches after its first, and their gain over the current design on validation. The last two "
        "columns are the shares of their evaluations that a perfect gate could have saved, if it lost nothing or less "
        "than the margin at each timestep. Such losses may add up, and the best of many noisy scores overstates a gain."
    )
    among = "the designs that led to the reported states" if study.trace_summaries else "the final designs"
    return [
        Table("importance", "Each gene's importance", "The shares of a dataset add up to 1.", importance),
        Table("importance-by-stage", "Each gene's importance in each stage of a run", "", by_stage),
        Table("gene-values", "The effect of each value", "It is in the metric's units, and higher is better.", effects),
        Table("search-gains", "How much any gate could have saved", room, explanations.room_for_a_gate(gains)),
        Table("genes", "Each gene's commonest values", f"Among {among}.", summaries.chosen_genes(study)),
        Table(
            "designs",
            "The final design of each dataset's best cell",
            "Picked on validation data.",
            summaries.best_designs(study),
        ),
    ]
