"""Two stratified folds, each 60% train, 20% validation and 20% test, that never part a group."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..common.errors import InputError
from ..common.formatting import some
from ..config.settings import Part
from .cache import LEFT_OUT, MIN_CLASS_GROUPS, MIN_CLASS_SIZE, Dataset

if TYPE_CHECKING:
    import pandas as pd

_PARTS: tuple[Part, ...] = ("train", "validation", "test")
# A hand is one part of one fold: 0 and 1 are the trains, 2 and 3 the validations, 4 and 5 the tests.
_DEAL = np.array([0, 1, 2, 3, 0, 1, 4, 5, 0, 1])
_SHARES = np.bincount(_DEAL) / len(_DEAL)
_TRIES = 20


@dataclass(frozen=True)
class Fold:
    dataset: Dataset
    rows: dict[Part, np.ndarray]

    @property
    def classes(self) -> int:
        return len(self.dataset.class_names)

    def inputs(self, part: Part, which: slice | np.ndarray = slice(None)) -> np.ndarray:
        return np.asarray(self.dataset.inputs[self.rows[part][which]])

    def table(self, part: Part) -> "pd.DataFrame":
        """The inputs with their columns' names and words. An image is a row of its pixels."""
        from .tables import as_table  # Planning must not wait for pandas.

        return as_table(self.dataset, self.inputs(part))

    def labels(self, part: Part) -> np.ndarray:
        return self.dataset.labels[self.rows[part]]

    def targets(self, part: Part) -> np.ndarray:
        """Example by class: whether that class is a right answer."""
        if self.dataset.targets is None:
            return self.labels(part)[:, None] == np.arange(self.classes)
        return self.dataset.targets[self.rows[part]]

    def majority_accuracy(self) -> float:
        """On test, of always answering train's commonest class."""
        return float(self.targets("test")[:, self.targets("train").sum(axis=0).argmax()].mean())


def draw_sample(dataset: Dataset, limit: int | None, rng: np.random.Generator) -> np.ndarray:
    """The rows of a stratified sample of `limit` examples. Refuses one that cannot be split."""
    if len(dataset.class_names) < 2:
        raise InputError(f"it has {len(dataset.class_names)} of the two classes that are the least")
    sizes = np.bincount(dataset.labels[dataset.labels != LEFT_OUT], minlength=len(dataset.class_names))
    limited = limit is not None and limit < sizes.sum()
    if limit is not None and limited:
        sizes, remainders = np.divmod(sizes * limit, sizes.sum())
        sizes[np.argsort(-remainders, kind="stable")[: limit - sizes.sum()]] += 1
    small = [
        f"{name!r} has {size}" for name, size in zip(dataset.class_names, sizes, strict=True) if size < MIN_CLASS_SIZE
    ]
    if small and dataset.targets is None:  # A common genre may never be a clip's rarest, and is in every part anyway.
        raise InputError(
            f"a class needs {MIN_CLASS_SIZE} examples to fill every split, but "
            f"{f'with limit = {limit} ' if limited else ''}{some(small, 10)}"
        )
    members = (np.flatnonzero(dataset.labels == label) for label in range(len(sizes)))
    return np.sort(np.concatenate([rng.permutation(rows)[:size] for rows, size in zip(members, sizes, strict=True)]))


def draw_folds(dataset: Dataset, sample: np.ndarray, rng: np.random.Generator) -> tuple[Fold, Fold]:
    labels = dataset.labels[sample]
    hands = _deal(labels, rng) if dataset.groups is None else _deal_groups(dataset, labels, dataset.groups[sample], rng)
    first, second = (
        Fold(dataset, {part: sample[hands == 2 * index + fold] for index, part in enumerate(_PARTS)}) for fold in (0, 1)
    )
    return first, second


def _deal(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    shuffled, hands = rng.permutation(len(labels)), np.empty(len(labels), int)
    hands[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.resize(_DEAL, len(labels))
    return hands


def _deal_groups(dataset: Dataset, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Groups with rare classes go first, in random order, each to the hand that is shortest of its classes."""
    groups, totals = np.unique(groups, return_inverse=True)[1], np.bincount(labels)
    members = np.split(labels[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])
    contents = [np.unique(own, return_counts=True) for own in members]
    rarest = np.array([totals[classes].min() for classes, _ in contents])
    for _ in range(_TRIES):
        held, hands = np.zeros((len(_SHARES), len(totals))), np.empty(len(contents), int)
        for group in np.lexsort((rng.random(len(contents)), rarest)):
            classes, sizes = contents[group]
            fullness = (held[:, classes] + sizes / 2) @ (sizes / totals[classes] ** 2) / _SHARES
            hand = np.lexsort((rng.random(len(_SHARES)), fullness, -(held[:, classes] == 0).sum(axis=1)))[0]
            held[hand, classes] += sizes
            hands[group] = hand
        short = np.flatnonzero(~held.all(axis=0) & (totals > 0))
        if not len(short) or dataset.targets is not None:
            return hands[groups]
    raise InputError(
        f"the groups cannot be dealt so that every split has {some([dataset.class_names[at] for at in short])}, "
        f"which needs at least {MIN_CLASS_GROUPS} groups of its own"
    )
