"""How often stopping early is right.

Each row simulates 2,000 experiments for each column, on one dataset, with at most 30 runs and a margin of 1 point. The
verdicts are those of the report's table against the reference. Brackets give the same for a fixed design of 30 runs. A
share near 5% has a standard error of 0.5 points.

- "False winners" is the share of experiments that call some approach better or worse, when all are the same.
- "False equivalences" is the share that call some approach equivalent, when all are behind by exactly the margin.
- "Better found" is the share of approaches that are called better, when half of them are ahead by the margin.
- "Equivalent found" is the share that are called equivalent, when all are the same.

Skewed noise is exponential. Tied scores are rounded to whole points. With failures, some runs lose 3 or 10 points, and
all others tie. No test of 30 runs can rule out a large loss that is rare enough, with or without stopping.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from onmar.analysis.statistics.boundaries import Boundaries
from onmar.analysis.statistics.contrasts import DatasetScores, Scores
from onmar.analysis.statistics.standings import Outcome, against
from onmar.analysis.statistics.stopping import course_of
from onmar.pipeline.engine.metrics import METRICS
from onmar.pipeline.experiment.looks import looks_for

from .harness import each, table

RUNS = 30
# Each gives scores in points, with a row for each run, from their means and the spread of their noise.
Noise = Callable[[np.random.Generator, np.ndarray, float], np.ndarray]


def _failures(loss: float) -> Noise:
    """The one that is furthest ahead fails in one run of fifty."""

    def scores(rng: np.random.Generator, means: np.ndarray, spread: float) -> np.ndarray:
        return -loss * (rng.random(means.shape) < 0.02 + (means.max() - means) / loss)

    return scores


NOISES: dict[str, Noise] = {
    "normal": lambda rng, means, spread: rng.normal(means, spread),
    "skewed": lambda rng, means, spread: means - rng.exponential(spread, means.shape),
    "tied": lambda rng, means, spread: rng.normal(means, spread).round(),
    "failures of 3": _failures(3),
    "failures of 10": _failures(10),
}


def verdicts(points: np.ndarray, *, stopping: bool) -> tuple[list[Outcome], np.ndarray]:
    """The first column is the reference's. Also gives the runs of each other approach."""
    names = list("abcdefg")[: points.shape[1]]
    dataset = DatasetScores("", METRICS["accuracy"], 0.8 + points / 100)
    runs = np.full(len(names), RUNS)
    if stopping:
        dataset = dataset._replace(boundaries=Boundaries(looks_for(RUNS)))
        stopped = course_of(Scores(names, [dataset]), "a", 1, {}).stopped
        runs = np.array([stopped.get(name, RUNS) for name in names])
        dataset = dataset._replace(values=np.where(np.arange(RUNS)[:, None] < runs, dataset.values, np.nan))
    return [judgement.outcome for judgement in against(Scores(names, [dataset]), "a", 1)], runs[1:]


def _draws(noise: str, leads: list[float], spread: float, experiments: int) -> list[np.ndarray]:
    rng = np.random.default_rng(len(leads))
    means = np.tile([0.0, *leads], (RUNS, 1))
    return [NOISES[noise](rng, means, spread) + rng.integers(-3, 4, (RUNS, 1)) for _ in range(experiments)]


def _shares(draws: list[np.ndarray], is_found: Callable[[list[Outcome]], float]) -> str:
    fixed, stopping = (
        np.mean([is_found(verdicts(each, stopping=stops)[0]) for each in draws]) for stops in (False, True)
    )
    return f"{stopping:.1%} ({fixed:.1%})"


def row(noise: str, approaches: int, experiments: int) -> list[str]:
    others, ahead = approaches - 1, approaches // 2
    spread = 1.3 if others == 1 else 1.1
    same = _draws(noise, [0] * others, spread, experiments)
    behind = _draws(noise, [-1] * others, 0.7, experiments)
    better = _draws(noise, [1] * ahead + [0] * (others - ahead), spread, experiments)
    alike = _draws(noise, [0] * others, 0.85 * spread, experiments)
    return [
        noise,
        str(approaches),
        _shares(same, lambda found: Outcome.BETTER in found or Outcome.WORSE in found),
        _shares(behind, lambda found: Outcome.EQUIVALENT in found),
        _shares(better, lambda found: found[:ahead].count(Outcome.BETTER) / ahead),
        _shares(alike, lambda found: found.count(Outcome.EQUIVALENT) / others),
    ]


def measure(scratch: Path) -> str:
    rows = each(row, [(noise, approaches, 2000) for noise in NOISES for approaches in (2, 7)], scratch)
    headings = ["noise", "approaches", "false winners", "false equivalences", "better found", "equivalent found"]
    return table(headings, rows)
