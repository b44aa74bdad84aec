"""The learners of a stream. Each gives a few guesses at a row's target: probabilities of the classes, or a number.

They are written with NumPy, because River's own would take too long for each row.
"""

import copy
from abc import ABC, abstractmethod
from array import array
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from ...engine.randomness import seed_from
from ...engine.space import Design
from .history import LONGEST_WINDOW, RESCALE_EVERY, VALUES, VIEWS, History, Row, Scale, padded


def softmax(logits: np.ndarray) -> np.ndarray:
    """Of one row."""
    return np.exp(logits - np.logaddexp.reduce(logits))


def softmax_of_rows(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


class Learner(ABC):
    genes: ClassVar[tuple[str, ...]] = ()  # The first one switches it off where it is 0.
    guesses: ClassVar[int] = 1

    def __init__(self, seed: int) -> None:
        self.learned = 0  # It has seen the labels of the rows before this one.
        self._seed = seed

    def catch_up(self, history: History, design: Design, known: int) -> None:
        """One that was switched off, or is new, reads only the recent rows."""
        for index in range(max(self.learned, known - LONGEST_WINDOW // 4), known):
            self._learn(history, design, index)
        self.learned = max(self.learned, known)

    @abstractmethod
    def _learn(self, history: History, design: Design, index: int) -> None: ...

    @abstractmethod
    def guess(self, history: History, design: Design, row: Row, out: np.ndarray) -> None:
        """Writes a row of `out` for each guess."""


class RecentLabels(Learner):
    """The last label, and two moving averages of the labels."""

    guesses = 3
    _RATES = np.array([[1.0], [0.2], [0.02]])

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._means = np.zeros((self.guesses, 1))

    def _learn(self, history: History, design: Design, index: int) -> None:
        self._means = padded(self._means, self.guesses, history.outputs)
        self._means += np.maximum(self._RATES, 1 / (index + 1)) * (history.targets(index) - self._means)

    def guess(self, history: History, design: Design, row: Row, out: np.ndarray) -> None:
        out[:, : self._means.shape[1]] = self._means


class Neighbours(Learner):
    """The nearest rows within a long window, and within two short ones."""

    genes = ("neighbours", "short_window", "relevance")
    guesses = 3
    _WINDOW = 2000

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._built_for: tuple[Any, ...] = ()
        self._first = self._size = 0
        self._mean = self._factor = self._points = self._halves = np.zeros(0)

    def _learn(self, history: History, design: Design, index: int) -> None:
        """The rows are read when they are needed."""

    def guess(self, history: History, design: Design, row: Row, out: np.ndarray) -> None:
        self._read_new_rows(history, design["relevance"])
        point = self._placed(row.features[VALUES])
        distances = self._halves[: self._size] - self._points[: self._size] @ point
        own, most, short = float(point @ point) / 2, design["neighbours"], design["short_window"]
        found = []
        for window, count in ((self._size, most), (8 * short, (most + 1) // 2), (short, 2)):
            start = max(0, self._size - window)
            count = min(count, self._size - start)
            found.append(distances[start:].argpartition(count - 1)[:count] + start)
        nearest, starts = np.concatenate(found), [0, len(found[0]), len(found[0]) + len(found[1])]
        weights = (1 / (np.abs(distances[nearest] + own) + 1e-4)).astype(float)[:, None]
        totals = np.add.reduceat(weights * history.targets(nearest + self._first), starts)
        np.divide(totals, np.add.reduceat(weights, starts), out=out)

    def _read_new_rows(self, history: History, relevance: float) -> None:
        scale = history.scale(self.learned)
        if self._built_for != (scale.until, history.width, history.outputs, relevance):
            self._built_for = scale.until, history.width, history.outputs, relevance
            self._first, self._size = max(0, scale.until - self._WINDOW), 0
            rows = np.arange(self._first, scale.until)
            self._mean = scale.mean[VALUES]
            self._factor = scale.factor[VALUES] * _relevances(history, scale, rows) ** relevance
            self._points = np.zeros((len(rows) + RESCALE_EVERY, len(self._mean)), np.float32, order="F")
            self._halves = np.zeros(len(self._points), np.float32)
        start, self._size = self._size, self.learned - self._first
        if start + 1 == self._size:  # Quicker, and rounded alike.
            self._points[start] = point = self._placed(history.features(self.learned - 1, VALUES))
            self._halves[start] = np.add.reduce(point * point) / 2
        elif start < self._size:
            points = self._placed(history.features(np.arange(self._first + start, self.learned), VALUES))
            self._points[start : self._size] = points
            self._halves[start : self._size] = np.square(points).sum(axis=1) / 2

    def _placed(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh((values - self._mean) * self._factor).astype(np.float32)


def _relevances(history: History, scale: Scale, rows: np.ndarray) -> np.ndarray:
    """How strongly each input, or its size, is correlated with the target, against the strongest one."""
    inputs = (history.features(rows, VALUES) - scale.mean[VALUES]) * scale.factor[VALUES]
    targets = history.targets(rows)
    targets -= targets.mean(axis=0)
    strengths = np.linalg.norm(np.hstack([inputs.T @ targets, 1.5 * np.abs(inputs).T @ targets]), axis=1)
    return (strengths + 1e-12) / (strengths.max(initial=0) + 1e-12)


class Linear(Learner):
    """Logistic or linear regression, with one gradient step for each row."""

    genes = ("linear_rate", "linear_changes")
    _LARGEST_ERROR = 6.0  # In spreads. The spread is out of date for a while when the target moves.

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._weights = np.zeros((1, 1))
        self._rare_weights = np.zeros((0, 1))  # Place by output.
        self._guessed: tuple[Any, ...] = (None,)  # What the last guess depended on, and its inputs and outputs.

    def _forward(self, history: History, design: Design, row: Row, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
        inputs = _inputs(scale(row.features), design["linear_changes"])
        inputs[0] = 1  # The bias takes the place of the last label.
        self._weights = padded(self._weights, history.outputs, history.width)
        outputs = self._weights @ inputs
        if row.rare:
            places = max(len(self._rare_weights), 1 << int(row.rare.places.max()).bit_length())
            self._rare_weights = padded(self._rare_weights, places, history.outputs)
            outputs += row.rare.values @ self._rare_weights[row.rare.places]
        return inputs, scale.target_mean + scale.target_spread * outputs if history.is_regression else softmax(outputs)

    def _learn(self, history: History, design: Design, index: int) -> None:
        scale, row = history.scale(index + 1), history.row(index)
        if history.is_regression and index and scale.until > index:
            self._shrink(history.scale(index).target_spread, scale.target_spread)
        is_guessed = not row.rare and self._guessed[0] == self._key(history, design, row, scale)
        inputs, outputs = self._guessed[1] if is_guessed else self._forward(history, design, row, scale)
        self._guessed = (None,)
        errors, rate = history.targets(index) - outputs, design["linear_rate"]
        if history.is_regression:
            errors = np.minimum(np.maximum(scale.in_spreads(errors), -self._LARGEST_ERROR), self._LARGEST_ERROR)
            rate /= 1 + rate  # A longer step would overshoot.
        if row.rare:
            length = max(float(row.rare.values @ row.rare.values), 0.1)  # Tiny values must not get huge weights.
            self._rare_weights[row.rare.places] += (rate / length) * row.rare.values[:, None] * errors
            rate /= 4  # Both parts correct the same error, and the rare keys have fewer chances to.
        self._weights += (errors * (rate / float(inputs @ inputs)))[:, None] * inputs

    def _shrink(self, old_spread: float, new_spread: float) -> None:
        """The weights are in spreads, so a leap of the spread would multiply every guess."""
        if new_spread > 2 * old_spread:
            self._weights *= old_spread / new_spread
            self._rare_weights *= old_spread / new_spread

    def guess(self, history: History, design: Design, row: Row, out: np.ndarray) -> None:
        scale = history.scale(self.learned)
        forward = self._forward(history, design, row, scale)
        self._guessed = None if row.rare else self._key(history, design, row, scale), forward
        out[0] = forward[1]

    def _key(self, history: History, design: Design, row: Row, scale: Scale) -> tuple[Any, ...]:
        """Most rows are learned just after they were guessed, and then need no second pass."""
        return row.features.tobytes(), scale.until, history.outputs, design["linear_changes"]


def _inputs(features: np.ndarray, with_changes: bool) -> np.ndarray:
    """Without changes, only the row's own values are left."""
    if with_changes:
        return features
    own = np.zeros(features.shape, features.dtype)
    own[..., VALUES] = features[..., VALUES]
    return own


class Network(Learner):
    """One hidden layer. After every few rows it takes a step of Adam on those and on a sample of earlier ones."""

    genes = ("network_rate", "network_window", "network_changes")
    _EVERY, _BATCH, _HIDDEN = 6, 48, 64
    _DECAY = 0.05
    _BIAS = np.linspace(-0.5, 1, _HIDDEN, dtype=np.float32)

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._rng = np.random.default_rng(seed)
        self._steps = 0
        # For each layer: the weights, and Adam's two moments.
        self._first = np.zeros((3, 0, self._HIDDEN), np.float32)
        self._second = np.zeros((3, self._HIDDEN, 1), np.float32)

    def _forward(self, history: History, design: Design, inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        self._second = padded(self._second, 3, self._HIDDEN, history.outputs)
        inputs = _inputs(inputs, design["network_changes"])[..., : self._first.shape[1]]
        hidden = np.maximum(inputs @ self._first[0] + self._BIAS, 0)
        return inputs, hidden, hidden @ self._second[0]

    def _widen(self, width: int) -> None:
        known = self._first.shape[1]
        if known < width:
            self._first = padded(self._first, 3, width, self._HIDDEN)
            self._first[0, known:] = self._rng.normal(0, 0.5 * width**-0.5, (width - known, self._HIDDEN))

    def _learn(self, history: History, design: Design, index: int) -> None:
        if index % self._EVERY != self._EVERY - 1:
            return
        self._widen(history.width)
        ages = (self._rng.random(self._BATCH) ** 2 * min(index + 1, design["network_window"])).astype(int)
        ages[: self._EVERY] = np.arange(self._EVERY)
        rows, scale = index - ages, history.scale(index + 1)
        inputs, hidden, outputs = self._forward(history, design, scale(history.features(rows)))
        targets = scale.in_spreads(history.targets(rows) - scale.target_mean)
        errors = (outputs - targets).clip(-2, 2) if history.is_regression else softmax_of_rows(outputs) - targets
        errors = errors.astype(np.float32)
        gradients = inputs.T @ ((errors @ self._second[0].T) * (hidden > 0)), hidden.T @ errors
        self._steps += 1
        rate = design["network_rate"]
        for (weights, mean, square), gradient in zip((self._first, self._second), gradients, strict=True):
            gradient += 1e-12  # Moments that decayed to denormal floats would be slow.
            mean += 0.2 * (gradient - mean)
            square += max(0.01, 1 / self._steps) * (gradient * gradient - square)
            weights -= rate * (mean / (np.sqrt(square) + 1e-3) + self._DECAY * weights)

    def guess(self, history: History, design: Design, row: Row, out: np.ndarray) -> None:
        scale = history.scale(self.learned)
        outputs = self._forward(history, design, scale(row.features))[2]
        out[0] = scale.target_mean + scale.target_spread * outputs if history.is_regression else softmax(outputs)


class Tree(NamedTuple):
    """By node. For one row, walking these arrays is quicker than a call to scikit-learn."""

    right: array  # It is -1 at a leaf. The left child is always the next node.
    feature: array
    threshold: array
    means: np.ndarray  # Of the target.

    @classmethod
    def of(cls, right: np.ndarray, feature: np.ndarray, threshold: np.ndarray, means: np.ndarray) -> "Tree":
        return cls(array("h", right.tolist()), array("h", feature.tolist()), array("d", threshold.tolist()), means)

    @classmethod
    def grown(cls, tree: Any) -> "Tree":
        """From the `tree_` of a scikit-learn estimator that was grown depth first."""
        return cls.of(tree.children_right, tree.feature, tree.threshold, tree.value[:, :, 0].copy())

    def guess(self, features: list[float]) -> np.ndarray:
        right, feature, threshold, means = self
        node = 0
        while (other := right[node]) >= 0:
            node = node + 1 if features[feature[node]] <= threshold[node] else other
        return means[node]


class Forest(Learner):
    """Extremely randomised trees. Every so often, a tree grown on the latest rows replaces the oldest."""

    genes = ("forest_window", "forest_changes")
    _EVERY, _TREES, _ROWS = 60, 10, 1000

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._trees: list[Tree] = []

    def __deepcopy__(self, memo: dict[int, Any]) -> "Forest":
        return copy.copy(self)  # Neither the list nor a tree is ever changed.

    def _learn(self, history: History, design: Design, index: int) -> None:
        if (index + 1) % (self._EVERY if index > 2 * self._EVERY else 10):
            return
        rng = np.random.default_rng([self._seed, index])
        window = min(index + 1, design["forest_window"])
        ages = np.arange(window)
        if window > self._ROWS:
            latest, older = np.split(ages, [self._ROWS // 4])
            ages = np.concatenate([latest, rng.permutation(older)])[: self._ROWS]
        inputs = np.zeros((len(ages), history.width), np.float32, order="F")
        read = slice(None) if design["forest_changes"] else VALUES
        inputs[:, read] = history.features(index - ages, read)
        columns = history.width if design["forest_changes"] else history.width // VIEWS
        share = min(0.5, 2 / max(1, columns) ** 0.5)
        tree = ExtraTreeRegressor(max_features=share, min_samples_leaf=2, random_state=seed_from(rng))
        # Rounded, so that a target's last digits, which its unit and offset change, break no tie between splits.
        targets = history.targets(index - ages).astype(np.float32)
        with config_context(skip_parameter_validation=True):
            tree.fit(inputs, targets, check_input=False)
        self._trees = [*self._trees[1 - self._TREES :], Tree.grown(tree.tree_)]

    def guess(self, history: History, design: Design, row: Row, out: np.ndarray) -> None:
        if not self._trees:
            out[0] = history.targets(self.learned - 1)
            return
        if self._trees[0].means.shape[1] < history.outputs:
            self._trees = [
                tree._replace(means=padded(tree.means, len(tree.means), history.outputs)) for tree in self._trees
            ]
        features = row.features.astype(np.float32).tolist()
        out[0] = np.add.reduce([tree.guess(features) for tree in self._trees]) / len(self._trees)


LEARNERS: tuple[type[Learner], ...] = (RecentLabels, Neighbours, Linear, Network, Forest)
