"""A recursive feature machine (Radhakrishnan et al. 2024): kernel ridge regression that learns its own distance.

Each round fits the regression, and then stretches the inputs along the directions in which that fit changes most.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import softmax

from .deadline import check_deadline
from .modern import Rows, StopsEarly

_GRADIENT_ROWS = 300
_ROWS_AT_ONCE = 1000
_MOST_ROTATED = 300  # Columns. With more, each is only scaled.
_JITTER = 1e-4  # Single precision needs so much on the diagonal of a kernel matrix.


class FeatureMachine(StopsEarly):
    """The rounds use a sample of the rows as centres. The last fit learns from all rows, through those centres."""

    def _rounds(self, train: Rows, held: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        p = self.parameters
        wanted = np.eye(self.classes)[train.targets] if self.classes else train.targets[:, None]
        self.mean_ = np.average(wanted, axis=0, weights=train.weights)
        weights = np.ones(len(wanted)) if train.weights is None else train.weights
        self._all = Rows(_clipped(train.inputs), (wanted - self.mean_).astype(np.float32), weights.astype(np.float32))
        sample = self._all.part(np.random.default_rng(self.seed).permutation(len(wanted))[: p["centres"]])
        stretch = np.ones(sample.inputs.shape[1], np.float32)
        for done in range(1, p["rounds"] + 1):
            spread = np.sqrt(2 * _stretched(sample.inputs, stretch).var(axis=0).sum()) or 1.0
            self.stretch_ = stretch / np.float32(p["width"] * spread)
            self.centres_ = _stretched(sample.inputs, self.stretch_)
            kernel = self._kernel(self.centres_)
            np.fill_diagonal(kernel, 1 + _JITTER + p["ridge"] / sample.weights)
            self.coefficients_ = cho_solve((_factor(kernel), True), sample.targets, check_finite=False)
            yield done, self._scores(held)
            stretch = self._next_stretch()

    def _next_stretch(self) -> np.ndarray:
        """A power of the mean outer product of the fit's gradients."""
        p, centres = self.parameters, self.centres_
        at = centres[:_GRADIENT_ROWS]
        distances = np.sqrt(_squared_distances(at, centres))
        # The kernel has a cusp where two rows coincide, which says nothing of the slope around them.
        apart = np.where(distances > 0.01 * distances.mean(), distances, np.inf)
        slopes = np.exp(-(distances ** p["power"])) * distances ** (p["power"] - 1) / apart
        is_full = p["stretch"] == "directions" and centres.shape[1] <= _MOST_ROTATED
        total: np.ndarray = np.zeros(1)
        for coefficients in self.coefficients_.T[: 1 if self.classes == 2 else None]:
            pulls = slopes * coefficients
            gradients = _stretched(pulls @ centres - pulls.sum(axis=1, keepdims=True) * at, self.stretch_.T)
            total = total + (gradients.T @ gradients if is_full else np.square(gradients).sum(axis=0))
        sizes, directions = np.linalg.eigh(total) if is_full else (total, 1)
        return (directions * (sizes.clip(0) / (sizes.max() or 1) + 1e-6) ** (p["rate"] / 2)).astype(np.float32)

    def _loss(self, outputs: np.ndarray, held_out: Rows) -> float:
        truth = np.eye(self.classes)[held_out.targets] if self.classes else held_out.targets[:, None]
        return np.average(np.square(outputs - truth).sum(axis=1), weights=held_out.weights)

    def _patience(self) -> float:
        return 1

    def _remember(self) -> None:
        self._best = self.stretch_, self.centres_, self.coefficients_

    def _finish(self) -> None:
        self.stretch_, self.centres_, self.coefficients_ = self.__dict__.pop("_best")
        rows = self.__dict__.pop("_all")
        if len(rows.targets) > len(self.centres_):
            self.coefficients_ = self._coefficients_for(*rows)

    def _coefficients_for(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By Nyström's method."""
        kernel = self._kernel(self.centres_)
        np.fill_diagonal(kernel, 1 + 10 * _JITTER)
        root = _factor(kernel)
        gram = np.diag(np.full(len(root), self.parameters["ridge"] + 10 * _JITTER))
        moments = np.zeros(self.coefficients_.shape)
        for first in range(0, len(targets), _ROWS_AT_ONCE):
            check_deadline()
            part = slice(first, first + _ROWS_AT_ONCE)
            similar = self._kernel(_stretched(inputs[part], self.stretch_))
            features = solve_triangular(root, similar.T, lower=True, overwrite_b=True, check_finite=False)
            moments += features @ (weights[part, None] * targets[part])
            features *= np.sqrt(weights[part])
            gram += features @ features.T
        solved = cho_solve((_factor(gram), True), moments, check_finite=False)
        return solve_triangular(root, solved, lower=True, trans="T", check_finite=False).astype(np.float32)

    def _kernel(self, stretched: np.ndarray) -> np.ndarray:
        values, power = _squared_distances(stretched, self.centres_), self.parameters["power"]
        if power != 2:
            values **= power / 2
        np.negative(values, out=values)
        return np.exp(values.clip(-30, out=values), out=values)  # Smaller values would become slow denormal floats.

    def _scores(self, inputs: np.ndarray) -> np.ndarray:
        stretched = _stretched(_clipped(inputs), self.stretch_)
        batches = (stretched[first : first + _ROWS_AT_ONCE] for first in range(0, len(inputs), _ROWS_AT_ONCE))
        return self.mean_ + np.concatenate([self._kernel(each) @ self.coefficients_ for each in batches])

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        scores = self._scores(inputs)
        return softmax(self.parameters["sharpness"] * scores, axis=1) if self.classes else scores[:, 0]


def _clipped(inputs: np.ndarray) -> np.ndarray:
    return inputs.clip(-8, 8).astype(np.float32, copy=False)


def _stretched(inputs: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    return inputs @ stretch if stretch.ndim == 2 else inputs * stretch


def _squared_distances(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    squares = (-2 * rows) @ centres.T
    squares += np.einsum("ij,ij->i", rows, rows)[:, None]
    squares += np.einsum("ij,ij->i", centres, centres)
    return squares.clip(0, out=squares)


def _factor(matrix: np.ndarray) -> np.ndarray:
    """It overwrites the matrix, which is symmetric. LAPACK would copy one that is not transposed."""
    return cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
