"""A table that is given in Python. Its columns are matched by name, and become numbers, dates or categories."""

import datetime
import numbers
import re
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..common.formatting import some
from .cells import Cells
from .columns import Columns
from .durations import DurationSurvey, seconds_in
from .encoding import MOST_CATEGORIES

_NUMBERS = numbers.Real, Decimal
_DURATIONS = datetime.timedelta, datetime.time, np.timedelta64
_SAMPLED = 1000  # Rows.
_CODE = re.compile(r"\d{4,}")  # Such as a postcode.


def is_table(given: Any) -> bool:
    """Whether its columns have names."""
    return isinstance(given, pd.DataFrame) or hasattr(given, "to_pandas")


def as_frame(table: Any) -> Any:
    """A table of polars or pyarrow, or rows with durations or dates, as a DataFrame. Anything else is unchanged."""
    if hasattr(table, "to_pandas"):
        return table.to_pandas()
    if isinstance(table, list | tuple) and all(isinstance(row, list | tuple) for row in table):
        has_durations = any(isinstance(value, _DURATIONS) for row in table for value in row)
        return pd.DataFrame(list(table)) if has_durations and len(set(map(len, table))) == 1 else table
    if not (isinstance(table, np.ndarray) and table.ndim == 2):
        return table
    has_durations = table.dtype == object and any(isinstance(value, _DURATIONS) for value in table.flat)
    return pd.DataFrame(table) if has_durations or table.dtype.kind in "mM" else table


