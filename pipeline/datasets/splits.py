"""Two stratified folds, each 60% train, 20% validation and 20% test."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..settings import Part
from .cache import Dataset

MIN_CLASS_SIZE = 10
# Ten images of a class in turn: their fold, and their part of it.
_DEAL: tuple[tuple[int, Part], ...] = tuple(
    (fold, part) for part in ("train", "validation", "train", "test", "train") for fold in (0, 1)
)


@dataclass(frozen=True)
class Fold:
    dataset: Dataset
    rows: dict[Part, np.ndarray]

    @property
    def classes(self) -> int:
        return len(self.dataset.class_names)

    def images(self, part: Part, which: slice | np.ndarray = slice(None)) -> np.ndarray:
        return np.asarray(self.dataset.images[self.rows[part][which]])

    def labels(self, part: Part) -> np.ndarray:
        return self.dataset.labels[self.rows[part]]

    def majority_accuracy(self) -> float:
        """On test, of always answering train's commonest class."""
        return float(np.mean(self.labels("test") == np.bincount(self.labels("train")).argmax()))


def draw_sample(dataset: Dataset, limit: int | None, rng: np.random.Generator) -> np.ndarray:
    """The rows of a stratified sample of `limit` images. Refuses one that cannot be split."""
    sizes = np.bincount(dataset.labels)
    if len(sizes) < 2:
        raise InputError(f"every image is of the class {dataset.class_names[0]!r}, and two classes are the least")
    limited = limit is not None and limit < sizes.sum()
    if limit is not None and limited:
        sizes, remainders = np.divmod(sizes * limit, sizes.sum())
        sizes[np.argsort(-remainders, kind="stable")[: limit - sizes.sum()]] += 1
    small = [
        f"{name!r} has {size}" for name, size in zip(dataset.class_names, sizes, strict=True) if size < MIN_CLASS_SIZE
    ]
    if small:
        raise InputError(
            f"a class needs {MIN_CLASS_SIZE} images to fill every split, but "
            f"{f'with limit = {limit} ' if limited else ''}{', '.join(small)}"
        )
    members = (np.flatnonzero(dataset.labels == label) for label in range(len(sizes)))
    return np.sort(np.concatenate([rng.permutation(rows)[:size] for rows, size in zip(members, sizes, strict=True)]))


def draw_folds(dataset: Dataset, sample: np.ndarray, rng: np.random.Generator) -> tuple[Fold, Fold]:
    shuffled = rng.permutation(sample)
    by_class = shuffled[np.argsort(dataset.labels[shuffled], kind="stable")]
    hands: dict[tuple[int, Part], list[np.ndarray]] = {}
    for turn, hand in enumerate(_DEAL):
        hands.setdefault(hand, []).append(by_class[turn :: len(_DEAL)])
    first, second = (
        Fold(dataset, {part: np.sort(np.concatenate(rows)) for (fold, part), rows in hands.items() if fold == index})
        for index in (0, 1)
    )
    return first, second
