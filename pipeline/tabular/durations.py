"""Durations and times of day that are written as text. A time of day is the time since midnight."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .cells import Cells
from .numbers import Example, has_value, read_numbers, refusal

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_FRACTION = r"(?:[.,]\d+)?"
# As clocks, Python and pandas write them: 8:15 pm, 26:03:04.5 and -1 days +23:00:00.
_CLOCK = (
    r"^(?:(?P<days>[+-]?\d+) days?,? ?)?"
    rf"(?:(?P<sign>[+-]?)(?P<hours>\d+):(?P<minutes>[0-5]\d{_FRACTION})(?::(?P<seconds>[0-5]\d{_FRACTION}))?"
    r"\s?(?:(?P<half>[ap])\.?m\.?|z|[+-]\d\d:?\d\d)?)?$"
)
_ISO = (
    r"^(?P<sign>[+-]?)p(?:(?P<days>-?\d+)d)?"
    rf"(?:t(?:(?P<hours>\d+)h)?(?:(?P<minutes>\d+)m)?(?:(?P<seconds>\d+{_FRACTION})s)?)?$"
)
_SECONDS_IN = {"days": 86400, "hours": 3600, "minutes": 60, "seconds": 1}


def seconds_in(texts: pa.Array) -> np.ndarray:
    """NaN for a text that is neither a duration nor a time of day."""
    texts = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(texts.fill_null(""), "NFKC")))
    found = np.full(len(texts), np.nan)
    has_digit = pc.match_substring_regex(texts, r"\d").to_numpy(zero_copy_only=False)
    for pattern in (_CLOCK, _ISO):
        if not np.isnan(found[has_digit]).any():
            break
        matches = pc.extract_regex(texts, pattern)
        fits = matches.is_valid().to_numpy(zero_copy_only=False) & has_digit
        if fits.any():
            found[fits] = _total(pa.RecordBatch.from_struct_array(matches.filter(fits)))
    return found


def _total(matches: pa.RecordBatch) -> np.ndarray:
    def amount(name: str) -> np.ndarray:
        text = pc.replace_substring(matches[name], ",", ".")
        return pc.if_else(pc.equal(text, ""), "0", text).to_numpy(zero_copy_only=False).astype(float)

    amounts = {name: amount(name) for name in _SECONDS_IN}
    signs = np.where(matches["sign"].to_numpy(zero_copy_only=False) == "-", -1, 1)
    if "half" in matches.schema.names:
        halves = matches["half"].to_numpy(zero_copy_only=False)
        amounts["hours"] = np.where(halves == "", amounts["hours"], amounts["hours"] % 12 + 12 * (halves == "p"))
        amounts["days"] *= signs  # On a clock the sign follows the days, and belongs to the rest alone.
    return signs * sum(amounts[name] * seconds for name, seconds in _SECONDS_IN.items())


@dataclass
class DurationSurvey:
    """What one column shows of being durations or times of day, gathered batch by batch."""

    durations: int = 0
    unit: str = "s"  # A file that stores durations has its own.
    with_seconds: str | None = None  # An example of each way to write them.
    without_seconds: str | None = None

    def add(self, cells: Cells) -> None:
        if cells.text is None:
            return
        if cells.unit:
            self.unit = cells.unit
            self.durations += len(cells.text) - cells.text.null_count
            return
        fitting = cells.text.filter(~np.isnan(seconds_in(cells.text)))
        self.durations += len(fitting)
        self.with_seconds = self.with_seconds or _first(fitting, r":\d\d:")
        self.without_seconds = self.without_seconds or _first(fitting, r"^[^:]*:[^:]*$")

    def warnings(self, name: object) -> list[str]:
        if not (self.with_seconds and self.without_seconds):
            return []
        return [
            f"{name} has both {self.with_seconds!r} and {self.without_seconds!r}, and the second is read as hours and "
            "minutes. If it means minutes and seconds, write 0: before it."
        ]


def _first(texts: pa.Array, pattern: str) -> str | None:
    matching = texts.filter(pc.match_substring_regex(texts, pattern))
    return matching[0].as_py() if len(matching) else None


def target_unit_warning(name: object, unit: str) -> str:
    counted = _UNIT_NAMES.get(unit, f"the unit {unit}")
    return f"{name} holds durations or times of day, so predictions and errors are numbers of {counted}."


def read_durations(source: object, name: str, cells: Cells, lines: np.ndarray, unit: str) -> np.ndarray:
    """Counted in `unit`. NaN is a missing value."""
    if cells.unit:
        return read_numbers(cells, ".") * (PER_SECOND[unit] / PER_SECOND[cells.unit])
    texts = cells.text if cells.text is not None else pc.cast(cells.numbers, pa.string())
    seconds = seconds_in(texts)
    unread = np.isnan(seconds) & has_value(cells)
    if unread.any():
        row = int(unread.argmax())
        cause = "among durations or times of day; write it as 1:30:00, or empty it"
        raise refusal(source, name, Example(int(lines[row]), texts[row].as_py()), cause)
    return seconds * PER_SECOND[unit]