@dataclass(frozen=True)
class FrameSchema:
    """It is settled in training, so that new rows are read alike."""

    names: list[str]
    kinds: list[str]  # "number", "duration" (which includes a time of day) or "other".
    is_named: bool  # The columns of an array have only their positions.

    @classmethod
    def of(cls, table: pd.DataFrame, is_named: bool, warnings: list[str]) -> "FrameSchema":
        kinds = []
        for name, given in table.items():
            column = _unpacked(given)
            kinds.append(_kind(column))
            if kinds[-1] == "duration" and _is_text(column):
                survey = DurationSurvey()
                survey.add(Cells(_texts(column)))
                warnings += survey.warnings(name)
            if kinds[-1] == "other" and column.dtype.kind == "O" and column.dtype != "category":
                sample = column.dropna().head(_SAMPLED)
                warnings += _stray_words(name, sample) or _numbers_as_text(name, sample)
        return cls([str(name) for name in table.columns], kinds, is_named)

    def in_order(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the columns where they stood in training."""
        names = [str(name) for name in table.columns.tolist()]
        if not self.is_named or names == self.names:
            return table
        if sorted(names) == sorted(set(self.names)) == sorted(self.names):
            return table.iloc[:, pd.Index(names).get_indexer(self.names)]
        lacking, new = sorted(set(self.names) - set(names)), sorted(set(names) - set(self.names))
        causes = [f"{label} {some(each)}" for label, each in (("lacks", lacking), ("also has", new)) if each]
        raise ValueError(
            "the table should have the columns that were passed during fit, but it "
            + (" and ".join(causes) or "has a name twice")
        )

    def plain(self, table: pd.DataFrame) -> Columns:
        """Numbers are floats, and durations are seconds. The columns must be in order."""
        dtypes = table.dtypes.tolist()
        numeric = [at for at, dtype in enumerate(dtypes) if self.kinds[at] == "number" and dtype.kind in "fiub"]
        given = Columns.with_floats(table, numeric)
        arrays = list(given.arrays)
        for position, (name, kind) in enumerate(zip(self.names, self.kinds, strict=True)):
            is_text = kind == "other" and isinstance(dtypes[position], pd.StringDtype)
            if not (is_text or isinstance(arrays[position], np.ndarray)):
                column = _unpacked(given.series(position))
                arrays[position] = column.array if kind == "other" else _floats(name, column, kind)
        return Columns(arrays, self.names, table.index)


def _unpacked(column: pd.Series) -> pd.Series:
    """With pandas' own type, where it has a type of pyarrow's or holds objects that are all alike."""
    if isinstance(column.dtype, pd.ArrowDtype):
        is_codes = pa.types.is_integer(column.dtype.pyarrow_dtype)  # As floats, long ones would lose digits.
        column = column if is_codes else pa.array(column).to_pandas()
    if isinstance(column.dtype, pd.CategoricalDtype) and _all_are(column.dtype.categories, _DURATIONS):
        column = column.astype(object)
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if column.dtype == object:
        return (column.where(column.notna(), np.nan) if column.hasnans else column).infer_objects()
    return column


def _kind(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind == "M":
        return "other"
    if column.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, and {column.name} holds complex numbers")
    if pd.api.types.is_numeric_dtype(column.dtype):
        return "number"
    if column.dtype.kind == "m" or _all_are(column, _DURATIONS):  # numpy counts its timedelta as a number.
        return "duration"
    if _all_are(column, _NUMBERS):
        return "number"
    present = column.dropna()
    # Most columns of text are settled by their first value.
    if all(_is_text(part) and not np.isnan(seconds_in(_texts(part))).any() for part in (present.head(1), present)):
        return "duration"
    return "other"


def _stray_words(name: Hashable, values: pd.Series) -> list[str]:
    """A single word turns a column of quantities into one of categories."""
    is_quantity = np.array([isinstance(value, _NUMBERS) for value in values], bool)
    is_quantity |= ~np.isnan(seconds_in(_texts(values.astype(str))))
    if values.astype(str).nunique() <= MOST_CATEGORIES or is_quantity.mean() < 0.5:
        return []
    return [
        f"{name} is mostly numbers or durations, but is treated as categories, since it also has other kinds of "
        "value. Give them all one type, and missing ones as None."
    ]


def _numbers_as_text(name: Hashable, values: pd.Series) -> list[str]:
    texts = values.astype(str).str.strip()
    is_number = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").notna()
    if texts.nunique() <= MOST_CATEGORIES or is_number.mean() < 0.5 or all(map(_CODE.fullmatch, texts[is_number])):
        return []
    return [
        f"{name} holds numbers as text, such as {texts[is_number].iloc[0]!r}, and is treated as categories. If they "
        'are quantities, convert them with pandas.to_numeric. If they are names, give the column the type "category".'
    ]


def _all_are(column: pd.Series | pd.Index, types: tuple[type, ...]) -> bool:
    present = column.array[~pd.isna(column.array)]
    return len(present) > 0 and all(isinstance(value, types) for value in present)


def _is_text(column: pd.Series) -> bool:
    return _all_are(column, (str,))


def _texts(column: pd.Series) -> pa.Array:
    return pa.array(column.to_numpy(object, na_value=None), pa.string())


def _floats(name: Hashable, column: pd.Series, kind: str) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = _unpacked(column.astype(object))
    if kind == "duration" and _is_text(column):
        seconds = seconds_in(_texts(column))
        if np.isnan(seconds).sum() == column.isna().sum():
            return seconds
    elif kind == _kind(column):
        return column.to_numpy(float, na_value=np.nan) if kind == "number" else _seconds(column)
    present = column.dropna()
    if present.empty:
        return np.full(len(column), np.nan)
    if kind == "number":
        unread = pd.to_numeric(present.astype(str), errors="coerce").isna().to_numpy()
        if not unread.any():
            return column.to_numpy(object, na_value=np.nan).astype(float)
    else:
        unread = np.isnan(seconds_in(_texts(present.astype(str))))
    trained = "numbers" if kind == "number" else "durations or times of day"
    raise ValueError(f"{name} has {str(present.iloc[unread.argmax()])!r}, but the model was trained on {trained} there")


def _seconds(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        return (column / pd.Timedelta(1, "s")).to_numpy(float)
    return np.array([np.nan if pd.isna(value) else _seconds_of(value) for value in column])


def _seconds_of(value: Any) -> float:
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    return value / np.timedelta64(1, "s") if isinstance(value, np.timedelta64) else value.total_seconds()
