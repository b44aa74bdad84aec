"""The rows that an experiment uses: all of them, or as many as its `limit` allows."""

import numpy as np

from ..common.errors import InputError
from ..common.formatting import some
from ..config.settings import Split
from .cache import LEFT_OUT, Dataset, in_use
from .parts import PARTS, TRAIN, class_minimum


def draw_sample(dataset: Dataset, limit: int | None, rng: np.random.Generator, split: Split = "folds") -> np.ndarray:
    """Stratified, where there are classes. Refuses a sample in which a class is too small for the split."""
    if not dataset.is_regression and len(dataset.class_names) < 2:
        raise InputError(f"it has {len(dataset.class_names)} of the two classes that are needed")
    if dataset.parts is not None:
        return _of_each_part(dataset, dataset.parts, limit, rng)
    return _stratified(dataset, np.flatnonzero(in_use(dataset.labels)), limit, class_minimum(split).examples, rng)


def _of_each_part(dataset: Dataset, parts: np.ndarray, limit: int | None, rng: np.random.Generator) -> np.ndarray:
    """Each part shrinks by the same factor. Only train is stratified, so that no other label decides anything."""
    sizes = _shrunk(np.bincount(parts[parts != LEFT_OUT], minlength=len(PARTS)), limit)
    usable = in_use(dataset.labels)
    drawn = []
    for part, own_rng in enumerate(rng.spawn(len(PARTS))):
        rows = np.flatnonzero(parts == part)
        if part == TRAIN:
            drawn.append(_stratified(dataset, rows, sizes[part], 1, own_rng))
        else:
            drawn.append(own_rng.permutation(rows)[: sizes[part]])
    sample = np.sort(np.concatenate(drawn))
    return sample[usable[sample]]


def _stratified(
    dataset: Dataset, rows: np.ndarray, limit: int | None, fewest: int, rng: np.random.Generator
) -> np.ndarray:
    if dataset.is_regression:
        return np.sort(rng.permutation(rows)[:limit])
    labels = dataset.labels[rows]
    sizes = _shrunk(np.bincount(labels, minlength=len(dataset.class_names)), limit)
    small = [f"{name!r} has {size}" for name, size in zip(dataset.class_names, sizes, strict=True) if size < fewest]
    if small and dataset.targets is None:  # A common genre may never be a clip's rarest, and is in every part anyway.
        if dataset.parts is not None:
            raise InputError(f"limit is too low: in the {limit:,} training examples that it leaves, {some(small, 10)}")
        with_limit = f"with limit = {limit} " if sizes.sum() < len(rows) else ""
        raise InputError(f"a class needs {fewest} examples to fill every split, but {with_limit}{some(small, 10)}")
    drawn = [rng.permutation(rows[labels == label])[:size] for label, size in enumerate(sizes)]
    return np.sort(np.concatenate(drawn))


def _shrunk(sizes: np.ndarray, limit: int | None) -> np.ndarray:
    """In proportion, so that they add up to at most `limit`."""
    if limit is None or limit >= sizes.sum():
        return sizes
    sizes, remainders = np.divmod(sizes * limit, sizes.sum())
    sizes[np.argsort(-remainders, kind="stable")[: limit - sizes.sum()]] += 1
    return sizes
