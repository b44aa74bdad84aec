"""Regressors that are linear in their coefficients, so that least squares has a closed form. Each fits many targets."""

import math
from functools import cache
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, RegressorMixin

MOST_TERMS = 400
MOST_LOCAL_TERMS = 60
_VALUES_AT_ONCE = 2_000_000


@cache
def monomials(width: int, degree: int, most: int) -> list[np.ndarray]:
    """For each power, a row of inputs for each term. Products of different inputs go as high as `most` terms allow."""
    return [
        np.array(list(combinations_with_replacement(range(width), power)))
        if math.comb(width + power, power) <= most
        else np.repeat(np.arange(width)[:, None], power, axis=1)
        for power in range(1, degree + 1)
    ]


def _terms(inputs: np.ndarray, degree: int, most: int) -> np.ndarray:
    higher = monomials(inputs.shape[-1], degree, most)[1:]
    return np.concatenate([inputs, *(math.prod(inputs[..., each] for each in rows.T) for rows in higher)], axis=-1)


class Polynomial(RegressorMixin, BaseEstimator):
    def __init__(self, degree: int, ridge: float) -> None:
        self.degree = degree
        self.ridge = ridge

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> Self:
        terms = _terms(inputs, self.degree, MOST_TERMS)
        mean = terms.mean(axis=0)
        terms -= mean
        scatter = terms.T @ terms
        # In proportion to each term's variance, as if all were standardised. It also keeps the system solvable.
        penalty = np.diag(self.ridge * scatter.diagonal() + 1e-9)
        self.weights_ = np.linalg.solve(scatter + penalty, terms.T @ targets)
        self.offset_ = targets.mean(axis=0) - mean @ self.weights_
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return _terms(inputs, self.degree, MOST_TERMS) @ self.weights_ + self.offset_


class LocalPolynomial(RegressorMixin, BaseEstimator):
    """For each row to predict, a polynomial through its neighbours, which a Gaussian of their distance weighs."""

    def __init__(self, degree: int, neighbours: int, ridge: float) -> None:
        self.degree = degree
        self.neighbours = neighbours
        self.ridge = ridge

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> Self:
        self.inputs_ = inputs
        self.targets_ = targets
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        terms = 1 + _terms(inputs[:1], self.degree, MOST_LOCAL_TERMS).size
        size = max(1, _VALUES_AT_ONCE // (len(self.inputs_) + terms * (terms + self.neighbours)))
        return np.concatenate([self._predict(inputs[at : at + size]) for at in range(0, len(inputs), size)])

    def _predict(self, inputs: np.ndarray) -> np.ndarray:
        count = min(self.neighbours, len(self.inputs_))
        squares = cdist(inputs, self.inputs_, "sqeuclidean")
        near = np.argpartition(squares, count - 1, axis=1)[:, :count]
        squares = np.take_along_axis(squares, near, axis=1)
        reach = squares.max(axis=1, keepdims=True) + 1e-12
        terms = _terms(
            (self.inputs_[near] - inputs[:, None]) / np.sqrt(reach)[..., None], self.degree, MOST_LOCAL_TERMS
        )
        terms = np.concatenate([np.ones((*near.shape, 1)), terms], axis=-1)
        weighted = terms * np.exp(-3 * squares / reach)[..., None]
        constant = np.eye(terms.shape[-1])[0]
        # The row lies at the origin, so only the constant term is wanted: a weighted sum of the neighbours' targets.
        system = weighted.transpose(0, 2, 1) @ terms + np.diag(self.ridge * (1 - constant))
        shares = weighted @ np.linalg.solve(system, constant)[..., None]
        return np.einsum("rn,rn...->r...", shares[..., 0], self.targets_[near])
