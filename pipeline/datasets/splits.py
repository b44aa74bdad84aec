"""Two stratified folds, each 60% train, 20% validation and 20% test, that keep each group together."""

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
# A subset is one part of one fold: 0 and 1 are the trains, 2 and 3 the validations, 4 and 5 the tests.
_SUBSET_CYCLE = np.array([0, 1, 2, 3, 0, 1, 4, 5, 0, 1])
_SHARES = np.bincount(_SUBSET_CYCLE) / len(_SUBSET_CYCLE)
_TRIES = 20


@dataclass(frozen=True)
class Fold:
    dataset: Dataset
    rows: dict[Part, np.ndarray]

    @property
    def classes(self) -> int:
        return len(self.dataset.class_names)

    @property
    def is_regression(self) -> bool:
        return self.dataset.labels.dtype.kind == "f"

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
        raise InputError(f"it has {len(dataset.class_names)} of the two classes that are needed")
    sizes = np.bincount(dataset.labels[dataset.labels != LEFT_OUT], minlength=len(dataset.class_names))
    with_limit = ""
    if limit is not None and limit < sizes.sum():
        with_limit = f"with limit = {limit} "
        sizes, remainders = np.divmod(sizes * limit, sizes.sum())
        sizes[np.argsort(-remainders, kind="stable")[: limit - sizes.sum()]] += 1
    small = [
        f"{name!r} has {size}" for name, size in zip(dataset.class_names, sizes, strict=True) if size < MIN_CLASS_SIZE
    ]
    if small and dataset.targets is None:  # A common genre may never be a clip's rarest, and is in every part anyway.
        raise InputError(
            f"a class needs {MIN_CLASS_SIZE} examples to fill every split, but {with_limit}{some(small, 10)}"
        )
    drawn = [rng.permutation(np.flatnonzero(dataset.labels == label))[:size] for label, size in enumerate(sizes)]
    return np.sort(np.concatenate(drawn))


def draw_folds(dataset: Dataset, sample: np.ndarray, rng: np.random.Generator) -> tuple[Fold, Fold]:
    labels = dataset.labels[sample]
    if dataset.groups is None:
        subsets = _assign_examples(labels, rng)
    else:
        subsets = _assign_groups(dataset, labels, dataset.groups[sample], rng)

    def fold(number: int) -> Fold:
        return Fold(dataset, {part: sample[subsets == 2 * index + number] for index, part in enumerate(_PARTS)})

    return fold(0), fold(1)


def _assign_examples(labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each example's subset. Class by class and in random order, they go round the cycle of subsets."""
    shuffled = rng.permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    subsets = np.empty(len(labels), int)
    subsets[by_class] = np.resize(_SUBSET_CYCLE, len(labels))
    return subsets


def _assign_groups(dataset: Dataset, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Groups with rare classes go first, in random order, each to the subset that is shortest of its classes."""
    groups = np.unique(groups, return_inverse=True)[1]
    class_sizes = np.bincount(labels)
    labels_by_group = np.split(labels[np.argsort(groups, kind="stable")], np.cumsum(np.bincount(groups))[:-1])
    contents = [np.unique(own, return_counts=True) for own in labels_by_group]
    rarest = np.array([class_sizes[classes].min() for classes, _ in contents])
    for _ in range(_TRIES):
        counts = np.zeros((len(_SHARES), len(class_sizes)))  # Subset by class.
        subsets = np.empty(len(contents), int)
        for group in np.lexsort((rng.random(len(contents)), rarest)):
            classes, sizes = contents[group]
            absent_classes = (counts[:, classes] == 0).sum(axis=1)
            fullness = (counts[:, classes] + sizes / 2) @ (sizes / class_sizes[classes] ** 2) / _SHARES
            subset = np.lexsort((rng.random(len(_SHARES)), fullness, -absent_classes))[0]
            counts[subset, classes] += sizes
            subsets[group] = subset
        lacking = np.flatnonzero(~counts.all(axis=0) & (class_sizes > 0))
        if len(lacking) == 0 or dataset.targets is not None:
            return subsets[groups]
    raise InputError(
        f"the groups cannot be split so that every part has {some([dataset.class_names[at] for at in lacking])}, "
        f"which needs at least {MIN_CLASS_GROUPS} groups of its own"
    )
