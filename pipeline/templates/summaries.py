"""Thousands of sparse columns, such as the words of a text, as a few inputs: the outputs of a linear model on them.

Each training row gets its outputs from a model that has not seen it. Otherwise a template would trust them too much.
Ridge regression on the classes' indicators is as accurate on text as logistic regression, in a tenth of the time.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from .groups import random_folds
from .lesson import Lesson

MOST_DENSE_COLUMNS = 200  # A sparse matrix with no more is treated as any other table.
_FOLDS = 5
_RIDGES = (1.0, 4.0, 16.0, 64.0)  # For rows of about unit length.
_MOST_COEFFICIENTS = 2_000_000
_SECONDS = 6e-7  # Of all fits together, for each stored value and output.
_FEWEST_LEARNED = 2000  # Rows, however short the time is.
_MOST_KEPT = 50
_ROWS_FOR_A_KEPT_COLUMN = 50  # For each output. More columns of single words would mislead a template.
# Words are kept as hashes, so a model holds no training text. The number of hashes is part of the stored format.
_WORDS = HashingVectorizer(n_features=2**30, alternate_sign=False, norm=None, dtype=np.float32)


@dataclass(frozen=True)
class Summary:
    is_of_words: bool  # Then the values are counts, and are weighted as TF-IDF.
    columns: np.ndarray  # Those that it reads, in ascending order.
    scales: np.ndarray
    coefficients: np.ndarray  # Column by output.
    intercepts: np.ndarray

    @classmethod
    def of_text(cls, texts: Any, lesson: Lesson) -> tuple["Summary", np.ndarray]:
        """With the outputs for these rows."""
        return cls.of(_word_counts(texts), lesson, is_of_words=True)

    @classmethod
    def of(cls, matrix: Any, lesson: Lesson, is_of_words: bool = False) -> tuple["Summary", np.ndarray]:
        """With the outputs for these rows. The matrix is in CSR form."""
        wanted = _wanted(lesson.targets)
        columns, filled = np.unique(matrix.indices, return_counts=True)
        commonest = np.sort(np.argsort(-filled, kind="stable")[: _MOST_COEFFICIENTS // wanted.shape[1]])
        columns, filled = columns[commonest], filled[commonest]
        if not len(columns):
            columns, filled = np.zeros(1, int), np.ones(1, int)
        rarities = 1 + np.log((1 + matrix.shape[0]) / (1 + filled))
        scales = rarities if is_of_words else _scales(_only(matrix, columns))
        unfitted = cls(is_of_words, columns, scales, np.zeros(0), np.zeros(0))
        model, outputs = _cross_fitted(unfitted._scaled(matrix), wanted, lesson)
        coefficients = np.ascontiguousarray(model.coef_.reshape(wanted.shape[1], -1).T, np.float32)
        return replace(unfitted, coefficients=coefficients, intercepts=np.ravel(model.intercept_)), outputs

    def for_text(self, texts: Any) -> np.ndarray:
        return self(_word_counts(texts))

    def __call__(self, matrix: Any) -> np.ndarray:
        return (self._scaled(matrix) @ self.coefficients + self.intercepts).astype(float)

    def _scaled(self, matrix: Any) -> Any:
        matrix = _only(matrix, self.columns)
        values = 1 + np.log(matrix.data) if self.is_of_words else matrix.data
        matrix.data = (values * self.scales[matrix.indices]).clip(-1e6, 1e6).astype(np.float32)
        return normalize(matrix, copy=False) if self.is_of_words else matrix


@dataclass(frozen=True)
class WideColumns:
    """A wide sparse matrix as a table: its most filled columns as they are, and then a summary of all."""

    kept: np.ndarray
    summary: Summary

    @classmethod
    def of(cls, matrix: Any, lesson: Lesson) -> tuple["WideColumns", pd.DataFrame]:
        summary, outputs = Summary.of(matrix, lesson)
        columns, filled = np.unique(matrix.indices, return_counts=True)
        fullest = np.argsort(-filled, kind="stable")[:_MOST_KEPT]
        rows, shares = matrix.shape[0], filled[fullest] / matrix.shape[0]
        has_room = np.arange(len(fullest)) < rows / (_ROWS_FOR_A_KEPT_COLUMN * outputs.shape[1])
        kept = np.sort(columns[fullest[(shares > 0.8) | (has_room & (shares > 0.05))]])
        wide = cls(kept, summary)
        return wide, wide._table(matrix, outputs)

    def __call__(self, matrix: Any) -> pd.DataFrame:
        return self._table(matrix, self.summary(matrix))

    def _table(self, matrix: Any, outputs: np.ndarray) -> pd.DataFrame:
        names = [*map(str, self.kept), *["(all columns, through a linear model)"] * outputs.shape[1]]
        return pd.DataFrame(np.hstack([matrix[:, self.kept].toarray(), outputs]), columns=names)


def _wanted(targets: np.ndarray) -> np.ndarray:
    """A column for each output."""
    if targets.dtype.kind == "f":
        return targets[:, None].astype(np.float32)
    classes = np.unique(targets)
    return (targets[:, None] == classes[int(len(classes) == 2) :]).astype(np.float32)


def _word_counts(texts: Any) -> Any:
    return _WORDS.transform(["" if pd.isna(text) is True else str(text) for text in np.asarray(texts, object)])


def _only(matrix: Any, columns: np.ndarray) -> Any:
    """Those columns, with 0 for NaN. scipy's own indexing would take memory for every column that is left out."""
    places = np.searchsorted(columns, matrix.indices).clip(max=len(columns) - 1)
    is_kept = (columns[places] == matrix.indices) & ~np.isnan(matrix.data)
    starts = np.concatenate([[0], np.cumsum(is_kept)])[matrix.indptr]
    return sparse.csr_matrix((matrix.data[is_kept], places[is_kept], starts), (matrix.shape[0], len(columns)))


