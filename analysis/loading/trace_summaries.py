"""A summary of the traces of one application and dataset, so that only one pair's traces are in memory at a time."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.engine.clock import STAGES

_STAGE_COLUMNS = [f"{stage}_seconds" for stage in STAGES]
TRACE_COLUMNS = [
    *("approach", "run", "phase", "timestep", "searched", "predicted_accuracy", "theta_p", "design"),
    *("validation_accuracy", "validation_balanced_accuracy", "test_accuracy", "test_balanced_accuracy"),
    *_STAGE_COLUMNS,
]


@dataclass(frozen=True)
class TraceSummary:
    measure: str  # What the gates predict, in words.
    first_phase: pd.Series  # The test score at the end of OffMAR's first phase, by run.
    searched: pd.DataFrame  # The share of runs that searched: approach by timestep, for approaches with a gate.
    stages: pd.DataFrame  # A cell's mean seconds: approach by stage.
    errors: pd.DataFrame  # Of each gate's predictions, by approach.
    examples: list[pd.DataFrame]  # The cells whose predictions were closest, and furthest too high.
    genes: pd.DataFrame  # What the searches chose.


def summarise_traces(traces: pd.DataFrame, metric: str, select_on: str) -> TraceSummary:
    first = traces[traces.phase == 1]
    second = traces[traces.phase == 2]
    # Every OffMAR has the same first phase in a run, so it counts once.
    ends = first[first.timestep == first.timestep.max()].drop_duplicates("run")
    second = second.assign(actual=second[f"{select_on}_{metric}"])
    asked = second.dropna(subset="predicted_accuracy")
    asked = asked.assign(bias=asked.predicted_accuracy - asked.actual)
    asked = asked.assign(error=asked.bias.abs())
    by_cell = asked.groupby(["approach", "run"])[["error", "bias"]].mean()
    extremes = [by_cell.error.idxmin(), by_cell.bias.idxmax()] if len(asked) else []
    shown = dict.fromkeys(extremes)  # One cell may be both.
    search_rates = second.groupby("approach").searched.mean()
    sometimes_searching = search_rates.index[search_rates.between(0, 1, "neither")]
    gated = second[second.approach.isin([*asked.approach.unique(), *sometimes_searching])]
    stages_by_cell = traces.groupby(["approach", "run"], sort=False)[_STAGE_COLUMNS].sum()
    stages = stages_by_cell.groupby("approach", sort=False).mean()
    return TraceSummary(
        measure=f"{select_on} {metric}".replace("_", " "),
        first_phase=ends.set_index("run")[f"test_{metric}"],
        searched=gated.groupby(["approach", "timestep"], sort=False).searched.mean().unstack(),
        stages=stages.set_axis(STAGES, axis="columns"),
        errors=asked.groupby("approach", sort=False).agg(
            predictions=("error", "size"), mean_error=("error", "mean"), mean_excess=("bias", "mean")
        ),
        examples=[second[(second.approach == approach) & (second.run == run)] for approach, run in shown],
        genes=gene_counts(second.design[second.searched]),
    )


def gene_counts(designs: pd.Series) -> pd.DataFrame:
    """Each gene's commonest values. A list of layers counts by its length, and a real number by its quartiles."""
    values: dict[str, Counter[Any]] = defaultdict(Counter)
    for text, times in designs.value_counts().items():
        for gene, value in json.loads(text).items():
            counted = f"{len(value)} of them" if isinstance(value, list | dict) else value
            values[gene][counted] += times
    return pd.DataFrame([(gene, _commonest(counts)) for gene, counts in values.items()], columns=["gene", "chosen"])


def _commonest(counts: Counter[Any]) -> str:
    if len(counts) > 10 and all(isinstance(value, float) for value in counts):
        low, middle, high = np.quantile(np.repeat(list(counts), list(counts.values())), [0.25, 0.5, 0.75])
        return f"median {middle:.3g}, quartiles {low:.3g} to {high:.3g}"
    total = counts.total()
    return ", ".join(f"{value} ({times / total:.0%})" for value, times in counts.most_common(3))
