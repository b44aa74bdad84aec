"""The designs that led to each run's reported state, counting only the genes that their steps read."""

import json
from collections import Counter, defaultdict
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...pipeline.common.formatting import in_words
from ...pipeline.policies.vocabulary import genes_of
from .gene_values import STAGES, labelled, stage_of

_MOST_GENES = 3  # That are followed from step to step.


class WinningDesigns(NamedTuple):
    commonest: pd.DataFrame  # By approach and gene, in all and in each stage.
    # For a few genes, the share of the runs that had each value: a row for each approach and step, and a column for
    # each value. Where the step did not read the gene, or a schedule was shorter, a row adds up to less than 1.
    shares: dict[str, pd.DataFrame]
    genes: list[str]  # All that the designs have, read or not.
    counts_unread_genes: bool  # Some cells are from a version that did not say which were read.


def winning_designs(traces: pd.DataFrame, importance: pd.Series | None) -> WinningDesigns:
    """Of one pair's second phases. The genes are followed that matter most and are read most."""
    steps = traces[traces.schedule.notna()].reset_index(drop=True)
    texts = steps.schedule_read.fillna(steps.schedule)
    places, distinct = pd.factorize(texts)
    designs = json.loads(f"[{','.join(distinct)}]")
    flat = pd.DataFrame(map(genes_of, designs), dtype=object).iloc[places].reset_index(drop=True)
    runs = traces.groupby("approach").run.nunique()
    weights = flat.notna().mean() * (1 if importance is None else importance.reindex(flat.columns, fill_value=0))
    shares = {}
    for gene in weights.astype(float).nlargest(_MOST_GENES).index:
        values = labelled(flat[gene].dropna())
        table = values.codes.groupby([steps.approach, steps.timestep], sort=False).value_counts().unstack(fill_value=0)
        shares[gene] = table.div(runs, axis="index", level="approach").rename(columns=dict(enumerate(values.labels)))

    stages = stage_of(steps.timestep, steps.approach.map(traces.groupby("approach").timestep.max() + 1))
    chosen: dict[tuple[str, str], dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for approach, stage, place in zip(steps.approach, stages, places.tolist(), strict=True):
        for gene, value in designs[place].items():
            chosen[approach, gene][stage].append(_countable(value))
    rows = [
        (*key, _commonest([*chain(*own.values())]), *(_commonest(own[stage], 1) for stage in STAGES))
        for key, own in chosen.items()
    ]
    genes = dict.fromkeys(gene for text in steps.schedule.head(200) for gene in json.loads(text))
    commonest = pd.DataFrame(rows, columns=["approach", "gene", "chosen", *STAGES])
    return WinningDesigns(commonest, shares, list(genes), bool(steps.schedule_read.isna().any()))


def gene_counts(designs: pd.Series) -> pd.DataFrame:
    """For a table of results, which has only the final designs."""
    values: dict[str, list[Any]] = defaultdict(list)
    for design in designs.dropna():
        for gene, value in json.loads(design).items():
            values[gene].append(_countable(value))
    return pd.DataFrame([(gene, _commonest(chosen)) for gene, chosen in values.items()], columns=["gene", "chosen"])


def _countable(value: Any) -> Any:
    """A list of layers counts by its length."""
    return f"{len(value)} of them" if type(value) in (list, dict) else value


def _commonest(chosen: list[Any], most: int = 3) -> str:
    counts = Counter(chosen)
    if len(counts) > 10 and all(type(value) in (int, float) for value in counts):
        low, middle, high = np.quantile(chosen, [0.25, 0.5, 0.75])
        return f"median {middle:.3g}" + f", quartiles {low:.3g} to {high:.3g}" * (most > 1)
    return ", ".join(f"{in_words(value)} ({times / len(chosen):.0%})" for value, times in counts.most_common(most))