def _scales(matrix: Any) -> np.ndarray:
    """Large columns are shrunk, and the others keep their proportions, which may be a weighting such as TF-IDF."""
    largest = abs(matrix).max(axis=0).toarray().ravel()
    usual = min(1, largest.max()) or 1
    scales = 1 / np.maximum(largest, usual)
    length = math.sqrt(np.square(matrix.data * scales[matrix.indices]).sum() / matrix.shape[0])
    return scales / (length or 1)


def _cross_fitted(matrix: Any, wanted: np.ndarray, lesson: Lesson) -> tuple[Ridge, np.ndarray]:
    """The model of all rows, and each row's outputs from the model of the other folds."""
    rng, rows = np.random.default_rng([lesson.seed, 2]), len(wanted)
    # Neighbours in time resemble each other, as the rows of a group do.
    fold_of = np.arange(rows) * _FOLDS // rows if lesson.ordered else random_folds(rows, lesson.groups, _FOLDS, rng)
    affordable = rows * lesson.seconds / (_SECONDS * (1 + matrix.nnz) * wanted.shape[1])
    is_learned = rng.permutation(rows) < max(_FEWEST_LEARNED, affordable)
    weights = np.ones(rows) if lesson.weights is None else lesson.weights

    def fitted(ridge: float, chosen: np.ndarray) -> Ridge:
        """Neither the number of its rows nor their mean target shows in the outputs, so all folds' are alike."""
        deviations = wanted[chosen] - np.average(wanted[chosen], axis=0, weights=weights[chosen])
        model = Ridge(ridge * chosen.sum() / is_learned.sum(), solver="sparse_cg", tol=1e-2)
        return model.fit(matrix[chosen], deviations, weights[chosen])

    def out_of_fold(ridge: float, fold: int) -> np.ndarray:
        others, own = is_learned & (fold_of != fold), fold_of == fold
        return fitted(ridge, others if others.any() else own).predict(matrix[own]).reshape(own.sum(), -1)

    first, *later = np.unique(fold_of)
    judged = fold_of == first
    outputs = np.zeros(wanted.shape)
    best, highest = _RIDGES[0], -math.inf
    for ridge in _RIDGES:
        found = out_of_fold(ridge, first)
        correlation = _correlation(found, wanted[judged], weights[judged])
        if correlation <= highest:
            break
        best, highest, outputs[judged] = ridge, correlation, found
    for fold in later:
        outputs[fold_of == fold] = out_of_fold(best, fold)
    return fitted(best, is_learned), outputs


def _correlation(outputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> float:
    """Unlike the squared error, it forgives outputs that are merely too small. A template can enlarge them."""
    first, second = (each - np.average(each, axis=0, weights=weights) for each in (outputs, wanted))
    lengths = math.sqrt((weights @ first**2).sum() * (weights @ second**2).sum())
    return float((weights @ (first * second)).sum() / (lengths or 1))
