"""The groups of the rows that are being fitted, which every model below a template can ask for.

scikit-learn's ensembles hand their members some of the rows and no groups, so a row is recognised by its inputs.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import pandas as pd

_known: ContextVar[tuple[np.ndarray, np.ndarray] | None] = ContextVar("groups", default=None)


@contextmanager
def grouped(inputs: np.ndarray, groups: np.ndarray | None) -> Iterator[None]:
    token = _known.set(None if groups is None else (inputs, groups))
    try:
        yield
    finally:
        _known.reset(token)


def inner_folds(inputs: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold."""
    return random_folds(len(inputs), _groups_of(inputs), folds, rng)


def random_folds(rows: int, groups: np.ndarray | None, folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. The rows of a group stay together, unless there is only one group."""
    if groups is None or not np.ptp(groups):
        return rng.permutation(rows) % folds
    distinct, numbers = np.unique(groups, return_inverse=True)
    return rng.permutation(len(distinct))[numbers] % folds


def _groups_of(inputs: np.ndarray) -> np.ndarray | None:
    if (known := _known.get()) is None:
        return None
    all_inputs, groups = known
    keys, first_rows = np.unique(_keys(all_inputs), return_index=True)
    # A cascade adds columns after the others.
    places = pd.Index(keys).get_indexer(_keys(inputs[:, : all_inputs.shape[1]]))
    if (places >= 0).all():
        return groups[first_rows[places]]
    # The judge of a stack sees its members' outputs in place of the inputs.
    return groups if len(inputs) == len(groups) else None


def _keys(inputs: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(inputs.astype(np.float32)), index=False).to_numpy()
