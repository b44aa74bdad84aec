"""How often the report's verdict is right.

Each row simulates 1,000 experiments of 30 runs with normally distributed scores, and gives the share that name a
winner. In "one better", one approach leads by one standard deviation of a run's score, and only naming it counts. A
share near 5% has a standard error of 0.7 points. The last two columns test the advice on how many runs give a chance of
80%, taken from a study that shows exactly that lead.
"""

from pathlib import Path

import numpy as np

from onmar.analysis.statistics import power
from onmar.analysis.statistics.contrasts import Basis, DatasetScores, Scores
from onmar.analysis.statistics.standings import Standing, standing
from onmar.pipeline.engine.metrics import METRICS

from .harness import table

_SPREAD = 0.05


def _standing(noise: np.ndarray, lead: float) -> Standing:
    """`noise` has the axes dataset, run and approach."""
    names = list("abcdefg")[: noise.shape[-1]]
    values = 0.5 + _SPREAD * (noise + lead * (np.arange(len(names)) == 0))
    return standing(Scores(names, [DatasetScores("", METRICS["accuracy"], each) for each in values]), 1)


def winners(approaches: int, datasets: int, runs: int, lead: float, experiments: int = 1000) -> float:
    """The share of experiments that name a winner. If there is a true one, only that one counts."""
    rng = np.random.default_rng([datasets, runs])
    found = (_standing(rng.standard_normal((datasets, runs, approaches)), lead) for _ in range(experiments))
    return sum(each.has_winner and (each.leader == "a" or not lead) for each in found) / experiments


def advised(approaches: int, datasets: int, lead: float, runs: int = 8) -> float:
    """The columns of this noise have a mean of 0 and a variance of 1, and are uncorrelated."""
    noise = np.column_stack([np.ones(runs), np.random.default_rng(0).standard_normal((runs, approaches))])
    exact = np.linalg.qr(noise)[0][:, 1:] * np.sqrt(runs - 1)
    found = _standing(np.array([exact] * datasets), lead)
    return power.needed(found) if found.basis is Basis.RUNS else np.nan


def measure(scratch: Path) -> str:
    rows = []
    for size in ((2, 1), (3, 1), (7, 1), (2, 3), (7, 3), (2, 20), (7, 20)):
        row = [*size, f"{winners(*size, 30, 0):.1%}", f"{winners(*size, 30, 1):.1%}"]
        runs = advised(*size, 1)
        rows.append(row + ([int(runs), f"{winners(*size, int(runs), 1):.1%}"] if runs > 0 else ["", ""]))
    headings = ["approaches", "datasets", "no difference", "one better", "runs advised", "found with those runs"]
    return table(headings, rows)
