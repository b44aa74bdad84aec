"""What the template estimators share: checking and preparing what they are given, and predicting."""

import math
import warnings
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from ..tabular.columns import Columns
from ..tabular.durations import target_unit_warning
from ..tabular.frames import FrameSchema, as_frame, is_table
from ..tabular.identifiers import identifier_warning
from .blend import Blend, fitted
from .deadline import fitting
from .lesson import Lesson, relative_weights
from .preparation import Doubts, Preparation, TargetScale
from .saved import as_saved, from_saved
from .summaries import MOST_DENSE_COLUMNS, WideColumns

_PREDICTED_AT_ONCE = 10_000


def _with_inferred_types(table: pd.DataFrame) -> pd.DataFrame:
    """For an estimator without a schema. A column of objects that are all numbers, or pd.NA, becomes numeric."""
    table = table.infer_objects()
    for position in np.flatnonzero(table.dtypes == np.dtype(object)):
        column = table.iloc[:, position]
        table.isetitem(position, column.where(column.notna(), np.nan).infer_objects())
    return table


def _checked_weights(given: Any, rows: int) -> np.ndarray:
    if isinstance(given, Real):
        given = np.full(rows, given)
    weights = check_array(given, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight should have one number for each of {rows} rows, not the shape {weights.shape}")
    if weights.min() < 0:
        raise ValueError(f"sample_weight should not be negative, and is {weights.min():g} in row {weights.argmin()}")
    if not weights.any():
        raise ValueError("every sample_weight is zero, so there is no row to learn from")
    return weights


class Training(NamedTuple):
    table: pd.DataFrame
    prepared: pd.DataFrame
    sources: list[str]  # For each prepared column, the name of the user's column that it is made from.
    lesson: Lesson


class OnTables(BaseEstimator):
    _later_parameters: ClassVar[dict[str, Any]] = {}  # Which an estimator that was saved earlier may lack.
    random_state: Any
    # Each is None in an estimator that was saved before pickles had a format number.
    schema_: FrameSchema | None
    preparation_: Preparation | None
    target_scale_: TargetScale | None  # Also in a classifier.
    wide_: WideColumns | None  # Also unless it was fitted to a wide sparse matrix.

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return as_saved(dict(vars(self)))

    def __setstate__(self, saved: dict[str, Any]) -> None:
        state = from_saved(saved)
        if "model_" in state:
            state = dict.fromkeys(["schema_", "preparation_", "target_scale_", "wide_"]) | state
        super().__setstate__(self._later_parameters | state)

    def _checked(self, X: Any, reset: bool) -> Any:
        """A DataFrame, or a sparse matrix in CSR form."""
        if isinstance(X, pd.DataFrame) and X.size:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=float, ensure_all_finite="allow-nan")
        return X if sparse.issparse(X) else pd.DataFrame(X)

    def _begin(
        self, X: Any, y: Any, groups: Any, sample_weight: Any, ordered: bool = False, seconds: float = math.inf
    ) -> Training:
        """`seconds` are for the summaries of text or of sparse columns."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        given = self._checked(as_frame(X), reset=True)
        targets = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_consistent_length(given, targets, groups)
        groups = None if groups is None else column_or_1d(groups)
        weights = None if sample_weight is None else _checked_weights(sample_weight, len(targets))
        if weights is not None and not weights.all():  # Such a row is left out altogether.
            counts = weights > 0
            given, targets, weights = given[counts], targets[counts], weights[counts]
            groups = None if groups is None else groups[counts]
        numbers = None if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
        if numbers is not None and not numbers.any():
            raise ValueError("groups should name at least two groups, so that one can be held out")

        notes: list[str] = []
        self.target_scale_ = None
        seed = int(check_random_state(self.random_state).randint(2**31))
        lesson = Lesson(self._targets(targets, notes), seed, numbers, relative_weights(weights), ordered, seconds)
        training = self._prepared(given, is_table(X), lesson, notes)
        for note in notes:
            warnings.warn(note, stacklevel=4)
        return training

    def _prepared(self, given: Any, is_named: bool, lesson: Lesson, notes: list[str]) -> Training:
        self.wide_ = None
        if sparse.issparse(given) and given.shape[1] > MOST_DENSE_COLUMNS:
            self.wide_, given = WideColumns.of(given, lesson)
        elif sparse.issparse(given):
            given = pd.DataFrame(given.toarray())
        doubts: Doubts = {}
        self.schema_ = FrameSchema.of(given, is_named, notes)
        table = self.schema_.plain(given).frame()
        self.preparation_, prepared = Preparation.of(table, doubts).taught(table, lesson, doubts)
        for (name, column), kind in zip(table.items(), self.schema_.kinds, strict=True):
            if kind != "duration" and (warning := identifier_warning(name, column, "leave it out")):
                notes.append(warning)
        notes += doubts.values()
        return Training(table, prepared, [self.schema_.names[at] for at in self.preparation_.sources()], lesson)

    def _targets(self, given: np.ndarray, notes: list[str]) -> np.ndarray:
        raise NotImplementedError

    def _train(self, template: str, X: Any, y: Any, groups: Any, sample_weight: Any) -> Self:
        training = self._begin(X, y, groups, sample_weight)
        with fitting():
            self.encoding_, self.model_ = fitted(template, training.prepared, training.lesson)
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
            return Columns.of(_with_inferred_types(self._dense(as_frame(X) if is_table(X) else X)))
        if not is_table(X):
            return self.schema_.plain(self._dense(as_frame(X)))
        given = self.schema_.in_order(as_frame(X))
        return self.schema_.plain(given if self.schema_.is_named and given.size else self._dense(given))

    def _dense(self, X: Any) -> pd.DataFrame:
        given = self._checked(X, reset=False)
        if self.wide_:
            return self.wide_(given if sparse.issparse(given) else sparse.csr_matrix(given.to_numpy(float)))
        return pd.DataFrame(given.toarray()) if sparse.issparse(given) else given


class Classifying(ClassifierMixin, OnTables):
    def _targets(self, given: np.ndarray, notes: list[str]) -> np.ndarray:
        check_classification_targets(given)
        self.classes_, labels = np.unique(given, return_inverse=True)
        return labels

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._outputs(X, "predict_proba")

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class, unless a blend has a `threshold` or a `favour`, as one that is tuned for F1 may."""
        probabilities = self._outputs(X, "predict_proba")
        if isinstance(self.model_, Blend):
            return self.classes_[self.model_.finish.decided(probabilities)]
        return self.classes_[probabilities.argmax(axis=1)]


class Regressing(RegressorMixin, OnTables):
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
