"""Columns of dates, as numbers."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..common.errors import InputError

ISO = "ISO8601"
_LIKE_A_DATE = re.compile(r"\w{1,9}[-/., ]+\w{1,9}[-/., ]+\d{1,4}\b")
_ZONED = (
    r"^(?P<clock>.*?\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AP]M)?)\s*"
    r"(?:(?:UTC|GMT)?(?P<hours>[+-]\d\d):?(?P<minutes>\d\d)?|(?P<word>Z|[A-Z]{3,5}))(?:\[.+\])?$"
)


class DateFormat(NamedTuple):
    """Both are None if the column does not look like dates."""

    form: str | None = None
    doubt: str | None = None  # Why it has no format.


def date_format(column: pd.Series) -> DateFormat:
    """The one format in which all its values can be read. Day and month must not be interchangeable."""
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        return DateFormat(ISO)
    if pd.api.types.is_numeric_dtype(column.dtype) or not column.notna().any():
        return DateFormat()
    if not _LIKE_A_DATE.match(str(column.loc[column.notna()].iloc[0]).replace("t", " ").replace("T", " ")):
        return DateFormat()
    texts = _tidied(column.dropna().unique())
    with warnings.catch_warnings(action="ignore"):
        guesses = [guess_datetime_format(texts[0].title(), dayfirst=first) for first in (False, True)]
    formats = [ISO] if re.match(r"\d{4}-", texts[0]) else list(dict.fromkeys(filter(None, guesses)))
    fitting = [
        each for each in formats if not each.startswith(("%Y/%d", "%Y.%d")) and _parsed(texts, each).notna().all()
    ]
    if len(fitting) == 1:
        return DateFormat(fitting[0])
    if not formats:
        return DateFormat()
    return DateFormat(None, "day and month could be either way round" if fitting else "they are not all written alike")


def clock_format(column: pd.Series) -> DateFormat:
    """As `date_format`, for what is left without the zones."""
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        return DateFormat(ISO)
    present = column.dropna()
    if date_format(_without_zones(present.head(1))[0]) == DateFormat():
        return DateFormat()
    return date_format(_without_zones(present.unique())[0])


def as_written(column: pd.Series, form: str) -> tuple[pd.Series, pd.Series]:
    """What the clock showed in each row, and the mark of its zone: an offset such as +0100, an abbreviation, or ""."""
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        column = column.reset_index(drop=True)
        clock = column.dt.tz_localize(None)
        minutes = (clock - pd.to_datetime(column, utc=True).dt.tz_localize(None)).dt.total_seconds() / 60
        offsets = {each: _offset(round(each)) if column.dt.tz else "" for each in minutes.dropna().unique()}
        return clock, minutes.map(offsets)
    codes, distinct = pd.factorize(column)
    texts, marks = _without_zones(distinct)
    clock = _dates(texts.rename(column.name), form).dt.tz_localize(None)
    return clock.reindex(codes).reset_index(drop=True), marks.reindex(codes).reset_index(drop=True)


def date_parts(column: pd.Series, form: str) -> np.ndarray:
    """For each row: the days since 1970, the day of the year, the day of the week and the hour.

    A time that has a zone is converted to UTC, which older models were trained on. Newer ones give it `as_written`.
    """
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        dates = pd.to_datetime(column, utc=True)
    else:
        codes, distinct = pd.factorize(column)
        dates = _dates(pd.Series(distinct, name=column.name), form).reindex(codes)
    days = (dates - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return np.column_stack([days, dates.dt.day_of_year, dates.dt.day_of_week, dates.dt.hour]).astype(float)


def _offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02d}{abs(minutes) % 60:02d}"


def _tidied(values: object) -> pd.Series:
    return pd.Series(values).astype(str).str.strip().str.upper().reset_index(drop=True)


def _without_zones(values: object) -> tuple[pd.Series, pd.Series]:
    """The texts, and the marks that they lost."""
    texts = _tidied(values)
    found = texts.str.extract(_ZONED).astype(object)
    words = found.word.where(~found.word.isin(["Z", "UTC", "GMT"]), "+0000")
    offsets = found.hours.fillna("") + found.minutes.fillna("00")
    marks = offsets.where(found.hours.notna(), words.fillna("")).replace("-0000", "+0000")
    return found.clock.where(found.clock.notna(), texts), marks


def _dates(values: pd.Series, form: str) -> pd.Series:
    texts = _tidied(values)
    parsed = _parsed(texts, form).fillna(_parsed(texts, ISO))
    if parsed.isna().any():
        raise InputError(
            f"{values.name} has {values[parsed.isna().argmax()]!r}, which is not written as the dates in "
            "training were. Write it as they were, or as 2024-01-31."
        )
    return parsed


def _parsed(texts: pd.Series, form: str) -> pd.Series:
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True)
