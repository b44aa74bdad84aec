"""One approach against another, on one dataset or on several: the test, the lead and its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...pipeline.engine.metrics import Metric
from ..loading.study import COST, Pair, Study, approaches_in
from .boundaries import FIXED, Boundaries
from .differences import Difference, Paired, Unpaired, least_p_over, mean_of, mean_over, rank_test_over
from .inference import ALPHA, RankTest, fewest_pairs, typical_size, without_noise
from .scales import Scale, scale_of

MISHAP = 5  # In margins.


class Basis(Enum):
    """What a test counts as one observation."""

    RUNS = "run"  # Its conclusion holds for these datasets.
    DATASETS = "dataset"  # Its conclusion holds for datasets like these.


class DatasetScores(NamedTuple):
    name: str
    metric: Metric
    values: np.ndarray  # A row for each run and a column for each approach. NaN where a cell is missing.
    boundaries: Boundaries = FIXED


class Compared(NamedTuple):
    """The scores that a comparison on one dataset uses."""

    first: np.ndarray
    second: np.ndarray
    is_paired: bool
    left_out: int  # Runs that only one of the two has.


@dataclass(frozen=True)
class Contrast:
    """A positive difference or lead is in favour of `approach`, whatever the metric."""

    approach: str
    versus: str
    basis: Basis
    scale: Scale
    differences: list[Difference]  # What is tested: one for each dataset's runs, or one for all datasets.
    leads: list[Difference]  # The same on the scale. Empty if that is WINS.
    wins: int  # Datasets with the better mean.
    losses: int
    ties: int
    boundaries: Sequence[Boundaries] = (FIXED,)  # One for each of the differences.

    @property
    def size(self) -> int:
        """The runs on a dataset, or the datasets. The fewest, if they differ."""
        return min(each.size for each in self.differences)

    @property
    def is_paired(self) -> bool:
        return all(isinstance(each, Paired) for each in self.differences)

    @cached_property
    def test(self) -> RankTest:
        return self.test_of(self.differences)

    def test_of(self, strata: Sequence[Difference]) -> RankTest:
        """Of these differences, or of others from the same runs."""
        test = rank_test_over(strata)
        return test._replace(p_two_sided=self._repeated(test.p_two_sided))

    def _repeated(self, p_value: float) -> float:
        """Over several datasets, the one that stopped soonest sets the boundary."""
        return max(own.p_value(p_value, each.size) for own, each in zip(self.boundaries, self.differences, strict=True))

    @property
    def least_p(self) -> float:
        """No scores could give a lower p-value with so many runs or datasets."""
        return self._repeated(least_p_over(self.differences))

    @cached_property
    def lead(self) -> float:
        if not self.leads:
            return math.nan
        means = np.array([mean_of(each) for each in self.leads])
        if not (self.wins or self.losses) or abs(means.sum()) < 1e-9 * np.abs(means).max():
            return 0.0  # What is left is rounding.
        return float(means.mean())

    @cached_property
    def interval(self) -> tuple[float, float]:
        return mean_over(self.leads).interval(self.level)

    @property
    def level(self) -> float:
        """Of the ordinary interval that is a 95% interval under the design."""
        return min(own.level(ALPHA, each.size) for own, each in zip(self.boundaries, self.differences, strict=True))

    @property
    def mean_direction(self) -> int:
        """1 if the means favour `approach`, -1 if they favour `versus`, and else 0."""
        return int(np.sign(self.lead if self.leads else self.wins - self.losses))

    def share_won(self, direction: int) -> float:
        """The share of the runs, or the datasets, in which that side is better."""
        shares = [np.mean(direction * each.margins > 0) for each in self.differences]
        return float(np.average(shares, weights=[each.size for each in self.differences]))

    @property
    def ranks_oppose_the_mean(self) -> bool:
        """Whether the rank test and most runs favour a side that the means do not."""
        side = self.test.direction
        return side not in (0, self.mean_direction) and self.share_won(side) > 0.5

    def test_against(self, lead: float) -> RankTest:
        """Whether the lead is above or below this one."""
        return self.test_of([each.minus(lead) for each in self.leads])

    def p_equivalent(self, margin: float) -> float:
        """Two one-sided tests. Ranks overlook a rare disaster, so the mean must pass them too."""
        if not self.scale.has_margin:
            return 1.0
        of_the_mean = max(mean_over(self._with(side * MISHAP * margin)).p_within(margin) for side in (-1, 1))
        if of_the_mean >= ALPHA:
            return 1.0
        of_the_ranks = max(self.test_against(-margin).p_towards(1), self.test_against(margin).p_towards(-1))
        return max(self._repeated(of_the_mean), of_the_ranks)

    def p_not_behind(self, margin: float) -> float:
        """That a loss is smaller than the margin. Ranks overlook a rare disaster, so the mean must pass too."""
        of_the_mean = mean_over(self.leads).p_above(-margin)
        return max(self._repeated(of_the_mean), self.test_against(-margin).p_towards(1))

    def _with(self, mishap: float) -> list[Difference]:
        """A dozen ties do not rule out a rare disaster. So at an early look, one more run is imagined to have it."""
        return [
            Paired(np.append(each.values, mishap)) if isinstance(each, Paired) and own.is_early(each.size) else each
            for own, each in zip(self.boundaries, self.leads, strict=True)
        ]

    @cached_property
    def is_split(self) -> bool:
        """Whether each side is significantly better on some dataset, and has the better mean there."""
        if len(self.differences) < 2:
            return False
        sides = set()
        for each, boundaries in zip(self.differences, self.boundaries, strict=True):
            test = each.test()
            p_value = boundaries.p_value(test.p_two_sided, each.size)
            if p_value * len(self.differences) < ALPHA and test.direction * mean_of(each) > 0:
                sides.add(test.direction)
        return len(sides) == 2


@dataclass(frozen=True)
class Scores:
    """Of some approaches, on datasets that have a result of each.

    Runs with one number had the same split of the data, and some splits are harder than others. So two approaches are
    compared on the runs that both have. If those are not most of the runs of either, all runs count, unpaired.
    """

    approaches: list[str]
    datasets: list[DatasetScores]
    planned: str | None = None  # The reference of a stopping rule, whose comparisons were chosen beforehand.

    @cached_property
    def means(self) -> np.ndarray:
        """Over all runs: a row for each dataset and a column for each approach."""
        return np.array([np.nanmean(dataset.values, axis=0) for dataset in self.datasets])

    @cached_property
    def signed_means(self) -> np.ndarray:
        return np.array([each.metric.signed(row) for each, row in zip(self.datasets, self.means, strict=True)])

    @cached_property
    def is_complete(self) -> bool:
        """Whether, on each dataset, all approaches have the same runs."""
        return all(np.isfinite(dataset.values).all() for dataset in self.datasets)

    @cached_property
    def _compared_means(self) -> np.ndarray:
        """[dataset, i, j] is the mean of approach i over the runs that it is compared with j on."""
        found = []
        for dataset, means in zip(self.datasets, self.means, strict=True):
            present = np.isfinite(dataset.values).astype(float)
            shared = present.T @ present
            sums = np.where(present, dataset.values, 0).T @ present
            runs = shared.diagonal()
            paired = _do_pair(shared, runs[:, None], runs)
            found.append(np.where(paired, sums / shared.clip(1), means[:, None]))
        return np.array(found)

    @cached_property
    def scale(self) -> Scale:
        return scale_of([dataset.metric for dataset in self.datasets], self._compared_means.min())

    @cached_property
    def gaps(self) -> np.ndarray:
        """[dataset, i, j] is the lead of approach i over j on the scale."""
        means = np.log(self._compared_means) if self.scale is Scale.PERCENT else self._compared_means
        own = np.array([each.metric.signed(table) for each, table in zip(self.datasets, means, strict=True)])
        theirs = own.transpose(0, 2, 1)
        sizes = 1.0 if self.scale is Scale.PERCENT else np.maximum(np.abs(own), np.abs(theirs))
        return without_noise(own - theirs, sizes)

    @cached_property
    def mean_ranks(self) -> np.ndarray:
        """Over the datasets. On each, an approach's rank is 1 plus the number that are ahead of it; a tie adds half."""
        ranks = (self.gaps < 0).sum(axis=2) + ((self.gaps == 0).sum(axis=2) + 1) / 2
        return ranks.mean(axis=0)

    def basis(self, comparisons: int) -> Basis:
        """Datasets, unless they are too few to pass the correction. The scores play no part in this choice."""
        if len(self.datasets) == 1:
            return Basis.RUNS
        repeated = any(np.isfinite(dataset.values).sum(axis=0).min() > 1 for dataset in self.datasets)
        return Basis.RUNS if repeated and len(self.datasets) < fewest_pairs(comparisons) else Basis.DATASETS

    def compared(self, dataset: DatasetScores, approach: str, versus: str) -> Compared:
        first, second = (dataset.values[:, self.approaches.index(name)] for name in (approach, versus))
        in_first, in_second = np.isfinite(first), np.isfinite(second)
        shared = in_first & in_second
        if _do_pair(shared.sum(), in_first.sum(), in_second.sum()):
            return Compared(first[shared], second[shared], True, int(np.sum(in_first != in_second)))
        return Compared(first[in_first], second[in_second], False, 0)

    def contrast(self, approach: str, versus: str, basis: Basis) -> Contrast:
        gaps = self.gaps[:, self.approaches.index(approach), self.approaches.index(versus)]
        differences: list[Difference]
        leads: list[Difference] = []
        if basis is Basis.RUNS:
            runs = [(each.metric, self.compared(each, approach, versus)) for each in self.datasets]
            differences = [_difference(*each) for each in runs]
            if self.scale is not Scale.WINS:
                leads = [_on_the_scale(self.scale, *each) for each in runs]
        elif self.scale is Scale.WINS:
            differences = [Paired(np.sign(gaps))]  # Wilcoxon's test of signs is the sign test.
        else:
            differences, leads = [Paired(without_noise(gaps))], [Paired(gaps)]
        wins, losses, ties = (int(np.sum(np.sign(gaps) == sign)) for sign in (1, -1, 0))
        # Where a dataset is one observation, the looks at its runs do not enter the test.
        boundaries = [each.boundaries for each in self.datasets] if basis is Basis.RUNS else [FIXED]
        return Contrast(approach, versus, basis, self.scale, differences, leads, wins, losses, ties, boundaries)


