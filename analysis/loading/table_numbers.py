"""The numbers in a table of results, and the units that it gives for them."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ...pipeline.common.errors import InputError
from ...pipeline.tabular.cells import StoredNumber, cells_of
from ...pipeline.tabular.numbers import LARGEST, has_value, readings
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
_PERCENT = ("%", "percent", "per cent", "percentage", "pct", "0-100")
_SECONDS_IN = {
    **dict.fromkeys(("ms", "msec", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
}


def plain_numbers(column: pd.Series) -> pd.Series:
    """NaN where a value is no number. A mark that could stand for decimals or thousands is taken for decimals."""
    by_point, by_comma = readings(cells_of(column.tolist())).values()
    return pd.Series(np.where(np.isnan(by_point) | (abs(by_comma) < abs(by_point)), by_comma, by_point), column.index)


def is_unit(text: str) -> bool:
    return _unit(text) in (*_PERCENT, *_SECONDS_IN)


def read_numbers(path: Path, text: pd.DataFrame, units: Mapping[str, str], warnings: list[str]) -> pd.DataFrame:
    """The numeric columns of `text`, which is indexed by line. Shares are fractions, and times are in seconds."""
    mark = _decimal_mark(path, text, warnings)
    numbers = pd.DataFrame(index=text.index)
    for name in (name for name in NUMERIC if name in text):
        column = text[name]
        unit = _unit(units.get(name, ""))
        in_percent = name in (*SHARES, *SCORES) and unit in _PERCENT
        numbers[name] = _read_column(path, column, mark, in_percent)
        if in_percent and 0 < numbers[name].max() <= 0.01:
            # A workbook stores 85% as 0.85, under whatever heading.
            if not all(isinstance(value, StoredNumber) for value in column[numbers[name].notna()]):
                raise InputError(
                    f"{path}: the unit of {name} is %, but no value is above 1; if they are fractions, remove it"
                )
            numbers[name] = _read_column(path, column, mark, in_percent=False)
        if name in TIMES and unit not in BLANK:
            if unit not in _SECONDS_IN:
                raise InputError(f"{path}: the unit of {name} is {units[name]!r}; use ms, s, min or h")
            numbers[name] *= _SECONDS_IN[unit]
    return numbers


def _unit(text: str) -> str:
    return text.lower().strip("()[] _.").removeprefix("in ").removeprefix("in_")


def _has_percent_sign(column: pd.Series) -> pd.Series:
    return column.str.endswith(("%", "\uff05")).astype(bool)


def _in_doubt(column: pd.Series) -> pd.Series:
    """Which values are like 1.250. No share, percentage or number with an exponent has thousands."""
    by_point, by_comma = readings(cells_of(column.tolist())).values()
    has_no_thousands = _has_percent_sign(column) | column.str.contains("e", case=False) | (column.name in SHARES)
    return ~has_no_thousands & (by_point != by_comma) & np.isfinite([by_point, by_comma]).all(axis=0)


def _decimal_mark(path: Path, text: pd.DataFrame, warnings: list[str]) -> str | None:
    """The one that the scores show to stand before decimals in this file, if they agree."""
    marks: set[str] = set()
    doubtful = pd.Series()
    for name in ("test_accuracy", "test_score"):
        if name in text and not marks:
            in_doubt = _in_doubt(text[name])
            doubtful = text[name][in_doubt]
            marks = _marks_shown(text[name][~in_doubt])
    if marks or doubtful.empty or "," in "".join(doubtful):
        return marks.pop() if len(marks) == 1 else None
    warnings.append(
        f"Every point in test_score could mark decimals or thousands, as in {doubtful.iloc[0]} on line "
        f"{doubtful.index[0]}. They are read as decimal points. If they mark thousands, save {path.name} without "
        "thousands marks."
    )
    return "."


def _marks_shown(column: pd.Series) -> set[str]:
    """Of values that are not in doubt. A number's last mark is its decimal mark, unless it stands there twice."""
    marks: set[str] = set()
    for value in column[plain_numbers(column).notna()].unique():
        own = [letter for letter in value if letter in ".,"]
        if own:
            marks |= {own[-1]} if own.count(own[-1]) == 1 else set(".,") - {own[-1]}
    return marks


def _read_column(path: Path, column: pd.Series, mark: str | None, in_percent: bool) -> pd.Series:
    name = column.name

    def refuse(rows: pd.Series, cause: str) -> None:
        if rows.any():
            line = rows.idxmax()
            raise InputError(f"{path}, line {line}: {name} is {column[line]!r}{cause}")

    cells = cells_of(column.tolist())
    numbers = plain_numbers(column)
    has_sign = _has_percent_sign(column)
    is_given = pd.Series(has_value(cells) | (name == "run"), column.index)
    if name in SCORES:
        refuse(is_given & ~(numbers.abs() < LARGEST), ", which is not a finite number")
    else:
        is_sound = numbers.between(0, LARGEST, "left") & (~has_sign | (name in SHARES))
        refuse(is_given & ~is_sound, ", which is not a number of zero or more")

    in_doubt = _in_doubt(column) & (not in_percent)
    if mark:
        numbers = numbers.mask(in_doubt, readings(cells)[mark])
    elif in_doubt.any():
        refuse(in_doubt, f", whose {',' if ',' in column[in_doubt.idxmax()] else '.'!r} may mark decimals or thousands")
    is_percent = has_sign | in_percent
    numbers[is_percent] = [round(number / 100, 14) for number in numbers[is_percent].tolist()]
    if name in SHARES:
        refuse(numbers > 1, "; write it between 0 and 1, or with a % sign")
    if name == "run":
        refuse((numbers % 1 > 0) | (numbers >= 2**53), ", which is not a whole number")
    return numbers
