"""Templates as scikit-learn estimators. Each takes an array, or a DataFrame that may hold text; both may hold NaN."""

import numbers
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, check_scalar, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..tabular.encoding import Encoding
from .building import Classifier, Regressor, fitting
from .metadatabase import search_with_memory
from .search import CUT_SHORT, Budget, Search

MAX_SECONDS = 30 * 86400
_PREDICTED_AT_ONCE = 10_000


def _with_inferred_types(table: pd.DataFrame) -> pd.DataFrame:
    """A column of objects that are all numbers becomes numeric, even if pd.NA stands for those that are missing."""
    table = table.infer_objects()
    for position in np.flatnonzero(table.dtypes == np.dtype(object)):
        column = table.iloc[:, position]
        table.isetitem(position, column.where(column.notna(), np.nan).infer_objects())
    return table


class _OnTables(BaseEstimator):
    random_state: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame) and X.size:
            return _with_inferred_types(validate_data(self, X, reset=reset, skip_check_array=True))
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"))

    def _begin(self, X: Any, y: Any) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, int]:
        """The table, its encoding, the targets and a seed."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        table = self._table(X, reset=True)
        targets = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(table, targets)
        self.encoding_ = Encoding.of(table)
        return table, self.encoding_(table), targets, int(check_random_state(self.random_state).randint(2**31))

    def _encoded_batches(self, X: Any) -> Iterator[np.ndarray]:
        table = self._table(X, reset=False)
        for first in range(0, len(table), _PREDICTED_AT_ONCE):
            yield self.encoding_(table.iloc[first : first + _PREDICTED_AT_ONCE])


class _Classifying(ClassifierMixin, _OnTables):
    def _labels(self, targets: np.ndarray) -> np.ndarray:
        check_classification_targets(targets)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        with fitting():
            return np.concatenate([self.model_.predict_proba(batch) for batch in self._encoded_batches(X)])

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class TemplateClassifier(_Classifying):
    """The classifier that a template's text describes."""

    def __init__(self, template: str = "Bagging{Tree}", random_state: Any = None) -> None:
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        _, inputs, targets, seed = self._begin(X, y)
        labels = self._labels(targets)
        with fitting():
            self.model_ = Classifier(self.template, seed).fit(inputs, labels)
        return self


class TemplateRegressor(RegressorMixin, _OnTables):
    """The regressor that a template's text describes."""

    def __init__(self, template: str = "Linear", random_state: Any = None) -> None:
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        _, inputs, targets, seed = self._begin(X, y)
        with fitting():
            self.model_ = Regressor(self.template, seed).fit(inputs, targets.astype(float))
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "model_")
        with fitting():
            return np.concatenate([self.model_.predict(batch) for batch in self._encoded_batches(X)])


class TemplateSearchClassifier(_Classifying):
    """Evolves a template for the data within `time_limit` seconds, which include fitting it.

    With `generations` it stops after that many, and the same `random_state` gives the same model. Up to `finalists`
    templates that score alike may vote. `metadatabase` is a folder that the search is seeded from and adds to; records
    of the same rows are passed over unless `seed_from_same_data`.

    Once fitted, `template_` is the template's text, `generations_` the number that ran, and `cv_accuracy_` the
    template's score within the search, which is optimistic.
    """

    def __init__(
        self,
        time_limit: float = 60,
        generations: int | None = None,
        random_state: Any = None,
        *,
        finalists: int = 5,
        metadatabase: str | Path | None = None,
        seed_from_same_data: bool = False,
    ) -> None:
        self.time_limit = time_limit
        self.generations = generations
        self.random_state = random_state
        self.finalists = finalists
        self.metadatabase = metadatabase
        self.seed_from_same_data = seed_from_same_data

    def fit(self, X: Any, y: Any) -> Self:
        start = time.monotonic()
        check_scalar(self.time_limit, "time_limit", numbers.Real, min_val=0.01, max_val=MAX_SECONDS)
        check_scalar(self.finalists, "finalists", numbers.Integral, min_val=1, max_val=20)
        if self.generations is not None:
            check_scalar(self.generations, "generations", numbers.Integral, min_val=1, max_val=1_000_000)
        table, inputs, targets, seed = self._begin(X, y)
        labels = self._labels(targets)
        if len(self.classes_) < 2:
            raise ValueError("the target holds one class, and a search needs two")
        budget = Budget(self.time_limit, self.generations, self.finalists)
        search = Search(inputs, labels, budget, np.random.default_rng(seed), start)
        outcome = search_with_memory(search, table, self.metadatabase, self.seed_from_same_data)
        if outcome.cut_short:
            warnings.warn(CUT_SHORT, stacklevel=2)
        self.template_ = str(outcome.template)
        self.cv_accuracy_ = outcome.accuracy
        self.generations_ = outcome.generations
        with fitting():
            self.model_ = Classifier(self.template_, seed).fit(inputs, labels)
        return self
