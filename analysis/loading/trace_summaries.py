"""A summary of the traces of one application and dataset, so that a process holds one pair's traces at a time."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...pipeline.common.formatting import in_words
from ...pipeline.engine.clock import STAGES
from ...pipeline.engine.metrics import Metric
from .curves import Curves, Progress, curves_of

_STAGE_COLUMNS = [f"{stage}_seconds" for stage in STAGES]
_OF_WINDOWS = ["window_score", "previous_label_score", "searched"]
TRACE_COLUMNS = [
    *("approach", "run", "phase", "timestep", "searched", "evaluations", "theta_p", "design"),
    *("predicted_score", "validation_score", "test_score", "elapsed_cpu_seconds"),
    *("window_score", "previous_label_score"),
    *_STAGE_COLUMNS,
]


@dataclass(frozen=True)
class TraceSummary:
    curves: dict[Progress, Curves]
    at_best: pd.Series  # The test score at the best timestep on validation, by approach and run.
    first_phase: pd.Series  # The test score at the end of OffMAR's first phase, by run.
    searched: pd.DataFrame  # The share of runs that searched: approach by timestep, for approaches with a gate.
    stages: pd.DataFrame  # A cell's mean seconds: approach by stage.
    errors: pd.DataFrame  # Of each gate's predictions, by approach.
    examples: list[pd.DataFrame]  # The cells whose predictions were closest, and most too hopeful.
    genes: pd.DataFrame  # What the searches chose.
    windows: pd.DataFrame  # For a stream: the means over the runs, by approach and timestep. Otherwise it is empty.


def summarise_traces(traces: pd.DataFrame, metric: Metric, select_on: pd.Series, budgeted: set[str]) -> TraceSummary:
    """`select_on` is by approach. The `budgeted` approaches have no gate, whenever they happen to search."""
    first = traces[traces.phase == 1]
    second = traces[traces.phase == 2]
    # Every OffMAR has the same first phase in a run, so it counts once.
    ends = first[first.timestep == first.timestep.max()].drop_duplicates("run")
    asked = _predictions(second, metric, select_on)
    by_cell = asked.groupby(["approach", "run"])[["error", "optimism"]].mean()
    extremes = [by_cell.error.idxmin(), by_cell.optimism.idxmax()] if len(asked) else []
    shown = dict.fromkeys(extremes)  # One cell may be both.
    shares = second.groupby(["approach", "timestep"], sort=False).searched.mean().unstack()
    sometimes_searching = shares.mean(axis="columns").between(0, 1, "neither") & ~shares.index.isin(budgeted)
    stages_by_cell = traces.groupby(["approach", "run"], sort=False)[_STAGE_COLUMNS].sum()
    stages = stages_by_cell.groupby("approach", sort=False).mean()
    return TraceSummary(
        curves=curves_of(traces),
        at_best=_at_best_on_validation(second, metric),
        first_phase=ends.set_index("run").test_score,
        searched=shares[sometimes_searching | shares.index.isin(asked.approach.unique())],
        stages=stages.set_axis(STAGES, axis="columns"),
        errors=asked.groupby("approach", sort=False).agg(
            mean_error=("error", "mean"), mean_excess=("optimism", "mean")
        ),
        examples=[asked[(asked.approach == approach) & (asked.run == run)] for approach, run in shown],
        genes=gene_counts(second.design[second.searched]),
        windows=second[second.window_score.notna()].groupby(["approach", "timestep"], sort=False)[_OF_WINDOWS].mean(),
    )


def _at_best_on_validation(traces: pd.DataFrame, metric: Metric) -> pd.Series:
    """A tie goes to the later timestep, as with a budget. A stream's timesteps score different rows, so it has none."""
    comparable = traces[traces.validation_score.notna() & traces.window_score.isna().all()]
    ordered = comparable.assign(signed=metric.signed(comparable.validation_score)).sort_values(["signed", "timestep"])
    return ordered.drop_duplicates(["approach", "run"], keep="last").set_index(["approach", "run"]).test_score


def _predictions(traces: pd.DataFrame, metric: Metric, select_on: pd.Series) -> pd.DataFrame:
    """The timesteps at which a gate predicted a score, with the score that followed."""
    asked = traces.dropna(subset="predicted_score")
    on_test = asked.approach.map(select_on) == "test"
    part = np.where(on_test, "test", "validation")
    actual = asked.test_score.where(on_test, asked.validation_score)
    optimism = metric.signed(asked.predicted_score - actual)
    return asked.assign(part=part, actual=actual, optimism=optimism, error=optimism.abs())[np.isfinite(optimism)]


def gene_counts(designs: pd.Series) -> pd.DataFrame:
    """Each gene's commonest values. A list of layers counts by its length, and a real number by its quartiles."""
    values: dict[str, list[Any]] = defaultdict(list)
    repeats = designs.value_counts()
    for design, times in zip(json.loads(f"[{','.join(repeats.index)}]"), repeats, strict=True):
        for gene, value in design.items():
            values[gene] += [f"{len(value)} of them" if type(value) in (list, dict) else value] * times
    return pd.DataFrame([(gene, _commonest(chosen)) for gene, chosen in values.items()], columns=["gene", "chosen"])


def _commonest(chosen: list[Any]) -> str:
    counts = Counter(chosen)
    if len(counts) > 10 and all(type(value) in (int, float) for value in counts):
        low, middle, high = np.quantile(chosen, [0.25, 0.5, 0.75])
        return f"median {middle:.3g}, quartiles {low:.3g} to {high:.3g}"
    return ", ".join(f"{in_words(value)} ({times / len(chosen):.0%})" for value, times in counts.most_common(3))
