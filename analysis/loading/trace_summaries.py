"""A summary of the traces of one application and dataset, so that a process holds one pair's traces at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...pipeline.engine.clock import STAGES
from ...pipeline.engine.metrics import Metric
from .curves import Curves, Progress, curves_of
from .winning_designs import WinningDesigns, winning_designs

_STAGE_COLUMNS = [f"{stage}_seconds" for stage in STAGES]
_OF_WINDOWS = ["window_score", "previous_label_score", "searched"]
TRACE_COLUMNS = [
    *("approach", "run", "phase", "timestep", "searched", "evaluations", "theta_p", "schedule", "schedule_read"),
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
    designs: WinningDesigns
    windows: pd.DataFrame  # For a stream: the means over the runs, by approach and timestep. Otherwise it is empty.


def summarise_traces(
    traces: pd.DataFrame, metric: Metric, select_on: pd.Series, gateless: set[str], importance: pd.Series | None
) -> TraceSummary:
    """`select_on` is by approach. The `gateless` approaches are not drawn as gates, whenever they happen to search."""
    first = traces[traces.phase == 1]
    second = traces[traces.phase == 2]
    # Every OffMAR has the same first phase in a run, so it counts once.
    ends = first[first.timestep == first.timestep.max()].drop_duplicates("run")
    asked = _predictions(second, metric, select_on)
    by_cell = asked.groupby(["approach", "run"])[["error", "optimism"]].mean()
    extremes = [by_cell.error.idxmin(), by_cell.optimism.idxmax()] if len(asked) else []
    shown = dict.fromkeys(extremes)  # One cell may be both.
    shares = second.groupby(["approach", "timestep"], sort=False).searched.mean().unstack()
    sometimes_searching = shares.mean(axis="columns").between(0, 1, "neither") & ~shares.index.isin(gateless)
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
        designs=winning_designs(second, importance),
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
