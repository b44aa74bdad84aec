"""The base models that go beyond the paper. Each class serves both classes, numbered from 0, and quantities."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import expit, softmax
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ..engine.randomness import seed_from
from .deadline import check_deadline, has_time_for_a_round
from .groups import inner_folds

_FEWEST_TO_SPLIT = 40  # Rows. With fewer, a model that stops early judges itself on its training rows.
MOST_ROWS_IN_A_TREE = 20_000
# Reading a model's trees takes far longer than predicting one row. What was read stays outside it, and is never saved.
_boosters: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class Rows(NamedTuple):
    inputs: np.ndarray
    targets: np.ndarray
    weights: np.ndarray | None = None  # Positive, and about 1 on average.

    def part(self, chosen: np.ndarray) -> "Rows":
        return Rows(self.inputs[chosen], self.targets[chosen], None if self.weights is None else self.weights[chosen])


class _Model:
    def __init__(self, kind: str, parameters: dict[str, Any], classifies: bool, seed: int) -> None:
        self.kind = kind
        self.parameters = parameters
        self.classifies = classifies
        self.seed = seed

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Probabilities, or numbers."""
        raise NotImplementedError

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        return self.predict(inputs)


class StopsEarly(_Model):
    """It learns in rounds, and keeps the model of the round that was best on held-out rows."""

    def fit(
        self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None, held_out: Rows | None = None
    ) -> Self:
        self.classes = int(targets.max()) + 1 if self.classifies else 0
        train = Rows(inputs.astype(np.float32, copy=False), targets, weights)
        if held_out is None and len(targets) >= _FEWEST_TO_SPLIT:
            tenth = inner_folds(train.inputs, 10, np.random.default_rng(self.seed)) == 0
            held_out, train = train.part(tenth), train.part(~tenth)
        if held_out is None or not len(held_out.targets):
            held_out = train
        lowest, self.rounds_ = math.inf, 0
        for rounds, outputs in self._rounds(train, held_out.inputs.astype(np.float32, copy=False)):
            loss = self._loss(outputs, held_out)
            if loss < lowest * (1 - 1e-4) or not self.rounds_:
                lowest, self.rounds_ = loss, rounds
                self._remember()
            is_stale = rounds - self.rounds_ >= self._patience() + self.rounds_ // 10
            if is_stale or rounds >= self.parameters["rounds"] or not has_time_for_a_round():
                break
        self._finish()
        return self

    def _loss(self, outputs: np.ndarray, held_out: Rows) -> float:
        _, truth, weights = held_out
        if self.classifies:
            return 1e-3 - np.average(np.log(outputs[np.arange(len(truth)), truth] + 1e-4), weights=weights)
        return np.average(np.square(outputs - truth), weights=weights)

    def _rounds(self, train: Rows, held: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """How many are done, and the outputs for the held-out rows."""
        raise NotImplementedError

    def _patience(self) -> float:
        raise NotImplementedError

    def _remember(self) -> None:
        """The model as it now stands is the best so far."""

    def _finish(self) -> None:
        """Drops all but the best model."""


class GradientBoosting(StopsEarly):
    """XGBoost's histogram method. The trees are kept as bytes in its own stable format."""

    _EVERY = 4  # Rounds between two looks at the held-out rows.

    def _rounds(self, train: Rows, held: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        import xgboost  # It takes a moment, and most templates of the paper do without it.

        inputs, targets, weights = train
        p = self.parameters
        bins = int(np.clip(len(inputs) // 25, 32, 255 if inputs.shape[1] < 200 else 32))
        options = {"objective": "binary:logistic" if self.classes else "reg:squarederror"}
        if self.classes > 2:
            options = {"objective": "multi:softprob", "num_class": str(self.classes)}
        options |= {
            "eta": p["rate"], "max_depth": p["depth"], "min_child_weight": p["leaf"], "colsample_bynode": p["features"],
            "subsample": p["rows"], "lambda": p["ridge"], "max_bin": str(bins), "seed": str(self.seed), "nthread": "1",
        }  # fmt: skip
        matrix = xgboost.QuantileDMatrix(inputs, targets, weight=weights, max_bin=bins, nthread=1)
        judged = xgboost.DMatrix(held, nthread=1)
        self._booster = xgboost.Booster(options, [matrix, judged])
        for done in range(1, p["rounds"] + 1):
            self._booster.update(matrix, done - 1)
            if done % self._EVERY == 0 or done == p["rounds"] or not has_time_for_a_round():
                yield done, self._outputs(self._booster.predict(judged, validate_features=False))

    def _patience(self) -> float:
        return 8 + 1.5 / self.parameters["rate"]

    def _finish(self) -> None:
        self.trees_ = np.frombuffer(self._booster[: self.rounds_].save_raw(), np.uint8)
        del self._booster
        _boosters.pop(self, None)

    def _outputs(self, raw: np.ndarray) -> np.ndarray:
        return np.column_stack([1 - raw, raw]) if self.classes == 2 else raw

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        import xgboost

        if self not in _boosters:
            _boosters[self] = xgboost.Booster({"nthread": 1}, model_file=bytearray(self.trees_))
        rows = inputs.astype(np.float32, copy=False)
        return self._outputs(_boosters[self].inplace_predict(rows, validate_features=False))


class DeepNetwork(StopsEarly):
    """ReLU layers, trained with Adam. It predicts with a moving average of its weights, which is less noisy."""

    _MOST_ROWS = 16_000  # In a round.
    mean: float
    spread: float

    def _rounds(self, train: Rows, held: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        inputs, targets, weights = train
        p, rng = self.parameters, np.random.default_rng(self.seed)
        network = (MLPClassifier if self.classifies else MLPRegressor)(
            hidden_layer_sizes=[p["units"]] * p["layers"],
            alpha=p["decay"],
            learning_rate_init=p["rate"],
            batch_size=min(len(inputs), int(np.clip(len(inputs) // 12, 32, 200))),
            random_state=np.random.RandomState(self.seed),
        )
        self.mean, self.spread = (0.0, 1.0) if self.classifies else (targets.mean(), targets.std() or 1.0)
        wanted = targets if self.classifies else ((targets - self.mean) / self.spread).astype(np.float32)
        classes = {"classes": np.arange(self.classes)} if self.classifies else {}
        for done in range(1, p["rounds"] + 1):
            rows = rng.permutation(len(inputs))[: self._MOST_ROWS]
            if weights is not None:
                rows = rng.choice(len(inputs), len(rows), p=weights / weights.sum())
            network.partial_fit(inputs[rows].clip(-8, 8), wanted[rows], **classes)
            now = [*network.coefs_, *network.intercepts_]
            for each in now:
                each[np.abs(each) < 1e-12] = 0  # Weights that decayed to denormal floats would be slow.
            share = max(0.15, 3 / (done + 2))
            earlier = self.weights_ if done > 1 else now
            self.weights_: list[np.ndarray] = [old + share * (new - old) for old, new in zip(earlier, now, strict=True)]
            yield done, self.predict(held)

    def _patience(self) -> float:
        return 7

    def _remember(self) -> None:
        self._best = self.weights_

    def _finish(self) -> None:
        self.weights_ = self.__dict__.pop("_best")

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        layers = len(self.weights_) // 2
        values = inputs.clip(-8, 8).astype(np.float32, copy=False)
        for index in range(layers):
            values = (np.maximum(values, 0) if index else values) @ self.weights_[index] + self.weights_[layers + index]
        if self.classes == 2:
            return expit(values * [-1, 1])
        return softmax(values, axis=1) if self.classes else self.mean + self.spread * values[:, 0]


class Forest(_Model):
    """A random forest, or extra trees. It is grown here, tree by tree, so that it can stop at a deadline."""

    def fit(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Self:
        p, rng, is_extra = self.parameters, np.random.default_rng(self.seed), self.kind.startswith("Extra")
        inputs = np.asfortranarray(inputs, np.float32)
        rows, state = len(inputs), np.random.RandomState(seed_from(rng))
        self.trees_ = []
        for _ in range(p["trees"]):
            check_deadline()
            drawn = rng.choice(rows, min(rows, MOST_ROWS_IN_A_TREE), replace=not is_extra)
            tree = (DecisionTreeClassifier if self.classifies else DecisionTreeRegressor)(
                criterion="entropy" if self.classifies else "squared_error",
                splitter="random" if is_extra else "best",
                max_features=p["features"],
                min_samples_leaf=p["leaf"],
                random_state=state,
            )
            counts = np.bincount(drawn, None if weights is None else weights[drawn], rows)
            self.trees_.append(tree.fit(inputs, targets, counts, check_input=False).tree_)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        inputs = np.ascontiguousarray(inputs, np.float32)
        means: Any = sum(tree.predict(inputs) for tree in self.trees_) / len(self.trees_)
        return means if self.classifies else means.ravel()


class Kernel(_Model):
    """Logistic or ridge regression with a Gaussian kernel, which is approximated from a sample of the rows."""

    def fit(self, inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Self:
        p = self.parameters
        gamma = p["gamma"] / (inputs.var(axis=0).sum() or 1)
        self.kernel_ = Nystroem(gamma=gamma, n_components=min(p["centres"], len(inputs)), random_state=self.seed)
        features = self.kernel_.fit_transform(inputs.astype(float))
        check_deadline()
        linear = LogisticRegression(C=p["c"], max_iter=60, tol=1e-2 / p["c"] ** 0.5 / len(inputs) ** 0.5)
        self.linear_ = (linear if self.classifies else Ridge(1 / p["c"])).fit(features, targets, weights)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        features = self.kernel_.transform(inputs.astype(float))
        return self.linear_.predict_proba(features) if self.classifies else self.linear_.predict(features)
