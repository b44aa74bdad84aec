"""The scores that designs are chosen by and that results are given in.

The engine, the approaches and the statistics work with signed scores, of which a higher one is always better.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from ..config.plugins import MetricPlugin, Needs

_Scores = TypeVar("_Scores", bound=Any)  # A number, an array or a column.
_SHARE = (0.0, 1.0)
_LOSS = (0.0, math.inf)


class Scale:
    """What the loop and the rules know of a score: its direction and its range."""

    name: str
    higher_is_better: bool
    bounds: tuple[float, float] = (-math.inf, math.inf)

    def signed(self, score: _Scores) -> _Scores:
        """Negated if lower is better. The same call turns a signed score back into the metric's own units."""
        return score if self.higher_is_better else -score

    @property
    def is_share(self) -> bool:
        return self.bounds == _SHARE

    @property
    def worst(self) -> float:
        """A signed score below every real one. A design that diverges gets it."""
        return -1.0 if self.is_share and self.higher_is_better else -math.inf

    def clipped(self, signed_score: float) -> float:
        low, high = sorted(map(self.signed, self.bounds))
        return min(max(signed_score, low), high)


@dataclass(frozen=True)
class Metric(Scale):
    name: str
    title: str  # As it stands in the middle of a sentence.
    higher_is_better: bool
    needs: Needs
    function: Callable[..., float]  # Of the truth and the predictions. A built-in one also takes `sample_weight`.
    bounds: tuple[float, float] = (-math.inf, math.inf)
    when_alike: float | None = None  # If it is undefined where all labels are the same: the score of no skill.


def _scikit_learn(name: str, **options: Any) -> Callable[..., float]:
    """Imported at the first call, since planning must not wait for scikit-learn."""
    return lambda *given, **more: getattr(import_module("sklearn.metrics"), name)(*given, **options, **more)


def _log_loss(truth: np.ndarray, probabilities: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    loss = _scikit_learn("log_loss", labels=np.arange(probabilities.shape[1]), sample_weight=sample_weight)
    return loss(truth, probabilities)


def _roc_auc(truth: np.ndarray, probabilities: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
    """Each class against the rest, averaged over the classes that occur."""
    present = np.unique(truth)
    if len(present) < 2:
        raise ValueError("roc_auc needs two classes in each part of the split, and one part has only one")
    area = _scikit_learn("roc_auc_score", sample_weight=sample_weight)
    if probabilities.shape[1] == 2:
        return area(truth, probabilities[:, 1])
    return area(truth[:, None] == present, probabilities[:, present])


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", True, "classes", _scikit_learn("accuracy_score"), _SHARE),
        Metric(
            "balanced_accuracy", "balanced accuracy", True, "classes", _scikit_learn("balanced_accuracy_score"), _SHARE
        ),
        Metric("f1_macro", "macro F1", True, "classes", _scikit_learn("f1_score", average="macro"), _SHARE),
        Metric("log_loss", "log loss", False, "probabilities", _log_loss, _LOSS),
        Metric("roc_auc", "ROC AUC", True, "probabilities", _roc_auc, _SHARE, when_alike=0.5),
        Metric("rmse", "RMSE", False, "numbers", _scikit_learn("root_mean_squared_error"), _LOSS),
        Metric("mae", "MAE", False, "numbers", _scikit_learn("mean_absolute_error"), _LOSS),
        Metric("r2", "R²", True, "numbers", _scikit_learn("r2_score"), (-math.inf, 1.0), when_alike=0.0),
    )
}


def own_metric(name: str, plugin: MetricPlugin) -> Metric:
    def function(truth: np.ndarray, predicted: np.ndarray) -> float:
        return plugin.load()(truth, predicted)

    return Metric(name, name, plugin.better == "higher", plugin.needs, function)
