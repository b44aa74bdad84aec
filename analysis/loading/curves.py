"""How the test score developed, over the timesteps, the CPU time and the evaluations."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

Progress = Literal["timestep", "cpu_seconds", "evaluations"]
Curves = dict[str, "Curve"]  # By approach.
_POINTS = 80


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    standard_error: np.ndarray  # NaN for a single run.
    runs: int


def curves_of(traces: pd.DataFrame) -> dict[Progress, Curves]:
    """Of one pair. OffMAR's first phase is on other data, so its scores are not shown, but its cost is counted."""
    spent = traces[["approach", "run", "timestep", "test_score", "elapsed_cpu_seconds"]].assign(
        evaluations=traces.groupby(["approach", "run"], sort=False).evaluations.cumsum()
    )
    found: dict[Progress, Curves] = {"timestep": {}, "cpu_seconds": {}, "evaluations": {}}
    for approach, rows in spent[traces.phase == 2].groupby("approach", sort=False):
        table = rows.drop(columns="approach").pivot(index="timestep", columns="run").ffill()
        scores = table.test_score.to_numpy(float)
        found["timestep"][approach] = _averaged(table.index.to_numpy(), scores)
        found["cpu_seconds"][approach] = _at_equal_cost(table.elapsed_cpu_seconds.to_numpy(float), scores)
        found["evaluations"][approach] = _at_equal_cost(table.evaluations.to_numpy(float), scores)
    return found


def _at_equal_cost(costs: np.ndarray, scores: np.ndarray) -> Curve:
    """Both have a row for each timestep and a column for each run.

    Every point is a mean of all runs, or the quick ones would shape the curve's ends. So it starts when the last run
    has its first score, and a run that has ended keeps its final one.
    """
    start = costs[0].max()
    end = costs[-1].max()
    spaced = np.geomspace if start > 0 else np.linspace
    x = np.unique(spaced(start, end, _POINTS).clip(start, end))
    reached = np.array([np.searchsorted(run, x, side="right") - 1 for run in costs.T]).T
    return _averaged(x, np.take_along_axis(scores, reached, axis=0))


def _averaged(x: np.ndarray, scores: np.ndarray) -> Curve:
    scores = np.where(np.isfinite(scores), scores, np.nan)
    runs = scores.shape[1]
    spread = scores.std(axis=1, ddof=1) if runs > 1 else np.full(len(x), np.nan)
    return Curve(x, scores.mean(axis=1), spread / np.sqrt(runs), runs)
