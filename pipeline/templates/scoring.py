"""What `scoring` may be: a metric of onmar's, or any scorer of scikit-learn's that needs only a model's outputs."""

import inspect
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer, get_scorer_names

from ..common.errors import InputError, unknown
from ..common.formatting import some
from ..config.plugins import Needs
from ..engine.metrics import METRICS, Metric
from .grammar import Role

_SYNONYMS = {"root_mean_squared_error": "rmse", "mean_absolute_error": "mae"}
_OF_QUANTITIES = re.compile("error|deviance|variance|pinball")
_OF_ONE_CLASS = {
    "f1": "F1",
    "average_precision": "average precision",
    "precision": "precision",
    "recall": "recall",
    "jaccard": "Jaccard index",
    "positive_likelihood_ratio": "positive likelihood ratio",
    "negative_likelihood_ratio": "negative likelihood ratio",
}
_AFFIRMING = ("1", "1.0", "true", "yes")
_PROBED_ROWS = 20


class BadMetric(InputError, ValueError):
    """Also a ValueError, which is what scikit-learn's users expect of a bad parameter."""


@dataclass(frozen=True)
class Task:
    """What a scorer must know to see the targets as the user gave them."""

    targets: np.ndarray  # The numbers of classes, or quantities, as the metric will be given them.
    classes: np.ndarray = field(default_factory=lambda: np.zeros(0))  # Their names. Regression has none.
    restored: Callable[[np.ndarray], np.ndarray] = np.asarray  # Gives quantities their own unit.
    is_weighted: bool = False
    positive: int | None = None  # The class that a score such as F1 is about, if that is settled.

    @property
    def role(self) -> Role:
        return "classifier" if len(self.classes) else "regressor"


def metric_name(given: str, role: Role) -> str:
    """In one spelling: onmar's if it has the metric, and otherwise scikit-learn's without "neg_"."""
    name = given.lower().removeprefix("neg_")
    name = _SYNONYMS.get(name, name)
    is_for_numbers = {each: metric.needs == "numbers" for each, metric in METRICS.items()}
    for each in get_scorer_names():
        is_for_numbers.setdefault(each.removeprefix("neg_"), bool(_OF_QUANTITIES.search(each)))
    known = [each for each, answer in is_for_numbers.items() if answer == (role == "regressor")]
    if name in known:
        return name
    if name not in is_for_numbers:
        raise BadMetric(unknown("metric", given, known))
    task = "regression" if role == "regressor" else "classification"
    own = ", ".join(each for each in known if each in METRICS)
    raise BadMetric(f"{name!r} is no metric for {task}; use one of {own}, or another scorer of scikit-learn")


def positive_class(name: str, task: Task) -> int | None:
    """The class that the metric is about: the one named 1, true or yes, or else the rarer. Most metrics have none."""
    if name not in _OF_ONE_CLASS or len(task.classes) != 2:
        return None
    if task.positive is not None:
        return task.positive
    affirming = [at for at, each in enumerate(task.classes) if str(each).lower() in _AFFIRMING]
    return affirming[0] if affirming else int(task.targets.mean() <= 0.5)


def metric_for(scoring: Any, task: Task) -> Metric:
    """Its function takes `sample_weight`. Only onmar's own metrics are left in the unit of `task.targets`."""
    if callable(scoring):
        name = re.sub(r"^make_scorer\((\w+).*", r"\1", getattr(scoring, "__name__", repr(scoring)), flags=re.DOTALL)
        return _from_scorer(scoring, f"the scorer {name}", task)
    if not isinstance(scoring, str):
        raise BadMetric(f"scoring should be the name of one metric or a scorer, not {scoring!r:.80}")
    name = metric_name(scoring, task.role)
    if name in METRICS:
        return METRICS[name]
    if name in _OF_ONE_CLASS and name != "average_precision" and len(task.classes) > 2:
        instead = f"; use {name}_macro" if f"{name}_macro" in get_scorer_names() else ""
        raise BadMetric(f"{name} is for two classes, and the target has {some(list(map(str, task.classes)))}{instead}")

    # A scorer is far quicker with numbers for classes than with names. It takes 1 for the positive one.
    positive, title = positive_class(name, task), _OF_ONE_CLASS.get(name, name.replace("_", " "))
    numbers = np.array([1, 0]) if positive == 0 else np.arange(len(task.classes))
    is_a_loss = name not in get_scorer_names()
    metric = _from_scorer(get_scorer(f"neg_{name}" if is_a_loss else name), name, replace(task, classes=numbers))
    if positive is not None:
        title += f" for {str(task.classes[positive])!r}"
    if not is_a_loss:
        return replace(metric, title=title)
    return Metric(name, title, False, metric.needs, lambda *given, **more: -metric.function(*given, **more))


