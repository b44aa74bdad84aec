"""A network whose first layer learns a scale for each input, as in RealMLP (Holzmüller et al. 2024).

It is written in NumPy, with all weights in one vector. On a small table a library's overhead takes most of the time.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from .modern import Rows, StopsEarly

_FEWEST_STEPS, _MOST_STEPS = 16, 64  # In a round, which is otherwise an epoch.
_SCALES_RATE = 6  # The inputs' scales learn so many times as fast as the weights.
_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.98


class ScaledNetwork(StopsEarly):
    """SiLU layers with dropout, trained with AdamW. It predicts with a moving average of its weights."""

    def _rounds(self, train: Rows, held: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        p, rng = self.parameters, np.random.default_rng(self.seed)
        rows, columns = train.inputs.shape
        self.sizes_ = [columns, *[p["units"]] * p["layers"], self.classes or 1]
        self.mean_ = 0.0 if self.classes else float(train.targets.mean())
        self.spread_ = 1.0 if self.classes else float(train.targets.std()) or 1.0
        wanted = np.eye(self.classes)[train.targets] if self.classes else (train.targets[:, None] - self.mean_)
        inputs, wanted = _squashed(train.inputs), (wanted / self.spread_).astype(np.float32)
        odds = None if train.weights is None else train.weights / train.weights.sum()
        batch = int(np.clip(rows // 16, 32, 256))
        steps = int(np.clip(rows // batch, _FEWEST_STEPS, _MOST_STEPS))
        # Drawing a mask for each step would take as long as the step, so each takes a slice of this one.
        masks = (rng.random((4 * batch, p["units"])) >= p["dropout"]).astype(np.float32) / np.float32(1 - p["dropout"])

        weights, rates, decays = _first_weights(self.sizes_, rng)
        optimiser = _AdamW(weights, p["rate"] * rates, p["rate"] * p["decay"] * decays)
        layers, slopes = _layers(weights, self.sizes_), _layers(optimiser.gradient, self.sizes_)
        self.weights_ = weights.copy()
        for done in range(1, p["rounds"] + 1):
            drawn = rng.choice(rows, (steps, batch), p=odds)
            for chosen, starts in zip(drawn, rng.integers(3 * batch, size=(steps, p["layers"])), strict=True):
                kept = [masks[start : start + batch] for start in starts]
                gradient(layers, slopes, inputs[chosen], wanted[chosen], kept)
                optimiser.step()
                if not optimiser.steps % 4:  # A new array each time, since `_remember` keeps the old one.
                    self.weights_ = self.weights_ + max(0.03, 20 / (optimiser.steps + 16)) * (weights - self.weights_)
            if done < 8 or not done % (1 + len(held) // 500) or done == p["rounds"]:
                yield done, self.predict(held)

    def _patience(self) -> float:
        return 8

    def _remember(self) -> None:
        self._best = self.weights_

    def _finish(self) -> None:
        self.weights_ = self.__dict__.pop("_best")

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        scales, *others = _layers(self.weights_, self.sizes_)
        values = (_squashed(inputs) * scales) @ others[0] + others[1]
        for matrix, bias in zip(others[2::2], others[3::2], strict=True):
            values = (values * _sigmoid(values)) @ matrix + bias
        return softmax(values, axis=1) if self.classes else self.mean_ + self.spread_ * values[:, 0]


class _AdamW:
    def __init__(self, weights: np.ndarray, rates: np.ndarray, decays: np.ndarray) -> None:
        self.steps = 0
        self.gradient, self._mean, self._squares = np.zeros((3, len(weights)), np.float32)
        self._weights, self._rates, self._kept = weights, rates, 1 - decays

    def step(self) -> None:
        """The two averages are kept as sums. The small addends keep all numbers from becoming slow denormal floats."""
        self.steps += 1
        self.gradient += 1e-12
        self._mean *= _MOMENTUM
        self._mean += self.gradient
        self._squares *= _SQUARES_MOMENTUM
        self._squares += np.square(self.gradient, out=self.gradient)
        # Leaving the mean's bias uncorrected warms the rate up.
        correction = (1 - _MOMENTUM) * ((1 - _SQUARES_MOMENTUM**self.steps) / (1 - _SQUARES_MOMENTUM)) ** 0.5
        change = np.sqrt(self._squares, out=self.gradient)
        change += 1e-7
        np.divide(self._mean, change, out=change)
        change *= self._rates
        change *= correction
        self._weights *= self._kept
        self._weights -= change


def gradient(
    layers: list[np.ndarray], slopes: list[np.ndarray], inputs: np.ndarray, wanted: np.ndarray, masks: list[np.ndarray]
) -> None:
    """Writes into `slopes` the gradient of the mean cross-entropy, or of half the mean squared error."""
    scales, matrices, biases = layers[0], layers[1::2], layers[2::2]
    values, derivatives = [inputs * scales], []
    for matrix, bias, mask in zip(matrices, biases, masks, strict=False):
        sums = values[-1] @ matrix + bias
        gate = _sigmoid(sums)
        kept = gate * mask
        values.append(sums * kept)
        derivatives.append(kept + values[-1] * (1 - gate))
    outputs = values[-1] @ matrices[-1] + biases[-1]
    if wanted.shape[1] > 1:
        outputs = np.exp((outputs - outputs.max(axis=1, keepdims=True)).clip(-20))
        outputs /= outputs.sum(axis=1, keepdims=True)
    errors = (outputs - wanted) / len(inputs)
    for index in reversed(range(len(matrices))):
        np.matmul(values[index].T, errors, out=slopes[1 + 2 * index])
        errors.sum(axis=0, out=slopes[2 + 2 * index])
        errors = errors @ matrices[index].T
        errors *= derivatives[index - 1] if index else inputs
    errors.sum(axis=0, out=slopes[0])


def _layers(weights: np.ndarray, sizes: list[int]) -> list[np.ndarray]:
    """Views of the vector: the inputs' scales, and then each layer's matrix and bias."""
    found, start = [weights[: sizes[0]]], sizes[0]
    for inputs, outputs in pairwise(sizes):
        end = start + inputs * outputs
        found += [weights[start:end].reshape(inputs, outputs), weights[end : end + outputs]]
        start = end + outputs
    return found


def _first_weights(sizes: list[int], rng: np.random.Generator) -> np.ndarray:
    """Its rows hold the weights, their relative learning rates, and whether they decay."""
    count = sizes[0] + sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))
    found = np.zeros((3, count), np.float32)
    weights, rates, decays = (_layers(each, sizes) for each in found)
    weights[0][:], rates[0][:], decays[0][:] = 1, _SCALES_RATE, 1
    for index, inputs in enumerate(sizes[:-1]):
        matrix = weights[1 + 2 * index]
        matrix[:] = rng.normal(0, inputs**-0.5, matrix.shape) * (index < len(sizes) - 2)
        rates[1 + 2 * index][:], rates[2 + 2 * index][:], decays[1 + 2 * index][:] = (64 / max(16, inputs)) ** 0.5, 1, 1
    return found


def _squashed(inputs: np.ndarray) -> np.ndarray:
    clipped = inputs.clip(-1e4, 1e4).astype(np.float32, copy=False)
    return clipped / np.sqrt(1 + np.square(clipped / 6))


def _sigmoid(values: np.ndarray) -> np.ndarray:
    """NumPy's tanh is several times as fast as SciPy's sigmoid."""
    return 0.5 + 0.5 * np.tanh(0.5 * values)
