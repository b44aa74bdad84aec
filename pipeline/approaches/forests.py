"""Random forests for meta-learners: leaner than scikit-learn's on a knowledge repository, and built from its trees."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeRegressor

TREES = 100
_GROWN_AT_ONCE = 5
_LEAF = -1


class RegressionForest:
    """Bagged regression trees, as in RandomForestRegressor.

    A gate fits anew at every timestep, on so few rows that cloning and checking each tree is most of that class's time.
    """

    def __init__(self, seed: int) -> None:
        self._random = np.random.RandomState(seed)

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> None:
        inputs, rows = inputs.astype(np.float32), len(inputs)
        self._trees = [
            DecisionTreeRegressor(random_state=self._random).fit(inputs[drawn], targets[drawn], check_input=False).tree_
            for drawn in self._random.randint(rows, size=(TREES, rows))
        ]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        inputs = inputs.astype(np.float32)
        return np.mean([tree.predict(inputs).ravel() for tree in self._trees], axis=0)


class _Tree(NamedTuple):
    left: list[int]
    right: list[int]
    feature: list[int]
    threshold: list[float]
    shares: sparse.csr_array  # Of each class, in each leaf.

    @classmethod
    def of(cls, tree: Any) -> "_Tree":
        shares = np.where((tree.children_left == _LEAF)[:, None], tree.value[:, 0], 0)
        columns = tree.children_left, tree.children_right, tree.feature, tree.threshold
        left, right, feature, threshold = (column.tolist() for column in columns)
        return cls(left, right, feature, threshold, sparse.csr_array(shares))

    def vote(self, row: list[float], votes: np.ndarray) -> None:
        node = 0
        while self.left[node] != _LEAF:
            node = self.left[node] if row[self.feature[node]] <= self.threshold[node] else self.right[node]
        own = slice(self.shares.indptr[node], self.shares.indptr[node + 1])
        votes[self.shares.indices[own]] += self.shares.data[own]


class ClassificationForest:
    """Predicts exactly as RandomForestClassifier does, for classes that are numbered from 0.

    That class keeps every class's share in every node. With a class for each design, this grows as the square of the
    timesteps. So a few trees are grown at a time, and only their splits and leaves are kept.
    """

    def __init__(self, seed: int) -> None:
        self._random = np.random.RandomState(seed)

    def fit(self, inputs: np.ndarray, classes: np.ndarray) -> None:
        self._classes = classes.max() + 1
        self._trees: list[_Tree] = []
        while len(self._trees) < TREES:
            forest = RandomForestClassifier(_GROWN_AT_ONCE, random_state=self._random).fit(inputs, classes)
            self._trees += [_Tree.of(tree.tree_) for tree in forest.estimators_]

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(inputs), self._classes))
        for row, theirs in zip(inputs.astype(np.float32).tolist(), votes, strict=True):
            for tree in self._trees:
                tree.vote(row, theirs)
        return (votes / TREES).argmax(axis=1)
