"""Columns of dates, as numbers."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..common.errors import InputError

ISO = "ISO8601"
_LIKE_A_DATE = re.compile(r"\w{1,9}[-/., ]+\w{1,9}[-/., ]+\d{1,4}\b")


def date_format(column: pd.Series) -> str | None:
    """The one format in which all its values can be read. Day and month must not be interchangeable."""
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        return ISO
    if pd.api.types.is_numeric_dtype(column.dtype) or not column.notna().any():
        return None
    if not _LIKE_A_DATE.match(str(column.loc[column.notna()].iloc[0]).replace("t", " ").replace("T", " ")):
        return None
    texts = pd.Series(column.dropna().unique()).astype(str).str.strip().str.upper()
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(texts[0].title(), dayfirst=first) for first in (False, True)]
    formats = [ISO] if re.match(r"\d{4}-", texts[0]) else list(dict.fromkeys(filter(None, guesses)))
    fitting = [
        each for each in formats if not each.startswith(("%Y/%d", "%Y.%d")) and _parsed(texts, each).notna().all()
    ]
    if len(fitting) == 1:
        return fitting[0]
    if formats:
        cause = "day and month could be either way round" if fitting else "they are not all written alike"
        warnings.warn(
            f"{column.name} looks like dates, but is treated as categories, since {cause}. Write them as 2024-01-31.",
            stacklevel=2,
        )
    return None


def date_parts(column: pd.Series, form: str) -> np.ndarray:
    """For each row: the days since 1970, the day of the year, the day of the week and the hour."""
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        dates = pd.to_datetime(column, utc=True)
    else:
        codes, distinct = pd.factorize(column)
        texts = pd.Series(distinct).astype(str).str.strip().str.upper()
        parsed = _parsed(texts, form).fillna(_parsed(texts, ISO))
        if parsed.isna().any():
            raise InputError(
                f"{column.name} has {distinct[parsed.isna().argmax()]!r}, which is not written as the dates in "
                "training were. Write it as they were, or as 2024-01-31."
            )
        dates = parsed.reindex(codes)
    days = (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)
    return np.column_stack([days, dates.dt.day_of_year, dates.dt.day_of_week, dates.dt.hour]).astype(float)


def _parsed(texts: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True)
