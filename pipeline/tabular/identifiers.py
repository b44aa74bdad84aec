"""Columns that name each row, such as a customer's number."""

import re

import pandas as pd

from .dates import DateFormat, clock_format

_FEWEST_ROWS = 30
_DISTINCT = 0.99  # A table may hold a few rows twice.
_EXPECTED_REPEATS = 10
_NAMED_AS_ONE = re.compile(r"(^|[\W_])(?i:id|uuid|key)$|[a-z]I[dD]$")


def identifier_warning(name: object, column: pd.Series, cure: str) -> str | None:
    is_numeric = pd.api.types.is_numeric_dtype(column.dtype)
    if is_numeric and (column.to_numpy(float) % 1 > 0).any():
        return None
    values = column.dropna()
    if len(values) < _FEWEST_ROWS or values.nunique() < _DISTINCT * len(values):
        return None
    if not is_numeric:
        if clock_format(values) != DateFormat():
            return None
        return (
            f"{name} has a different text in nearly every row, so nothing can be learned from it. If it is an "
            f"identifier, {cure}. If it is a quantity, give it as numbers."
        )
    # Whole numbers that were measured would repeat by chance, this often or more.
    repeats = len(values) ** 2 / (2 * (float(values.max()) - float(values.min())))
    is_counted = repeats >= max(_EXPECTED_REPEATS, 5 * (len(values) - values.nunique()))
    if is_counted or _NAMED_AS_ONE.search(str(name)):
        return (
            f"{name} has a different whole number in nearly every row. If it is an identifier, {cure}: a model can "
            "learn the order of the rows from it, which makes its score too high."
        )
    return None
