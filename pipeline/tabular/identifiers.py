"""Columns that name each row, such as a customer's number."""

import re

import numpy as np
import pandas as pd

from .dates import DateFormat, clock_format
from .free_text import is_free_text

_FEWEST_ROWS = 30
_DISTINCT = 0.99  # A table may hold a few rows twice.
_EXPECTED_REPEATS = 10
_NAMED_AS_ONE = re.compile(r"(^|[\W_])(?i:id|uuid|key|no|nr|number|code)\.?$|^(?i:id)[\W_]|[a-z](I[dD]|No|Number)$")


def identifier_warning(name: object, column: pd.Series, cure: str) -> str | None:
    is_numeric = pd.api.types.is_numeric_dtype(column.dtype)
    if is_numeric and (column.to_numpy(float) % 1 > 0).any():
        return None
    values = column.dropna()
    if len(values) < _FEWEST_ROWS or values.nunique() < _DISTINCT * len(values):
        return None
    if not is_numeric:
        if clock_format(values) != DateFormat() or is_free_text(values):
            return None
        return (
            f"{name} has a different text in nearly every row, so nothing can be learned from it. If it is an "
            f"identifier, {cure}. If it is a quantity, give it as numbers."
        )
    # Whole numbers that were measured would repeat by chance, this often or more.
    steps = np.diff(np.unique(values.to_numpy(float)))
    repeats = len(values) ** 2 / (2 * (steps.sum() or 1))
    is_counted = repeats >= max(_EXPECTED_REPEATS, 5 * (len(values) - values.nunique()))
    is_evenly_spaced = len(np.unique(steps)) == 1
    if is_counted or is_evenly_spaced or _NAMED_AS_ONE.search(str(name)):
        return (
            f"{name} has a different whole number in nearly every row. If it is an identifier, {cure}: a model can "
            "learn the order of the rows from it, which makes its score too high."
        )
    return None
