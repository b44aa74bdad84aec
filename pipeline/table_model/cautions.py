"""What would make a model's held-out score look better than the model is."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ..common.formatting import some
from ..tabular.quantity import Quantity
from ..tabular.target import Target
from .sharding import Sharded, inputs_and_labels


def cautions(sharded: Sharded, target: Target | Quantity) -> list[str]:
    if isinstance(target, Quantity):
        return list(_copies(sharded))
    return [*_rare_classes(sharded, target), *_leaks(sharded), *_copies(sharded)]


def _rare_classes(sharded: Sharded, target: Target) -> Iterator[str]:
    def described(labels: np.ndarray) -> str:
        names = [sharded.classes[label] for label in labels]
        return some([f"{name!r} ({target.extent(name)})" for name in names], most=10)

    _, truth = inputs_and_labels(sharded.held_out)
    scored = np.bincount(truth, minlength=len(sharded.classes))
    if (scored == 0).any():
        yield (
            f"some classes are too rare to be scored: {described(np.flatnonzero(scored == 0))}. "
            "None of their rows is held out, so the accuracy and the balanced accuracy say nothing about them."
        )
    if (scored == 1).any():
        yield (
            f"some classes are so rare that each is scored on one row: {described(np.flatnonzero(scored == 1))}. "
            "The balanced accuracy depends much on those rows."
        )


def _leaks(sharded: Sharded) -> Iterator[str]:
    searched, labels = inputs_and_labels(sharded.searched)
    most_values = min(len(sharded.classes) + 1, len(labels) / 10)
    for name, column in searched.items():
        if column.nunique(dropna=False) > most_values:
            continue
        classes_by_value = pd.Series(labels, column.index).groupby(column, dropna=False).nunique()
        if classes_by_value.max() == 1:
            yield f"the column {name} gives the class away; if it will not be known when you predict, --ignore it."


def _copies(sharded: Sharded) -> Iterator[str]:
    searched = pd.util.hash_pandas_object(inputs_and_labels(sharded.searched)[0], index=False)
    held_out = pd.util.hash_pandas_object(inputs_and_labels(sharded.held_out)[0], index=False)
    share = held_out.isin(searched).mean()
    if share > 0.1:
        yield f"{share:.0%} of the held-out rows equal searched ones; if they are copies, the score is too high."
