"""`StreamClassifier` and `StreamRegressor`: River estimators that redesign themselves as rows arrive."""

import copy
import math
import re
import warnings
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from river import base
from scipy import sparse

from ..applications.stream import stored, unnumbered
from ..applications.stream.columns import Inputs
from ..applications.stream.normaliser import FIRST_VALUES
from ..applications.stream.online import Online
from ..common.errors import InputError, unknown
from ..common.formatting import some

MOST_CLASSES = 256
_FORMAT = 1  # Of a pickle.
_SEARCHES = ("drift", "always", "never")
_NUMBER = re.compile(r"\s*[-+]?(\d[\d,]*(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


class _Stream:
    def __init__(self, seed: int = 0, search: str = "drift") -> None:
        if search not in _SEARCHES:
            raise InputError(unknown("search", search, _SEARCHES))
        self.seed = seed
        self.search = search
        self._online = Online(isinstance(self, base.Regressor), seed, search)
        self._numbers: dict[Hashable, int] = {}  # Of the classes.

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        model, classes = stored.plain(attributes.pop("_online")), list(attributes.pop("_numbers"))
        return {"format": _FORMAT, "attributes": attributes, "classes": classes, "model": model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_online" in state:
            model, classes = unnumbered.upgraded(state.pop("_online")), list(state.pop("_numbers"))
            state = {"format": 1, "attributes": state, "classes": classes, "model": model}
        if state["format"] > _FORMAT:
            raise InputError(f"this {type(self).__name__} was saved by a newer onmar; upgrade onmar to load it")
        vars(self).update(state["attributes"])
        self._numbers = {label: number for number, label in enumerate(state["classes"])}
        self._online = Online(isinstance(self, base.Regressor), self.seed, self.search)
        stored.restore(self._online, state["model"])

    def __copy__(self) -> Self:
        return copy.deepcopy(self)  # Two estimators that shared their arrays would spoil each other.

    @property
    def design(self) -> dict[str, Any]:
        return dict(self._online.design)

    @property
    def searches(self) -> int:
        return self._online.searches

    def learn_one(self, x: Mapping[Any, Any], y: Any) -> None:
        self._online.learn(self._inputs(x), self._label(y))

    def partial_fit(self, X: Any, y: Iterable[Any], classes: object = None) -> Self:
        """Learns from the rows in their order. `classes` is accepted as in scikit-learn, and is not needed."""
        rows, labels = _as_rows(X), list(y)
        if len(rows) != len(labels):
            raise InputError(f"there are {len(rows):,} rows, but {len(labels):,} labels")
        for row, label in zip(rows, labels, strict=True):
            self.learn_one(row, label)
        return self

    def _inputs(self, x: Any) -> Inputs:
        if not hasattr(x, "items"):
            raise InputError(f"a row is a dictionary from column names to values, and this is a {type(x).__name__}")
        inputs, columns = Inputs.of(x), self._online.columns
        for name, value in zip(*inputs, strict=True) if str in map(type, inputs.values) else ():
            if type(value) is str and _NUMBER.fullmatch(value):
                warnings.warn(
                    f"the column {name!r} has numbers as text, so each is taken for a category. "
                    "If they are quantities, convert them with float() first",
                    stacklevel=3,
                )
        if columns.rows >= FIRST_VALUES and not columns.is_sparse and columns.are_all_new(inputs):
            warnings.warn(
                f"the model knows none of this row's columns. The row has {some(list(map(repr, inputs.names)))}, "
                f"and the model has learned {some(list(map(repr, columns.columns)))}",
                stacklevel=3,
            )
        return inputs

    def _label(self, y: Any) -> float:
        raise NotImplementedError


class StreamClassifier(_Stream, base.Classifier):
    """Predicts a class for each row of a stream, and redesigns itself when its error rises.

    A row is a dictionary of numbers and categories, and may be sparse. `search` says when a new design is searched for:
    "drift" after the error has risen, "always" after every 400 rows, or "never". The same `seed` gives the same model.

    >>> model = StreamClassifier(seed=0)
    >>> for celsius in [-8, 5, -3, 12, -6, 9] * 20:
    ...     model.learn_one({"celsius": celsius}, "ice" if celsius < 0 else "water")
    >>> model.predict_one({"celsius": -5})
    'ice'
    """

    @property
    def _multiclass(self) -> bool:
        return True

    @property
    def classes_(self) -> np.ndarray:
        """In the order in which they first came, which is also that of `predict_proba`'s columns."""
        return pd.Index(list(self._numbers)).to_numpy()

    def predict_proba_one(self, x: Mapping[Any, Any], **_: Any) -> dict[Any, float]:
        """It is empty before the first label."""
        probabilities = self._online.predict_and_wait(self._inputs(x))
        return {} if probabilities is None else dict(zip(self._numbers, probabilities.tolist(), strict=True))

    def predict_proba(self, X: Any) -> np.ndarray:
        if not self._numbers:
            raise InputError("the model knows no class yet; call partial_fit or learn_one first")
        predicted = [self._online.predict(self._inputs(row)) for row in _as_rows(X)]
        return np.array(predicted).reshape(-1, len(self._numbers))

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
    """Predicts a number for each row of a stream, and redesigns itself when its error rises.

    Its rows, `seed` and `search` are those of `StreamClassifier`. Neither the inputs nor the target need scaling.

    >>> model = StreamRegressor(seed=0)
    >>> for rooms in [1, 4, 2, 5, 3] * 60:
    ...     model.learn_one({"rooms": rooms}, 10 * rooms)
    >>> round(model.predict_one({"rooms": 1}))
    10
    """

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """It is 0 before the first label."""
        predicted = self._online.predict_and_wait(self._inputs(x))
        return 0.0 if predicted is None else float(predicted[0])

    def predict(self, X: Any) -> np.ndarray:
        predicted = [self._online.predict(self._inputs(row)) for row in _as_rows(X)]
        return np.array([0.0 if each is None else each.item() for each in predicted])

    def _label(self, y: Any) -> float:
        if not (isinstance(y, Real) and math.isfinite(y)):
            raise InputError(f"the target should be a finite number, and is {y!r}")
        return float(y)


def _as_rows(X: Any) -> list[dict[Hashable, Any]]:
    """From a DataFrame, an array, a sparse matrix or a list of dictionaries."""
    if isinstance(X, list) and all(isinstance(row, Mapping) for row in X):
        return X  # A table would give every sparse row every key.
    if sparse.issparse(X):
        lists = X.tolil()
        return [dict(zip(*row, strict=True)) for row in zip(lists.rows, lists.data, strict=True)]
    if hasattr(X, "to_dicts"):  # Of polars. pandas would lose the columns' names.
        return X.to_dicts()
    return pd.DataFrame(X).to_dict("records")
