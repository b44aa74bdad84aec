"""From a template to a fitted model. A member is one model, made from a template's text and a seed."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn import ensemble
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ..engine.randomness import seed_from
from . import ensembles, modern
from .deadline import check_deadline
from .feature_machine import FeatureMachine
from .grammar import KINDS, Role
from .groups import inner_folds
from .modern import Rows
from .polynomials import LocalPolynomial, Polynomial
from .scaled_network import ScaledNetwork
from .text import parse
from .tree import Node, Template, Wildcard
from .units import CURVES, Unit

INNER_FOLDS = 3  # From which a judge learns.
_MANY_TARGETS = frozenset({"Linear", "Polynomial", "LocalPolynomial"})
_MODERN = {
    "Gradient": modern.GradientBoosting,
    "Deep": modern.DeepNetwork,
    "Kernel": modern.Kernel,
    "Random": modern.Forest,
    "Extra": modern.Forest,
    "Feature": FeatureMachine,
    "Scaled": ScaledNetwork,
}


def fits_all_classes_at_once(regressor: Template) -> bool:
    return isinstance(regressor, Node) and regressor.kind in _MANY_TARGETS


class _Member(BaseEstimator):
    role: ClassVar[Role]

    def __init__(self, template: str, random_state: int | None = None) -> None:
        self.template = template
        self.random_state = random_state

    def _begin(self, rows: Rows, drawn_by: np.ndarray | None) -> tuple[Node, np.random.Generator, Rows]:
        """The node that the wildcards give, the generator, and the rows to learn.

        The rows are drawn by an ensemble's weights. They are drawn by their own too, where the model takes none.
        """
        check_deadline()
        node = parse(self.template, self.role)
        rng = np.random.default_rng(self.random_state)
        while isinstance(node, Wildcard):
            node = node.options[rng.integers(len(node.options))]
        if rows.weights is not None and not KINDS[node.kind].is_modern:
            rows, drawn_by = rows._replace(weights=None), rows.weights
        if drawn_by is not None and np.ptp(drawn_by) > 0:
            counted = drawn_by.sum() == len(drawn_by) and np.all(drawn_by % 1 == 0)  # A bootstrap, drawn already.
            counts = drawn_by.astype(int) if counted else rng.multinomial(len(drawn_by), drawn_by / drawn_by.sum())
            rows = rows.part(np.arange(len(counts)).repeat(counts))
        return node, rng, rows


def _fit(model: Any, rows: Rows, held_out: Rows | None) -> None:
    if isinstance(model, modern.StopsEarly):
        model.fit(*rows, held_out)
    elif rows.weights is None:
        model.fit(rows.inputs, rows.targets)
    else:
        model.fit(*rows)


class Classifier(ClassifierMixin, _Member):
    role = "classifier"

    def fit(
        self,
        inputs: np.ndarray,
        labels: np.ndarray,
        sample_weight: np.ndarray | None = None,
        held_out: Rows | None = None,
        weights: np.ndarray | None = None,
    ) -> Self:
        """A model that stops early does so by the `held_out` rows, or else by a tenth of its own.

        `sample_weight` is an ensemble's, and `weights` are the user's.
        """
        self.classes_ = np.unique(labels)
        node, rng, (inputs, labels, weights) = self._begin(Rows(inputs, labels, weights), sample_weight)
        seen, labels = np.unique(labels, return_inverse=True)
        self.columns_ = np.searchsorted(self.classes_, seen)
        self.model_ = DummyClassifier()
        if len(seen) > 1 and np.ptp(inputs, axis=0).any():
            self.model_ = _model(node, rng, inputs)
        if held_out and isinstance(self.model_, modern.StopsEarly):
            held_out = held_out.part(np.isin(held_out.targets, seen))
            held_out = held_out._replace(targets=np.searchsorted(seen, held_out.targets))
        try:
            _fit(self.model_, Rows(inputs, labels, weights), held_out)
        except ValueError as error:
            if "worse than random" not in str(error):
                raise
            self.model_ = Classifier(str(node.children[0]), seed_from(rng)).fit(inputs, labels)  # Nothing to boost.
        return self

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        check_deadline()
        found = np.zeros((len(inputs), len(self.classes_)))
        found[:, self.columns_] = _probabilities(self.model_, inputs)
        return found

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(inputs).argmax(axis=1)]


class Regressor(RegressorMixin, _Member):
    role = "regressor"

    def fit(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        sample_weight: np.ndarray | None = None,
        held_out: Rows | None = None,
        weights: np.ndarray | None = None,
    ) -> Self:
        node, rng, rows = self._begin(Rows(inputs, targets, weights), sample_weight)
        self.model_ = _model(node, rng, rows.inputs) if np.ptp(rows.targets) else DummyRegressor()
        _fit(self.model_, rows, held_out)
        return self

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        check_deadline()
        return self.model_.predict(inputs)


class _Tree(DecisionTreeClassifier):
    """Checking a small table takes a tree longer than growing on it."""

    def fit(self, inputs: np.ndarray, labels: np.ndarray) -> Self:
        return super().fit(inputs.astype(np.float32), labels, check_input=False)

    def predict_proba(self, inputs: np.ndarray) -> np.ndarray:
        return self.tree_.predict(inputs.astype(np.float32))


def _probabilities(model: Any, inputs: np.ndarray) -> np.ndarray:
    """An SVM's own would take five more fits, and boosting's all lie close to even. Both come from the margins here."""
    if not isinstance(model, SVC | ensemble.AdaBoostClassifier):
        return model.predict_proba(inputs)
    margins = model.decision_function(inputs)
    if margins.ndim == 1:  # Two classes.
        margins = np.column_stack([0 * margins, margins])
    return softmax(3 * margins, axis=1)


def _modern_model(node: Node, seed: int) -> Any:
    if node.kind == "Logistic":
        return LogisticRegression(C=node.parameters["c"], max_iter=100, tol=1e-3)
    model = next(model for start, model in _MODERN.items() if node.kind.startswith(start))
    return model(node.kind, node.parameters, node.role == "classifier", seed)


def _model(node: Node, rng: np.random.Generator, inputs: np.ndarray) -> Any:
    """Unfitted. The inputs only bound the parameters that depend on their number and spread."""
    p: dict[str, Any] = node.parameters
    seed = seed_from(rng)
    rows = len(inputs)
    if KINDS[node.kind].is_modern:
        return _modern_model(node, seed)

    def made(template: Any) -> Any:
        member = Classifier if template.role == "classifier" else Regressor
        return member(str(template), seed_from(rng))

    def members() -> list[Any]:
        return [made(node.children[index % len(node.children)]) for index in range(node.members)]

    def named() -> list[tuple[str, Any]]:
        return [(str(index), member) for index, member in enumerate(members())]

    def folds() -> list[tuple[np.ndarray, np.ndarray]]:
        fold_of = inner_folds(inputs, INNER_FOLDS, rng)
        return [(np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold)) for fold in np.unique(fold_of)]

    builders: dict[str, Callable[[], Any]] = {
        "KNN": lambda: KNeighborsClassifier(
            min(p["k"], rows), weights=p["weights"], metric=p["metric"], algorithm="brute"
        ),
        "Tree": lambda: _Tree(
            max_depth=p["depth"],
            min_samples_leaf=p["leaf"],
            max_features=p["features"],
            splitter=p["splitter"],
            random_state=seed,
        ),
        "NaiveBayes": lambda: GaussianNB(var_smoothing=p["smoothing"]),
        "SVM": lambda: SVC(C=p["c"], gamma=p["gamma"] / inputs.var(axis=0).sum(), max_iter=20_000 + 20 * rows),
        "NeuralNetwork": lambda: MLPClassifier(
            (p["units"],), "tanh", solver="lbfgs", alpha=p["decay"], max_iter=p["iterations"], random_state=seed
        ),
        "ClassifierModel": lambda: ensembles.ClassifierModel(
            made(node.children[0]), fits_all_classes_at_once(node.children[0]), seed
        ),
        "Bagging": lambda: ensemble.BaggingClassifier(made(node.children[0]), node.members, random_state=seed),
        "Boosting": lambda: ensemble.AdaBoostClassifier(
            made(node.children[0]), n_estimators=node.members, random_state=seed
        ),
        "Stacking": lambda: ensemble.StackingClassifier(named(), made(node.judge), cv=folds()),
        "CascadeGen": lambda: ensembles.CascadeGeneralisation(members()),
        "Delegating": lambda: ensembles.Delegating(members(), p["confidence"]),
        "Cascading": lambda: ensembles.Cascading(members(), p["confidence"]),
        "Arbitrating": lambda: ensembles.Arbitrating(
            members(), [made(node.judge) for _ in range(node.members)], folds()
        ),
        "Voting": lambda: ensemble.VotingClassifier(named(), voting="soft"),
        "Linear": lambda: Polynomial(1, **p),
        "Polynomial": lambda: Polynomial(**p),
        "LocalPolynomial": lambda: LocalPolynomial(**p),
        **dict.fromkeys(CURVES, lambda: Unit(node.kind, **p)),
        "BaggingRegressor": lambda: ensemble.BaggingRegressor(made(node.children[0]), node.members, random_state=seed),
        "BoostingRT": lambda: ensembles.BoostingRT(members(), p["threshold"]),
        "StackingRegressor": lambda: ensemble.StackingRegressor(named(), made(node.judge), cv=folds()),
        "CascadeGenRegressor": lambda: ensembles.CascadeGeneralisation(members()),
    }
    return builders[node.kind]()
