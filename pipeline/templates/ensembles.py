"""The ensembles that scikit-learn lacks. Each is given its members unfitted, and classes numbered from 0."""

from typing import Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_classifier

from ..engine.randomness import seed_from

_FEWEST_DELEGATED = 5


def probabilities_of(model: Any, inputs: np.ndarray, classes: int) -> np.ndarray:
    """With a column for every class, also those that the model never saw."""
    found = np.zeros((len(inputs), classes))
    found[:, model.classes_] = model.predict_proba(inputs)
    return found


class ClassifierModel(BaseEstimator):
    """A regressor for each class, of whether a row belongs to it. `jointly` fits one to all classes at once."""

    def __init__(self, regressor: Any, jointly: bool, seed: int) -> None:
        self.regressor = regressor
        self.jointly = jointly
        self.seed = seed

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> Self:
        targets = np.eye(labels.max() + 1)[labels]
        rng = np.random.default_rng(self.seed)
        self.regressors_ = [
            clone(self.regressor).set_params(random_state=seed_from(rng)).fit(inputs, each)
            for each in ([targets] if self.jointly else targets.T)
        ]
        return self

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        outputs = np.column_stack([regressor.predict(inputs) for regressor in self.regressors_])
        # The softmax lets the highest output win also where all are negative.
        shares = outputs.clip(0, None) + 1e-6 * softmax(outputs, axis=1)
        return shares / shares.sum(axis=1, keepdims=True)


class CascadeGeneralisation(BaseEstimator):
    """Each member sees the inputs and the outputs of all before it, and the last one answers."""

    def __init__(self, members: list[Any]) -> None:
        self.members = members

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> Self:
        for member in self.members[:-1]:
            inputs = _extended(inputs, member.fit(inputs, targets))
        self.members[-1].fit(inputs, targets)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        for member in self.members[:-1]:
            inputs = _extended(inputs, member)
        return _outputs(self.members[-1], inputs)

    predict_proba = predict


def _outputs(member: Any, inputs: np.ndarray) -> np.ndarray:
    return member.predict_proba(inputs) if is_classifier(member) else member.predict(inputs)


def _extended(inputs: np.ndarray, member: Any) -> np.ndarray:
    return np.column_stack([inputs, _outputs(member, inputs)])


class _Chain(BaseEstimator):
    """A row goes from member to member until one is sure of it. The last answers for what is left."""

    def __init__(self, members: list[Any], confidence: float) -> None:
        self.members = members
        self.confidence = confidence

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        found = np.zeros((len(inputs), self.count_))
        left = np.arange(len(inputs))
        for member in self.chain_:
            if len(left):
                found[left] = probabilities_of(member, inputs[left], self.count_)
                left = left[found[left].max(axis=1) < self.confidence]
        return found


class Delegating(_Chain):
    """Each member learns only the rows that those before it were unsure of."""

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> Self:
        self.count_ = labels.max() + 1
        self.chain_ = []
        for member in self.members:
            self.chain_.append(member.fit(inputs, labels))
            unsure = member.predict_proba(inputs).max(axis=1) < self.confidence
            if unsure.sum() < _FEWEST_DELEGATED:
                break
            inputs = inputs[unsure]
            labels = labels[unsure]
        return self


class Cascading(_Chain):
    """Each member learns a sample that favours the rows whose true class the one before it doubted."""

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> Self:
        self.count_ = labels.max() + 1
        self.chain_ = []
        doubt = None
        for member in self.members:
            self.chain_.append(member.fit(inputs, labels, sample_weight=doubt))
            doubt = 1 - probabilities_of(member, inputs, self.count_)[np.arange(len(labels)), labels]
            if doubt.max() < 1e-9:
                break
        return self


class Arbitrating(BaseEstimator):
    """Each member has a referee, which learns where it is right. The member whose referee is surest answers."""

    def __init__(self, members: list[Any], referees: list[Any], folds: Any) -> None:
        self.members = members
        self.referees = referees
        self.folds = folds

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> Self:
        for member, referee in zip(self.members, self.referees, strict=True):
            right = np.zeros(len(labels), int)
            for train, test in self.folds:  # On its own training rows, a member that memorises is always right.
                right[test] = member.fit(inputs[train], labels[train]).predict(inputs[test]) == labels[test]
            referee.fit(inputs, right)
            member.fit(inputs, labels)
        self.folds = None
        return self

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        chosen = np.argmax([probabilities_of(referee, inputs, 2)[:, 1] for referee in self.referees], axis=0)
        return np.array([member.predict_proba(inputs) for member in self.members])[chosen, np.arange(len(inputs))]


class BoostingRT(BaseEstimator):
    """AdaBoost.RT: a row is wrong if it is missed by more than `threshold`.

    That is a share of the targets' range and not of the row's own target, which for a class's indicator is mostly zero.
    """

    def __init__(self, members: list[Any], threshold: float) -> None:
        self.members = members
        self.threshold = threshold

    def fit(self, inputs: np.ndarray, targets: np.ndarray) -> Self:
        weights = np.ones(len(targets))
        self.says_ = []
        for member in self.members:
            missed = np.abs(member.fit(inputs, targets, sample_weight=weights).predict(inputs) - targets)
            wrong = missed > self.threshold * np.ptp(targets)
            beta = np.clip(np.average(wrong, weights=weights), 1e-4, 1 - 1e-4) ** 2
            self.says_.append(-np.log(beta))
            if not wrong.any():
                break
            weights = np.where(wrong, weights, beta * weights)
            weights /= weights.sum()
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        outputs = [member.predict(inputs) for member in self.members[: len(self.says_)]]
        return np.average(outputs, axis=0, weights=self.says_)
