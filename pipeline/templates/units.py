"""Regressors of one neuron, fitted by least squares with analytic gradients and a quasi-Newton method.

Each curve takes its coefficients and the inputs. It gives its outputs, and a function that carries a gradient with
respect to those back to the coefficients. The last two coefficients are always an amplitude and an offset.
"""

from collections.abc import Callable
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin

Evaluated = tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]
Curve = Callable[[np.ndarray, np.ndarray], Evaluated]
_LARGEST_EXPONENT = 20


def _of_a_sum(activation: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], scaled: bool = True) -> Curve:
    """`activation` gives its values and its slopes. Unless `scaled`, amplitude and offset stay where they start."""

    def curve(coefficients: np.ndarray, inputs: np.ndarray) -> Evaluated:
        bias, amplitude, offset = coefficients[-3:] if scaled else (coefficients[-3], 1.0, 0.0)
        values, slopes = activation(inputs @ coefficients[:-3] + bias)

        def back(errors: np.ndarray) -> np.ndarray:
            inner = amplitude * errors * slopes
            of_amplitude_and_offset = [errors @ values, errors.sum()] if scaled else [0.0, 0.0]
            return np.concatenate([inner @ inputs, [inner.sum(), *of_amplitude_and_offset]])

        return amplitude * values + offset, back

    return curve


def _sigmoid(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = expit(sums)
    return values, values * (1 - values)


def _exponential(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = np.exp(np.minimum(sums, _LARGEST_EXPONENT))
    return values, values * (sums < _LARGEST_EXPONENT)


def _gaussian(coefficients: np.ndarray, inputs: np.ndarray) -> Evaluated:
    """A sharpness and a centre for each input."""
    sharpness, centre = coefficients[:-2].reshape(2, -1)
    amplitude, offset = coefficients[-2:]
    gaps = inputs - centre
    squares = gaps * gaps
    values = np.exp(-squares @ sharpness**2)

    def back(errors: np.ndarray) -> np.ndarray:
        inner = 2 * amplitude * errors * values
        return np.concatenate(
            [-sharpness * (inner @ squares), sharpness**2 * (inner @ gaps), [errors @ values, errors.sum()]]
        )

    return amplitude * values + offset, back


CURVES: dict[str, Curve] = {
    "Sigmoid": _of_a_sum(_sigmoid, scaled=False),
    "SigmoidNorm": _of_a_sum(_sigmoid),
    "Sine": _of_a_sum(lambda sums: (np.sin(sums), np.cos(sums))),
    "Exponential": _of_a_sum(_exponential),
    "Gaussian": _gaussian,
}


def squared_error(
    coefficients: np.ndarray, curve: str, inputs: np.ndarray, targets: np.ndarray, ridge: float
) -> tuple[float, np.ndarray]:
    """Its mean plus a penalty on the inputs' weights, and the gradient of that."""
    outputs, back = CURVES[curve](coefficients, inputs)
    errors = outputs - targets
    weights = coefficients[: inputs.shape[1]]
    gradient = back(errors * (2 / len(errors)))
    gradient[: len(weights)] += 2 * ridge * weights
    return errors @ errors / len(errors) + ridge * weights @ weights, gradient


class Unit(RegressorMixin, BaseEstimator):
    """Targets are scaled to run from 0 to 1."""

    def __init__(self, curve: str, ridge: float, iterations: int) -> None:
        self.curve = curve
        self.ridge = ridge
        self.iterations = iterations

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> Self:
        self.low_ = targets.min()
        self.range_ = np.ptp(targets) or 1.0
        targets = (targets - self.low_) / self.range_
        self.coefficients_ = minimize(
            squared_error,
            self._start(inputs, targets),
            (self.curve, inputs, targets, self.ridge),
            method="L-BFGS-B",
            jac=True,
            options={"maxiter": self.iterations, "ftol": 1e-8, "gtol": 1e-7, "maxcor": 20},
        ).x
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.low_ + self.range_ * CURVES[self.curve](self.coefficients_, inputs)[0]

    def _start(self, inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Flat at the targets' mean; or for the Gaussian, a wide bump where they are high."""
        width = inputs.shape[1]
        mean = float(np.clip(targets.mean(), 0.01, 0.99))
        if self.curve == "Gaussian":
            centre = np.average(inputs, axis=0, weights=targets + 1e-9)
            return np.concatenate([np.full(width, (2 * width) ** -0.5), centre, [1, 0]])
        if self.curve == "Sine":
            bias_amplitude_offset = [0, 0.5, mean]
        elif self.curve == "Exponential":
            bias_amplitude_offset = [0, mean, 0]
        else:
            bias_amplitude_offset = [np.log(mean / (1 - mean)), 1, 0]
        return np.concatenate([np.zeros(width), bias_amplitude_offset])
