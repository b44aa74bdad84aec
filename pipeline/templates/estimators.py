"""Templates as scikit-learn estimators. Each takes an array, or a table that may hold text; both may hold NaN."""

import math
import numbers
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, check_scalar, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from ..tabular.columns import Columns
from ..tabular.durations import target_unit_warning
from ..tabular.frames import FrameSchema, as_frame, is_table
from ..tabular.identifiers import identifier_warning
from .blend import Examples, blend_of, fitted
from .deadline import fitting
from .fitness import metric_for
from .metadatabase import search_with_memory
from .preparation import Doubts, Preparation, TargetScale
from .saved import as_saved, from_saved
from .search import CUT_SHORT, Budget, Outcome, Search

MAX_SECONDS = 30 * 86400
_PREDICTED_AT_ONCE = 10_000


def _with_inferred_types(table: pd.DataFrame) -> pd.DataFrame:
    """For an estimator without a schema. A column of objects that are all numbers, or pd.NA, becomes numeric."""
    table = table.infer_objects()
    for position in np.flatnonzero(table.dtypes == np.dtype(object)):
        column = table.iloc[:, position]
        table.isetitem(position, column.where(column.notna(), np.nan).infer_objects())
    return table


class _Rows(NamedTuple):
    table: pd.DataFrame
    prepared: pd.DataFrame
    targets: np.ndarray  # The numbers of classes, or standardised quantities.
    groups: np.ndarray | None  # Numbers.
    seed: int


class _OnTables(BaseEstimator):
    random_state: Any
    # Each is None in an estimator that was saved before pickles had a format number.
    schema_: FrameSchema | None
    preparation_: Preparation | None
    target_scale_: TargetScale | None  # Also in a classifier.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return as_saved(dict(vars(self)))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        state = from_saved(saved)
        if "model_" in state:
            state = dict.fromkeys(["schema_", "preparation_", "target_scale_"]) | state
        if isinstance(self, _Searching):  # One that the first release saved lacks the newer parameters.
            state = {"ordered": False, "n_jobs": None, "scoring": "accuracy"} | state
        super().__setstate__(state)

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame) and X.size:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        return pd.DataFrame(validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan"))

    def _begin(self, X: Any, y: Any, groups: Any) -> _Rows:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        given = self._table(as_frame(X), reset=True)
        targets = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(given, targets, groups)
        numbers = None if groups is None else pd.factorize(column_or_1d(groups), use_na_sentinel=False)[0]
        if numbers is not None and not numbers.any():
            raise ValueError("groups should name at least two groups, so that one can be held out")

        notes: list[str] = []
        doubts: Doubts = {}
        self.schema_ = FrameSchema.of(given, is_table(X), notes)
        table = self.schema_.plain(given).frame()
        self.preparation_, self.target_scale_ = Preparation.of(table, doubts), None
        prepared, targets = self.preparation_(table, doubts), self._targets(targets, notes)
        for (name, column), kind in zip(table.items(), self.schema_.kinds, strict=True):
            if kind != "duration" and (warning := identifier_warning(name, column, "leave it out")):
                notes.append(warning)
        for note in [*notes, *doubts.values()]:
            warnings.warn(note, stacklevel=4)
        return _Rows(table, prepared, targets, numbers, int(check_random_state(self.random_state).randint(2**31)))

    def _targets(self, given: np.ndarray, notes: list[str]) -> np.ndarray:
        raise NotImplementedError

    def _train(self, template: str, X: Any, y: Any, groups: Any) -> Self:
        rows = self._begin(X, y, groups)
        with fitting():
            self.encoding_, self.model_ = fitted(template, rows.prepared, rows.targets, rows.seed, rows.groups)
        return self

    def _outputs(self, X: Any, method: str) -> np.ndarray:
        check_is_fitted(self, "model_")
        table, doubts = self._new_rows(X), Doubts()
        outputs = []
        with fitting():
            for first in range(0, len(table.index), _PREDICTED_AT_ONCE):
                batch = table.rows(first, _PREDICTED_AT_ONCE)
                prepared = self.preparation_.applied(batch, doubts) if self.preparation_ else batch
                outputs.append(getattr(self.model_, method)(self.encoding_(prepared)))
        for doubt in doubts.values():
            warnings.warn(doubt, stacklevel=3)
        return np.concatenate(outputs)

    def _new_rows(self, X: Any) -> Columns:
        if self.schema_ is None:
            return Columns.of(_with_inferred_types(self._table(as_frame(X) if is_table(X) else X, reset=False)))
        given = self.schema_.in_order(as_frame(X)) if is_table(X) else as_frame(X)
        is_checked = is_table(X) and self.schema_.is_named and given.size
        return self.schema_.plain(given if is_checked else self._table(given, reset=False))


class _Classifying(ClassifierMixin, _OnTables):
    def _targets(self, given: np.ndarray, notes: list[str]) -> np.ndarray:
        check_classification_targets(given)
        self.classes_, labels = np.unique(given, return_inverse=True)
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X, "predict_proba")

    def predict(self, X: Any) -> np.ndarray:
        best = self._outputs(X, "predict_proba").argmax(axis=1)
        return self.classes_[best]


class _Regressing(RegressorMixin, _OnTables):
    def _targets(self, given: np.ndarray, notes: list[str]) -> np.ndarray:
        if pd.isna(given).any():  # As a float, a missing duration would be a large negative number.
            raise ValueError("Input y contains NaN or NaT; leave those rows out")
        if given.dtype.kind == "m":
            notes.append(target_unit_warning("the target y", np.datetime_data(given.dtype)[0]))
        targets = check_array(given, ensure_2d=False, dtype=float, input_name="y")
        self.target_scale_ = TargetScale.of(targets)
        if warning := self.target_scale_.fence.warning("the target y", pd.Series(targets)):
            notes.append(warning)
        return self.target_scale_.standardised(targets)

    def predict(self, X: Any) -> np.ndarray:
        outputs = self._outputs(X, "predict")
        return self.target_scale_.restored(outputs) if self.target_scale_ else outputs


