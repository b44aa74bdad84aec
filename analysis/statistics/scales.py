"""How a lead is measured, so that it means the same on every dataset that it is averaged over."""

import math
from collections.abc import Sequence
from enum import Enum

import numpy as np

from ...pipeline.engine.metrics import Metric

_ACCURACIES = {"accuracy", "balanced_accuracy"}


class Scale(Enum):
    POINTS = "points"  # Hundredths of a metric whose best value is 1.
    PERCENT = "per cent"  # Of an error or a time, which has units. A lead is held as the logarithm of a ratio.
    UNITS = "units"  # Of a metric whose range is unknown, on one dataset.
    WINS = "wins"  # The datasets have no unit in common, so only the side that is ahead counts.

    @property
    def has_margin(self) -> bool:
        return self in (Scale.POINTS, Scale.PERCENT)

    def levels(self, metric: Metric, scores: np.ndarray) -> np.ndarray:
        """One for each run. The difference of two approaches' mean levels is the lead, and their spread its doubt."""
        if self is not Scale.PERCENT:
            return metric.signed(scores)
        return metric.signed(math.log(scores.mean()) + scores / scores.mean() - 1)  # The delta method.

    def margin(self, size: float) -> float:
        """So many points or per cent, as a lead."""
        return math.log1p(size / 100) if self is Scale.PERCENT else size / 100

    def ahead(self, lead: float) -> float:
        """In points, in the metric's units, or as the per cent by which the leading error is below the other."""
        return -self.behind(-lead)

    def behind(self, lead: float) -> float:
        """The same lead as the other side sees it: an error that is 20% lower makes the other 25% higher."""
        if self is Scale.PERCENT:
            return 100 * math.expm1(min(lead, 700))
        return 100 * lead if self is Scale.POINTS else lead


def scale_of(metrics: Sequence[Metric], lowest_mean: float) -> Scale:
    """`metrics` has one for each dataset."""
    names = {metric.name for metric in metrics}
    metric = metrics[0]
    if len(names) > 1 and not names <= _ACCURACIES:
        return Scale.WINS
    if metric.bounds[1] == 1:
        return Scale.POINTS
    if metric.bounds[0] == 0 and not metric.higher_is_better and lowest_mean > 0:
        return Scale.PERCENT
    return Scale.UNITS if len(metrics) == 1 else Scale.WINS
