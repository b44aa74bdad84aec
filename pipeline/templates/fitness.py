"""Repeated cross-validation on one sample of the data, a fold at a time, so that only the promising get all of it."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from ..engine.randomness import seed_from
from .building import Classifier, OutOfTime, fitting
from .cost_model import Size, seconds
from .ensembles import probabilities_of
from .tree import Template

FOLDS = 5
MOST_REPEATS = 10
_ROWS_PER_REPEAT = 1500  # Once as many rows have been predicted, a repeat's other folds would add little.
# On a few hundred rows accuracy moves in coarse steps. The Brier score orders the ties, and the size orders its ties.
_BRIER_WEIGHT = 0.05
_DEPTH_PENALTY = 0.001


def stratified_order(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows, so that every beginning holds the classes in proportion, and each class has its first row early."""
    order = rng.permutation(len(labels))
    position = np.empty(len(labels))
    for label, size in enumerate(np.bincount(labels)):
        position[labels[order] == label] = np.arange(size) / max(size, 1)
    return order[np.argsort(position, kind="stable")]


def merits(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each row: 1 if it is right, less a little for its Brier score."""
    brier = np.sum(probabilities**2, axis=1) - 2 * probabilities[np.arange(len(labels)), labels] + 1
    return (probabilities.argmax(axis=1) == labels) - _BRIER_WEIGHT * brier


@dataclass
class Record:
    template: Template
    predictions: list[np.ndarray] = field(default_factory=list)  # For each fold so far.
    merits: list[np.ndarray] = field(default_factory=list)
    seconds: float = 0.0
    closed: bool = False  # It gets no more folds, being hopeless, too slow or broken.

    @property
    def fitness(self) -> float:
        if not self.merits:
            return -math.inf
        return sum(map(np.sum, self.merits)) / sum(map(len, self.merits)) - _DEPTH_PENALTY * self.template.depth


class Validation:
    def __init__(self, inputs: np.ndarray, labels: np.ndarray, classes: int, rng: np.random.Generator) -> None:
        self._inputs = inputs
        self._labels = labels
        self._seed = seed_from(rng)
        rows = len(labels)
        count = min(FOLDS, len(labels))
        self.size = Size(rows - rows // count, inputs.shape[1], classes)
        self.folds_per_repeat = min(count, math.ceil(_ROWS_PER_REPEAT * count / rows))
        self._tests: list[np.ndarray] = []
        for _ in range(MOST_REPEATS):
            shuffled = rng.permutation(rows)
            by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
            self._tests += [by_class[fold::count] for fold in range(count)]
        self.records: dict[Template, Record] = {}

    def estimate(self, template: Template) -> float:
        """Seconds for one fold."""
        return seconds(template, self.size, len(self._tests[0]))

    def evaluate(self, template: Template, repeats: int, deadline: float, rival: Record | None = None) -> Record:
        """Up to `repeats`. It is given up early if it falls far behind the `rival` on the same rows."""
        record = self.records.setdefault(template, Record(template))
        while not record.closed and len(record.merits) < repeats * self.folds_per_repeat:
            fold = len(record.merits)
            test = self._tests[fold]
            start = time.monotonic()
            inputs, labels = (np.delete(each, test, axis=0) for each in (self._inputs, self._labels))
            try:
                with fitting(deadline):
                    model = Classifier(str(template), self._seed + fold).fit(inputs, labels)
                    found = probabilities_of(model, self._inputs[test], self.size.classes)
            except (OutOfTime, np.linalg.LinAlgError):
                found = np.array(math.nan)
            if not np.isfinite(found).all():
                record.closed = True
                if fold < self.folds_per_repeat:
                    record.merits = []
                    record.predictions = []
                break
            record.predictions.append(found.astype(np.float32))
            record.merits.append(merits(found, self._labels[test]))
            record.seconds += time.monotonic() - start
            if rival and len(rival.merits) > fold and rival is not record:
                gap, error = self.gap(rival.merits, record.merits)
                record.closed = gap > 0.03 + 2 * error
        return record

    def gap(self, first: list[np.ndarray], second: list[np.ndarray]) -> tuple[float, float]:
        """By how much the first merits are higher on the folds that both have, and the standard error of that."""
        gaps = [ours - theirs for ours, theirs in zip(first, second, strict=False)]
        rows = np.concatenate(self._tests[: len(gaps)])
        values = np.concatenate(gaps)
        counts = np.bincount(rows)  # Repeats of one row are not independent.
        by_row = np.bincount(rows, values)[counts > 0] / counts[counts > 0]
        return float(values.mean()), float(by_row.std() / math.sqrt(len(by_row)))

    def vote(self, records: list[Record]) -> list[np.ndarray]:
        """The merits of their mean probabilities, at no cost."""
        folds = zip(self._tests, *(record.predictions for record in records), strict=False)
        return [merits(np.mean(found, axis=0), self._labels[test]) for test, *found in folds]

    def accuracy(self, merits: list[np.ndarray]) -> float:
        return float(np.mean(np.concatenate(merits) > 0.5))