class TemplateClassifier(_Classifying):
    """The classifier that a template's text describes. Its folds and early stopping never part one of the `groups`.

    `template` is a text such as "Bagging{Tree}", or the `template_` that a search found. The same `random_state` gives
    the same model. It takes an array or a DataFrame, which may have categories and missing values.
    """

    def __init__(self, template: str = "Bagging{Tree}", random_state: Any = None) -> None:
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        return self._train(self.template, X, y, groups)


class TemplateRegressor(_Regressing):
    """The regressor that a template's text describes. Its folds and early stopping never part one of the `groups`.

    `template` and `random_state` are as in `TemplateClassifier`. The target needs no scaling.
    """

    def __init__(self, template: str = "Linear", random_state: Any = None) -> None:
        self.template = template
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        return self._train(self.template, X, y, groups)


class _Searching(_OnTables):
    time_limit: float
    generations: int | None
    finalists: int
    scoring: str
    ordered: bool
    n_jobs: int | None

    def _search(self, X: Any, y: Any, groups: Any, run: Callable[[Search, pd.DataFrame], Outcome]) -> Outcome:
        start = time.monotonic()
        budget = self._budget()
        metric = metric_for(self.scoring, "regressor" if isinstance(self, RegressorMixin) else "classifier")
        if self.ordered and groups is not None:
            raise ValueError("rows can be held out by their groups or by their order, but not by both")
        rows = self._begin(X, y, groups)
        if len(rows.targets) < 2:
            raise ValueError("a search needs more than one sample")
        examples = Examples.of(rows.prepared, rows.targets, rows.groups)
        if examples.classes == 1:
            raise ValueError("the target holds one class, and a search needs two")
        outcome = run(Search(examples, metric, budget, rows.seed, start, self.ordered), rows.table)
        if outcome.cut_short:
            warnings.warn(CUT_SHORT, stacklevel=3)
        self.template_, self.cv_score_, self.generations_ = str(outcome.template), outcome.score, outcome.generations
        if self.target_scale_ and metric.name in ("rmse", "mae"):
            self.cv_score_ *= self.target_scale_.spread
        if math.isnan(self.cv_score_):
            warnings.warn("cv_score_ is undefined, since all held-out rows have the same target", stacklevel=3)
        self.encoding_, self.model_ = examples.features, outcome.model
        if self.ordered:  # The search's models have not seen the latest rows.
            with fitting(), threadpool_limits(1):
                self.model_ = blend_of(outcome.template, examples, rows.seed)
        return outcome

    def _budget(self) -> Budget:
        check_scalar(self.time_limit, "time_limit", numbers.Real, min_val=0.01, max_val=MAX_SECONDS)
        check_scalar(self.finalists, "finalists", numbers.Integral, min_val=1, max_val=20)
        if self.generations is not None:
            check_scalar(self.generations, "generations", numbers.Integral, min_val=1, max_val=1_000_000)
        threads = effective_n_jobs(self.n_jobs)
        return Budget(self.time_limit, self.generations, self.finalists, 1.1 if self.ordered else 0, threads)


class TemplateSearchClassifier(_Classifying, _Searching):
    """Finds a blend of templates for the data within `time_limit` seconds, which include fitting it.

    With `generations` it stops after that many, and the same `random_state` gives the same model. The blend has up to
    `finalists` members. With `ordered`, candidates are judged on the last rows. `metadatabase` is a folder that the
    search is seeded from and adds to; records of the same rows are passed over unless `seed_from_same_data`.
    `scoring` names the metric that the search goes by, and `n_jobs` is its number of threads.

    Once fitted, `template_` is the template's text and `generations_` the number that ran. `cv_score_` and
    `cv_accuracy_` are its scores within the search, which are optimistic.
    """

    def __init__(
        self,
        time_limit: float = 60,
        generations: int | None = None,
        random_state: Any = None,
        *,
        finalists: int = 20,
        metadatabase: str | Path | None = None,
        seed_from_same_data: bool = False,
        scoring: str = "accuracy",
        ordered: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.generations = generations
        self.random_state = random_state
        self.finalists = finalists
        self.metadatabase = metadatabase
        self.seed_from_same_data = seed_from_same_data
        self.scoring = scoring
        self.ordered = ordered
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        run = partial(search_with_memory, folder=self.metadatabase, same_data=self.seed_from_same_data)
        self.cv_accuracy_ = self._search(X, y, groups, run).accuracy
        return self


class TemplateSearchRegressor(_Regressing, _Searching):
    """Finds a blend of templates that predicts a quantity, within `time_limit` seconds.

    `generations`, `random_state`, `finalists`, `ordered` and `n_jobs` are as in `TemplateSearchClassifier`. `scoring`
    names a metric for regression. Once fitted, `template_` is the template's text.
    """

    def __init__(
        self,
        time_limit: float = 60,
        generations: int | None = None,
        random_state: Any = None,
        *,
        finalists: int = 20,
        scoring: str = "rmse",
        ordered: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.time_limit = time_limit
        self.generations = generations
        self.random_state = random_state
        self.finalists = finalists
        self.scoring = scoring
        self.ordered = ordered
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self._search(X, y, groups, lambda search, _: search.run())
        return self