def _do_pair(shared: np.ndarray, runs: np.ndarray, other_runs: np.ndarray) -> np.ndarray:
    return 2 * shared > np.minimum(runs, other_runs)


def _difference(metric: Metric, runs: Compared) -> Difference:
    first, second = metric.signed(runs.first), metric.signed(runs.second)
    size = typical_size(first, second)
    if runs.is_paired:
        return Paired(without_noise(first - second, size))
    return Unpaired(without_noise(first, size), without_noise(second, size))


def _on_the_scale(scale: Scale, metric: Metric, runs: Compared) -> Difference:
    first, second = scale.levels(metric, runs.first), scale.levels(metric, runs.second)
    return Paired(first - second) if runs.is_paired else Unpaired(first, second)


def boundaries_of(study: Study, pair: Pair) -> Boundaries:
    return Boundaries(study.looks_of(pair))


def scores_of(study: Study, rows: pd.DataFrame, approaches: Sequence[str] = (), column: str = "test_score") -> Scores:
    """Of one application's rows. `column` is a score, or the study's cost."""
    names = list(approaches) or approaches_in(rows)
    datasets = []
    for (application, dataset), own in rows.groupby(["application", "dataset"], sort=False):
        table = own.pivot(index="run", columns="approach", values=column).reindex(columns=names)
        values = table.dropna(how="all").to_numpy(float)
        if np.isfinite(values).any(axis=0).all():
            metric = COST if column == study.cost else study.metric(application, dataset)
            datasets.append(DatasetScores(dataset, metric, values, boundaries_of(study, (application, dataset))))
    return Scores(names, datasets, study.stopped_against if study.stopped_against in names else None)
