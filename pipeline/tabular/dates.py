"""Columns of dates, as numbers."""

import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..common.errors import InputError

ISO = "ISO8601"
DATE_PARTS = 4
_LIKE_A_DATE = re.compile(r"\w{1,9}[-/., ]+\w{1,9}[-/., ]+\d{1,4}\b")
_ZONED = re.compile(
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
    if date_format(pd.Series(_without_zones(present.head(1))[0], dtype=object)) == DateFormat():
        return DateFormat()
    return date_format(pd.Series(_without_zones(present.unique())[0], dtype=object))


def as_written(column: pd.Series, form: str) -> tuple[np.ndarray, np.ndarray]:
    """What the clock showed in each row, and the mark of its zone: an offset such as +0100, an abbreviation, or "".

    A missing value gives NaT and "".
    """
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        times = pd.DatetimeIndex(column)
        clock, marks = times.tz_localize(None).to_numpy(), np.full(len(times), "", object)
        if times.tz:
            minutes = (clock - times.tz_convert(None).to_numpy()) / np.timedelta64(1, "m")
            for each in np.unique(minutes[~np.isnan(minutes)]):
                marks[minutes == each] = _offset(round(each))
        return clock, marks
    codes, distinct = pd.factorize(column.array)
    texts, zones = _without_zones(distinct)
    return _dates(column.name, texts, form)[codes], np.array([*zones, ""], object)[codes]


def is_unreadable(column: pd.Series, form: str) -> np.ndarray:
    """For each row of text, whether `as_written` would refuse it."""
    codes, distinct = pd.factorize(column.array)
    texts = _without_zones(distinct)[0]
    return np.append(_parsed(texts, form).isna() & _parsed(texts, ISO).isna(), False)[codes]


def in_utc(column: pd.Series, form: str) -> np.ndarray:
    """Older models were trained on such times. Newer ones take them `as_written`."""
    if pd.api.types.is_datetime64_any_dtype(column.dtype):
        return pd.DatetimeIndex(pd.to_datetime(column, utc=True)).tz_convert(None).to_numpy()
    codes, distinct = pd.factorize(column.array)
    return _dates(column.name, _tidied(distinct), form)[codes]


def date_parts(times: np.ndarray) -> np.ndarray:
    """For each of these datetime64: the days since 1970, the day of the year, the day of the week and the hour."""
    day, dates = np.timedelta64(1, "D"), times.astype("datetime64[D]")
    days = (times - np.datetime64("1970-01-01")) / day
    day_of_year = (dates - times.astype("datetime64[Y]")) / day + 1
    day_of_week = (dates - np.datetime64("1970-01-05")) / day % 7  # That was a Monday.
    hour = np.floor((times - dates) / np.timedelta64(1, "h"))
    return np.column_stack([days, day_of_year, day_of_week, hour])


def _offset(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02d}{abs(minutes) % 60:02d}"


def _tidied(values: Iterable[object]) -> list[str]:
    return [str(value).strip().upper() for value in np.asarray(values, object)]


def _without_zones(values: Iterable[object]) -> tuple[list[str], list[str]]:
    """The texts, and the marks that they lost."""
    texts, marks = [], []
    for text in _tidied(values):
        found = _ZONED.match(text)
        mark = (found["word"] or found["hours"] + (found["minutes"] or "00")) if found else ""
        texts.append(found["clock"] if found else text)
        marks.append("+0000" if mark in ("Z", "UTC", "GMT", "-0000") else mark)
    return texts, marks


def _dates(name: object, texts: list[str], form: str) -> np.ndarray:
    """As datetime64 in UTC. NaT follows them, for the code -1 of a missing value."""
    parsed = _parsed(texts, form)
    if parsed.hasnans:
        parsed = pd.DatetimeIndex(pd.Series(parsed).fillna(pd.Series(_parsed(texts, ISO))))
    if parsed.hasnans:
        raise InputError(
            f"{name} has {texts[parsed.isna().argmax()]!r}, which is not written as the dates in "
            "training were. Write it as they were, or as 2024-01-31."
        )
    return np.append(parsed.tz_convert(None).to_numpy(), np.datetime64("NaT", "s"))


def _parsed(texts: list[str], form: str) -> pd.DatetimeIndex:
    return pd.to_datetime(np.array(texts, object), format=form, errors="coerce", utc=True)
