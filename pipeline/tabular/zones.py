"""Whether new times are in the zone of those in training. An offset that daylight saving changes is the same zone."""

from dataclasses import dataclass
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from ..common.formatting import some

_MOST_SAMPLES = 48


@dataclass(frozen=True)
class Zone:
    marks: list[str]  # The offsets or abbreviations that the times had. A time that had none gives "".
    names: list[str]  # Of the zones whose clocks show those times with those marks.

    @classmethod
    def of(cls, column: pd.Series, clock: np.ndarray, marks: np.ndarray) -> "Zone":
        """`clock` and `marks` are what `as_written` gives for the column."""
        found = sorted(set(marks[~np.isnat(clock)]))
        if (name := str(getattr(column.dtype, "tz", ""))) in _all_names():
            return cls(found, [name])
        if "" in found or not found:
            return cls(found, [])
        samples = _samples(clock, marks)
        return cls(found, [name for name in sorted(_all_names()) if _explains(name, samples)])

    def warning(self, name: object, clock: np.ndarray, marks: np.ndarray) -> str | None:
        found = sorted(set(marks[~np.isnat(clock)]))
        if self.names:
            samples = _samples(clock, marks)
            is_same = any(_explains(each, samples) for each in self.names if each in _all_names())
        else:
            is_same = set(found) <= set(self.marks)
        if is_same or not found or not self.marks:
            return None
        trained = self.names if len(self.names) == 1 else self.marks
        return (
            f"{name} has times in another time zone than in training: {_in_words(found)} now, and "
            f"{_in_words(trained)} then. Hours and days are taken as they are written, so convert the times if you "
            "mean the same clock."
        )


def _in_words(marks: list[str]) -> str:
    return some([mark or "no zone" for mark in marks])


@cache
def _all_names() -> set[str]:
    return available_timezones()


def _samples(clock: np.ndarray, marks: np.ndarray) -> list[tuple[datetime, str]]:
    """A time for each mark in each month. Those of a mark are spread over the months, if there are many."""
    is_known = ~np.isnat(clock)
    firsts = {}
    for mark in set(marks[is_known]):
        times = clock[is_known & (marks == mark)]
        firsts[mark] = times[np.unique(times.astype("datetime64[M]"), return_index=True)[1]]
    step = 1 + sum(map(len, firsts.values())) // _MOST_SAMPLES
    return [(time, mark) for mark, times in firsts.items() for time in times[::step].astype("datetime64[us]").tolist()]


def _explains(name: str, samples: list[tuple[datetime, str]]) -> bool:
    zone = ZoneInfo(name)

    def marks_at(time: datetime) -> list[str]:
        # The hour before clocks are put back comes twice.
        return [time.replace(tzinfo=zone, fold=fold).strftime(form) for fold in (0, 1) for form in ("%z", "%Z")]

    return all(mark in marks_at(time) for time, mark in samples)
