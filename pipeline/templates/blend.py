"""A blend: a weighted mean of templates, each of which is trained once for every fold of the rows."""

import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from ..engine.metrics import Metric
from ..tabular.encoding import Encoding
from .building import Classifier, Regressor
from .ensembles import probabilities_of
from .features import Features, TargetEncoding
from .finish import Finish
from .fitness import Judge
from .grammar import Role
from .groups import grouped
from .lesson import Lesson
from .modern import Rows
from .text import parse
from .tree import Node, Template, is_blend


@dataclass(frozen=True)
class Examples:
    inputs: np.ndarray  # As `features` gives them.
    targets: np.ndarray  # The numbers of classes, or quantities as floats.
    features: Features
    groups: np.ndarray | None = None  # Numbers. The rows of a group stay in one fold.
    weights: np.ndarray | None = None  # Positive, with a mean of 1.

    @classmethod
    def of(
        cls,
        table: pd.DataFrame,
        targets: np.ndarray,
        groups: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "Examples":
        features = Features.of(table)
        return cls(features(table), targets, features, groups, weights)

    @property
    def role(self) -> Role:
        return "regressor" if self.targets.dtype.kind == "f" else "classifier"

    @property
    def classes(self) -> int:
        """It is 0 for regression."""
        return 0 if self.role == "regressor" else int(self.targets.max()) + 1


@dataclass(frozen=True)
class _Fold:
    encoding: TargetEncoding
    train: Rows
    held_out: Rows
    groups: np.ndarray | None  # Of the training rows.
    held_out_rows: np.ndarray  # Their places among the examples.


class Folds:
    """The rows as a blend with these parameters splits them. With `ordered`, the one fold holds out the last rows."""

    def __init__(self, examples: Examples, parameters: dict[str, Any], seed: int, ordered: bool = False) -> None:
        self.classes, self.role, self._seed = examples.classes, examples.role, seed
        inputs, targets = examples.inputs, examples.targets
        self.shares = np.bincount(targets, examples.weights) / len(targets) if self.classes else np.zeros(0)
        self.centre, self.spread = (0.0, 1.0) if self.classes else (float(targets.mean()), float(targets.std()) or 1.0)
        if not self.classes:
            targets = (targets - self.centre) / self.spread
        self.span = float(targets.min()), float(targets.max())
        rng = np.random.default_rng(seed)
        sizes = examples.features.code_counts
        self.folds = []
        for train, held in splits(examples, parameters, ordered, rng)[: 1 if ordered else parameters["trained"]]:
            groups = None if examples.groups is None else examples.groups[train]
            rows = Rows(inputs, targets, examples.weights)
            learned = rows.part(train)
            encoding, encoded = TargetEncoding.cross_fitted(
                learned.inputs, learned.targets, groups, sizes, rng, learned.weights
            )
            held_out = rows.part(held)._replace(inputs=encoding(inputs[held]))
            self.folds.append(_Fold(encoding, learned._replace(inputs=encoded), held_out, groups, np.flatnonzero(held)))

    def judge(self, metric: Metric) -> Judge:
        """Of the held-out rows, fold after fold."""
        _, truths, weights = zip(*(fold.held_out for fold in self.folds), strict=True)
        return Judge(metric, np.concatenate(truths), None if weights[0] is None else np.concatenate(weights))

    def keep(self, count: int) -> None:
        """Gives up the later folds."""
        del self.folds[count:]

    def member(self, template: Template, index: int) -> Any:
        fold, kind = self.folds[index], Classifier if self.classes else Regressor
        inputs, targets, weights = fold.train
        with grouped(inputs, fold.groups):
            return kind(str(template), self._seed + index).fit(inputs, targets, None, fold.held_out, weights)

    def blended(self, template: Node, members: list[list[Any]]) -> "Blend":
        """`members` has, for each child of the template, its model of each fold."""
        encodings = [fold.encoding for fold in self.folds]
        return Blend(str(template), encodings, members, self.shares, self.centre, self.spread, self.span)


def splits(
    examples: Examples, parameters: dict[str, Any], ordered: bool, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each fold, the masks of its training rows and of its held-out rows."""
    fold_of = _fold_of(examples, parameters["folds"], ordered, rng)
    is_used = rng.permutation(len(fold_of)) < parameters["rows"]
    folds = np.unique(fold_of[is_used])
    if len(folds) == 1:  # There is a single row, or nearly so.
        return [(is_used, is_used)]
    return [(is_used & (fold_of != fold), is_used & (fold_of == fold)) for fold in folds]


def _fold_of(examples: Examples, folds: int, ordered: bool, rng: np.random.Generator) -> np.ndarray:
    rows = len(examples.targets)
    if ordered:
        return (np.arange(rows) * folds // rows)[::-1]
    if examples.groups is not None:
        return rng.permutation(examples.groups.max() + 1)[examples.groups] % folds
    order = rng.permutation(rows)
    if examples.classes:
        order = order[np.argsort(examples.targets[order], kind="stable")]
    return np.argsort(order) % folds


def outputs_of(member: Any, inputs: np.ndarray, classes: int) -> np.ndarray:
    return probabilities_of(member, inputs, classes) if classes else member.predict(inputs)


@dataclass(frozen=True)
class Blend:
    template: str
    encodings: list[TargetEncoding]
    members: list[list[Any]]
    shares: np.ndarray  # Of the classes. It is empty for regression.
    centre: float
    spread: float
    span: tuple[float, float] = (-math.inf, math.inf)  # Older blends have none, and no use for it.

    @property
    def classes_(self) -> np.ndarray:
        return np.arange(len(self.shares))

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """Probabilities, or numbers."""
        classes, node = len(self.shares), self._node
        total: Any = 0.0
        for index, encoding in enumerate(self.encodings):
            encoded = encoding(inputs).astype(float)
            for weight, models in zip(node.weights, self.members, strict=True):
                total = total + weight * outputs_of(models[index], encoded, classes).astype(float)
        return self.finish.outputs(total / (sum(node.weights) * len(self.encodings)))

    predict_proba = predict

    @property
    def finish(self) -> Finish:
        return Finish(self._node.parameters, self.shares, self.centre, self.spread, self.span)

    def of_fold(self, index: int) -> "Blend":
        """With only the models that have not learned from that fold."""
        return replace(self, encodings=[self.encodings[index]], members=[[each[index]] for each in self.members])

    @property
    def _node(self) -> Node:
        return cast(Node, parse(self.template, "classifier" if len(self.shares) else "regressor"))


def fitted(text: str, table: pd.DataFrame, lesson: Lesson) -> tuple[Encoding | Features, Any]:
    """Any template's model, and the encoding that it takes its inputs from. Targets that are floats are quantities."""
    role: Role = "regressor" if lesson.targets.dtype.kind == "f" else "classifier"
    template = parse(text, role)
    if is_blend(template):
        examples = Examples.of(table, lesson.targets, lesson.groups, lesson.weights)
        return examples.features, blend_of(template, examples, lesson.seed)
    encoding = Encoding.of(table)
    inputs, kind = encoding(table), Classifier if role == "classifier" else Regressor
    with grouped(inputs, lesson.groups):
        return encoding, kind(text, lesson.seed).fit(inputs, lesson.targets, weights=lesson.weights)


def blend_of(template: Node, examples: Examples, seed: int) -> Blend:
    folds = Folds(examples, template.parameters, seed)
    members = [[folds.member(child, index) for index in range(len(folds.folds))] for child in template.children]
    return folds.blended(template, members)
