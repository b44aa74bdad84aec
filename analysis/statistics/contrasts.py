"""One approach against another, on one dataset or on several: the test, the lead and its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ...pipeline.engine.metrics import Metric
from ..loading.study import COST, Study, approaches_in
from .inference import ALPHA, SignedRank, fewest_pairs, interval, signed_rank, signed_rank_over, without_noise
from .scales import Scale, scale_of


class Basis(Enum):
    """What a test counts as one observation."""

    RUNS = "run"  # Its conclusion holds for these datasets.
    DATASETS = "dataset"  # Its conclusion holds for datasets like these.


class DatasetScores(NamedTuple):
    name: str
    metric: Metric
    values: np.ndarray  # A row for each run and a column for each approach. NaN where a cell is missing.


@dataclass(frozen=True)
class Contrast:
    """A positive difference or lead is in favour of `approach`, whatever the metric."""

    approach: str
    versus: str
    basis: Basis
    scale: Scale
    differences: list[np.ndarray]  # What is tested: an array for each dataset's runs, or one for all datasets.
    leads: list[np.ndarray]  # The same on the scale. Empty if that is WINS.
    wins: int  # Datasets with the better mean.
    losses: int
    ties: int

    @property
    def size(self) -> int:
        """The number of paired observations."""
        return sum(map(len, self.differences))

    @cached_property
    def test(self) -> SignedRank:
        return signed_rank_over(self.differences)

    @property
    def lead(self) -> float:
        return float(np.mean([each.mean() for each in self.leads])) if self.leads else math.nan

    @cached_property
    def interval(self) -> tuple[float, float]:
        return interval(*self.leads)

    def test_against(self, lead: float) -> SignedRank:
        """Whether the lead is above or below this one."""
        if math.isnan(self.lead):
            return SignedRank(1.0, 0)
        return signed_rank_over([without_noise(each - lead) for each in self.leads])

    def p_equivalent(self, margin: float) -> float:
        """Two one-sided tests. Ranks overlook a rare disaster, so the mean's interval must be inside the margin too."""
        low, high = self.interval
        if not (self.scale.has_margin and -margin < low and high < margin):
            return 1.0
        return max(self.test_against(-margin).p_towards(1), self.test_against(margin).p_towards(-1))

    @cached_property
    def is_split(self) -> bool:
        """Whether each side is significantly better on some dataset."""
        if len(self.differences) < 2:
            return False
        tests = map(signed_rank, self.differences)
        return {test.direction for test in tests if test.p_two_sided * len(self.differences) < ALPHA} == {-1, 1}


@dataclass(frozen=True)
class Scores:
    """Of some approaches, on datasets that have a result of each."""

    approaches: list[str]
    datasets: list[DatasetScores]

    def on(self, dataset: DatasetScores) -> Self:
        return replace(self, datasets=[dataset])

    @cached_property
    def means(self) -> np.ndarray:
        """A row for each dataset and a column for each approach."""
        return np.array([np.nanmean(dataset.values, axis=0) for dataset in self.datasets])

    @cached_property
    def signed_means(self) -> np.ndarray:
        return np.array([each.metric.signed(row) for each, row in zip(self.datasets, self.means, strict=True)])

    @cached_property
    def scale(self) -> Scale:
        return scale_of([dataset.metric for dataset in self.datasets], self.means.min())

    @cached_property
    def levels(self) -> np.ndarray:
        """The means, such that a difference of two is a lead on the scale."""
        if self.scale is Scale.PERCENT:
            return self.datasets[0].metric.signed(np.log(self.means))
        return self.signed_means

    def basis(self, comparisons: int) -> Basis:
        """Datasets, unless they are too few to pass the correction. The scores play no part in this choice."""
        if len(self.datasets) == 1:
            return Basis.RUNS
        repeated = any(np.isfinite(dataset.values).sum(axis=0).min() > 1 for dataset in self.datasets)
        return Basis.RUNS if repeated and len(self.datasets) < fewest_pairs(comparisons) else Basis.DATASETS

    def contrast(self, approach: str, versus: str, basis: Basis) -> Contrast:
        columns = [self.approaches.index(approach), self.approaches.index(versus)]
        levels = self.levels[:, columns]
        gaps = without_noise(levels[:, 0] - levels[:, 1], np.abs(levels).max(axis=1))
        if basis is Basis.RUNS:
            differences, leads = self._by_run(columns)
        elif self.scale is Scale.WINS:
            differences, leads = [np.sign(gaps)], []  # Wilcoxon's test of signs is the sign test.
        else:
            differences, leads = [without_noise(gaps)], [gaps]
        wins, losses, ties = (int(np.sum(np.sign(gaps) == sign)) for sign in (1, -1, 0))
        return Contrast(approach, versus, basis, self.scale, differences, leads, wins, losses, ties)

    def _by_run(self, columns: list[int]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Runs with one number had the same split of the data. A run that only one approach has is left out."""
        differences = []
        leads = []
        for dataset in self.datasets:
            both = dataset.values[:, columns]
            first, second = both[np.isfinite(both).all(axis=1)].T
            if not len(first):
                continue
            differences.append(without_noise(dataset.metric.signed(first - second), np.abs(first).max()))
            if self.scale is not Scale.WINS:
                leads.append(self.scale.leads(dataset.metric, first, second))
        return differences, leads


def scores_of(study: Study, rows: pd.DataFrame, approaches: Sequence[str] = (), column: str = "test_score") -> Scores:
    """Of one application's rows. `column` is the score, or a time."""
    names = list(approaches) or approaches_in(rows)
    datasets = []
    for (application, dataset), own in rows.groupby(["application", "dataset"], sort=False):
        values = own.pivot(index="run", columns="approach", values=column).reindex(columns=names).to_numpy(float)
        if np.isfinite(values).any(axis=0).all():
            metric = study.metric(application, dataset) if column == "test_score" else COST
            datasets.append(DatasetScores(dataset, metric, values))
    return Scores(names, datasets)
