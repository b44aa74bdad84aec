"""`StreamClassifier` and `StreamRegressor`: River estimators that redesign themselves as rows arrive."""

import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from river import base

from ..applications.stream.online import Online
from ..common.errors import InputError, unknown

MOST_CLASSES = 256
_SEARCHES = ("drift", "always", "never")


class _Stream:
    def __init__(self, seed: int = 0, search: str = "drift") -> None:
        """`search` says when the design is searched for: after the error has risen, after every window, or never."""
        if search not in _SEARCHES:
            raise InputError(unknown("search", search, _SEARCHES))
        self.seed = seed
        self.search = search
        self._online = Online(isinstance(self, base.Regressor), seed, search)
        self._numbers: dict[Hashable, int] = {}  # Of the classes.

    @property
    def design(self) -> dict[str, Any]:
        return dict(self._online.design)

    @property
    def searches(self) -> int:
        return self._online.searches

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        self._online.learn(_as_row(x), self._label(y))

    def partial_fit(self, X: Any, y: Iterable[Any], classes: object = None) -> Self:
        """Learns from the rows in their order. `classes` is accepted as in scikit-learn, and is not needed."""
        rows, labels = _as_rows(X), list(y)
        if len(rows) != len(labels):
            raise InputError(f"there are {len(rows):,} rows, but {len(labels):,} labels")
        for row, label in zip(rows, labels, strict=True):
            self.learn_one(row, label)
        return self

    def _label(self, y: Any) -> float:
        raise NotImplementedError


class StreamClassifier(_Stream, base.Classifier):
    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def classes_(self) -> np.ndarray:
        """In the order in which they first came, which is also that of `predict_proba`'s columns."""
        return pd.Index(list(self._numbers)).to_numpy()

    def predict_proba_one(self, x: Mapping[Any, Any], **_: Any) -> dict[Any, float]:
        """It is empty before the first label."""
        probabilities = self._online.predict(_as_row(x))
        return {} if probabilities is None else dict(zip(self._numbers, probabilities.tolist(), strict=True))

    def predict_proba(self, X: Any) -> np.ndarray:
        if not self._numbers:
            raise InputError("the model knows no class yet; call partial_fit or learn_one first")
        return np.array([self._online.predict(row) for row in _as_rows(X)]).reshape(-1, len(self._numbers))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _label(self, y: Any) -> float:
        if y not in self._numbers:
            if pd.isna(y) is True:
                raise InputError("a label is missing; leave such a row out of learning")
            if len(self._numbers) == MOST_CLASSES:
                raise InputError(f"a stream may have {MOST_CLASSES} classes; for a quantity, use StreamRegressor")
            self._numbers[y] = len(self._numbers)
        return self._numbers[y]


class StreamRegressor(_Stream, base.Regressor):
    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """It is 0 before the first label."""
        predicted = self._online.predict(_as_row(x))
        return 0.0 if predicted is None else float(predicted[0])

    def predict(self, X: Any) -> np.ndarray:
        return np.array([self.predict_one(row) for row in _as_rows(X)])

    def _label(self, y: Any) -> float:
        if not (isinstance(y, Real) and math.isfinite(y)):
            raise InputError(f"the target should be a finite number, and is {y!r}")
        return float(y)


def _as_row(x: Any) -> Mapping[Any, Any]:
    if not hasattr(x, "items"):
        raise InputError(f"a row is a dictionary from column names to values, and this is a {type(x).__name__}")
    return x


def _as_rows(X: Any) -> list[dict[Hashable, Any]]:
    """From a DataFrame, an array or a list of dictionaries."""
    return pd.DataFrame(X).to_dict("records")
