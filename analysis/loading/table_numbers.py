"""The numbers in a table of results, and the units that it gives for them."""

import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ...pipeline.common.errors import InputError
from ...pipeline.tabular.cells import StoredNumber
from .study import AT_BEST

SHARES = (
    *("test_accuracy", "validation_accuracy", "test_balanced_accuracy", "validation_balanced_accuracy"),
    "majority_accuracy",
)
SCORES = ("test_score", "validation_score", "chance_score", AT_BEST)  # In their metric's units: any size and sign.
TIMES = ("seconds", "cpu_seconds")
AMOUNTS = (*TIMES, "searches", "evaluations", "budget", "gate_asked", "gate_reused", "classes")
NUMERIC = ("run", *SHARES, *SCORES, *AMOUNTS)
BLANK = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014", "<na>"})
_LARGEST = 1e100  # The squares of larger numbers overflow.
_PERCENT = ("%", "percent", "per cent", "percentage", "pct", "0-100")
_SECONDS_IN = {
    **dict.fromkeys(("ms", "msec", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?P<mark>[.,])\d{3}(?P<rest>((?P=mark)\d{3})*([.,]\d+)?)")
_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?")


def is_number(text: str) -> bool:
    digits = _bare(text).removeprefix("-").removesuffix("%")
    return bool(_NUMBER.fullmatch(digits) or _GROUPED.fullmatch(digits))


def is_unit(text: str) -> bool:
    return _unit(text) in (*_PERCENT, *_SECONDS_IN)


def read_numbers(path: Path, text: pd.DataFrame, units: Mapping[str, str], warnings: list[str]) -> pd.DataFrame:
    """The numeric columns of `text`, which is indexed by line. Shares are fractions, and times are in seconds."""
    marks = _decimal_marks(path, text, warnings)
    numbers = pd.DataFrame(index=text.index)
    for column in (column for column in NUMERIC if column in text):
        unit = _unit(units.get(column, ""))
        in_percent = column in (*SHARES, *SCORES) and unit in _PERCENT
        values = []
        for line, value in text[column].items():
            try:
                values.append(_number(column, value, marks, in_percent))
            except ValueError as cause:
                raise InputError(f"{path}, line {line}: {column} is {value!r}{cause}") from None
        numbers[column] = values
        if in_percent and 0 < numbers[column].max() <= 0.01:
            # A workbook stores 85% as 0.85, under whatever heading.
            if not all(isinstance(value, StoredNumber) for value in text[column] if is_number(value)):
                raise InputError(
                    f"{path}: the unit of {column} is %, but no value is above 1; if they are fractions, remove it"
                )
            numbers[column] = [_number(column, value, marks, in_percent=False) for value in text[column]]
        if column in TIMES and unit not in BLANK:
            if unit not in _SECONDS_IN:
                raise InputError(f"{path}: the unit of {column} is {units[column]!r}; use ms, s, min or h")
            numbers[column] *= _SECONDS_IN[unit]
    return numbers


def _decimal_marks(path: Path, text: pd.DataFrame, warnings: list[str]) -> set[str]:
    """The marks that the scores show to stand before decimals in this file. An accuracy has no thousands."""
    marks = set(",.") & set("".join(text.get("test_accuracy", [])))
    if marks or "test_score" not in text:
        return marks
    doubtful = {}
    for line, value in text.test_score.items():
        digits = _bare(value).removeprefix("-")
        grouped = _GROUPED.fullmatch(digits)
        if isinstance(value, StoredNumber) or not grouped:
            marks |= set(",.") & set(digits) if is_number(value) else set()
        elif grouped["rest"]:
            marks |= set(",.") - {grouped["mark"]}
        else:
            doubtful[line] = digits
    if marks or not doubtful or "," in "".join(doubtful.values()):
        return marks
    line, value = next(iter(doubtful.items()))
    warnings.append(
        f"Every point in test_score could mark decimals or thousands, as in {value} on line {line}. They are read as "
        f"decimal points. If they mark thousands, save {path.name} without thousands marks."
    )
    return {"."}


def _unit(text: str) -> str:
    return text.lower().strip("()[] _.").removeprefix("in ").removeprefix("in_")


def _bare(text: str) -> str:
    return re.sub(r"[\s'\u2019]", "", unicodedata.normalize("NFKC", text)).replace("\u2212", "-")


def _number(column: str, text: str, marks: set[str], in_percent: bool) -> float:
    """The ValueError holds the end of a sentence about the value."""
    if text.lower() in BLANK and column != "run":
        return math.nan
    digits = _bare(text)
    negative = column in SCORES and digits.startswith("-")
    if negative:
        digits = digits.removeprefix("-")
    if column in (*SHARES, *SCORES) and digits.endswith("%"):
        digits, in_percent = digits.removesuffix("%"), True
    if column in (*AMOUNTS, *SCORES) and not (in_percent or isinstance(text, StoredNumber)):
        digits = _without_thousands_marks(digits, marks)
    number = float(digits.replace(",", ".")) if _NUMBER.fullmatch(digits) else math.nan
    if not number < _LARGEST:
        raise ValueError(
            ", which is not a finite number" if column in SCORES else ", which is not a number of zero or more"
        )
    if negative:
        number = -number
    if in_percent:
        number = round(number / 100, 14)
    if column in SHARES and number > 1:
        raise ValueError("; write it between 0 and 1, or with a % sign")
    if column == "run" and not (number.is_integer() and number < 2**53):
        raise ValueError(", which is not a whole number")
    return number


def _without_thousands_marks(digits: str, decimal_marks: set[str]) -> str:
    grouped = _GROUPED.fullmatch(digits)
    if not grouped:
        return digits
    mark = grouped["mark"]
    if not grouped["rest"]:  # As in 1.250, which the number itself does not settle.
        if len(decimal_marks) != 1:
            raise ValueError(f", whose {mark!r} may mark decimals or thousands")
        if mark in decimal_marks:
            return digits
    return digits.replace(mark, "")