def scored(metric: Metric, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
    """NaN where the metric is undefined for these rows."""
    if metric.when_alike is not None and not np.ptp(truth):
        return math.nan
    weighted = {} if weights is None else {"sample_weight": weights}
    with warnings.catch_warnings(action="ignore"):
        try:
            return float(metric.function(truth, predicted, **weighted))
        except ValueError:
            return math.nan


def _from_scorer(scorer: Callable[..., float], name: str, task: Task) -> Metric:
    """A trial on a few rows shows what it needs, and whether it can work at all."""
    takes_weights = task.is_weighted and _takes_weights(scorer)
    if task.is_weighted and not takes_weights:
        warnings.warn(f"{name} takes no sample_weight, so the weights count in training alone", stacklevel=2)

    def score(model: _Classifier | _Regressor, truth: np.ndarray, weights: np.ndarray | None) -> float:
        labels = task.classes[truth] if len(task.classes) else task.restored(truth)
        weighted = {"sample_weight": weights} if takes_weights and weights is not None else {}
        return float(scorer(model, _NO_INPUTS, labels, **weighted))

    def function(truth: np.ndarray, predicted: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        return score(_stand_in(predicted, task), truth, sample_weight)

    truth, outputs = _trial(task)
    model = _stand_in(outputs, task)
    try:
        with warnings.catch_warnings(action="ignore"):
            score(model, truth, np.ones(len(truth)))
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        raise BadMetric(
            f"{name} cannot be computed for this target from what `predict` and `predict_proba` give: {error}"
        ) from error
    needs: Needs = "numbers"
    if isinstance(model, _Classifier):
        needs = "probabilities" if model.gave_probabilities else "classes"
    return Metric(name, name, True, needs, function)


def _takes_weights(scorer: Any) -> bool:
    """What `make_scorer` made always accepts them, and hands them to a function that may not."""
    parameters = inspect.signature(getattr(scorer, "_score_func", scorer)).parameters
    return "sample_weight" in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())


def _trial(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """The truth and the outputs of a fairly good model, with every class or with the extreme quantities."""
    if count := len(task.classes):
        truth = np.arange(max(_PROBED_ROWS, 2 * count)) % count
        return truth, (np.eye(count)[np.r_[truth[1], truth[1:]]] + 1 / count) / 2
    truth = np.quantile(task.targets, np.linspace(0, 1, _PROBED_ROWS), method="nearest")
    return truth, (truth + task.targets.mean()) / 2


def _stand_in(predicted: np.ndarray, task: Task) -> "_Classifier | _Regressor":
    return _Classifier(predicted, task.classes) if len(task.classes) else _Regressor(task.restored(predicted))


class _Classifier(ClassifierMixin, BaseEstimator):
    """It answers a scorer with outputs that were computed earlier."""

    def __init__(self, outputs: np.ndarray, names: np.ndarray) -> None:
        self.outputs = outputs  # Probabilities, or the numbers of classes.
        self.names = names
        self.classes_ = np.sort(names)
        self.gave_probabilities = False

    def predict(self, inputs: object) -> np.ndarray:
        _check_untouched(inputs)
        return self.names[self.outputs.argmax(axis=1) if self.outputs.ndim == 2 else self.outputs]

    def predict_proba(self, inputs: object) -> np.ndarray:
        _check_untouched(inputs)
        self.gave_probabilities = True
        return self.outputs[:, np.argsort(self.names)]


class _Regressor(RegressorMixin, BaseEstimator):
    def __init__(self, outputs: np.ndarray) -> None:
        self.outputs = outputs

    def predict(self, inputs: object) -> np.ndarray:
        _check_untouched(inputs)
        return self.outputs


class _NoInputs:
    """What a scorer gets for X. Each row's outputs come from another model, so no one model could answer for X."""

    def _refuse(self, *arguments: object, **options: object) -> NoReturn:
        raise TypeError("it reads X, which it may only hand on")

    __getattr__ = __getitem__ = __array__ = __len__ = __iter__ = _refuse


_NO_INPUTS = _NoInputs()


def _check_untouched(inputs: object) -> None:
    if inputs is not _NO_INPUTS:
        raise TypeError("it asks for predictions for other rows than X")
