import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from openpyxl import Workbook

from onmar.pipeline import InputError
from onmar.pipeline.tabular.durations import seconds_in
from onmar.pipeline.tabular.schema import NumberColumn, TextColumn
from onmar.pipeline.tabular.table import table_to_learn, table_to_predict

WAITS = pd.Series(pd.to_timedelta([5, 4000, None, 90_000.5] * 3, "s"))
TABLE = pd.DataFrame({"wait": WAITS, "class": list("ab") * 6})


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("8:15", 29_700),
        (" 08:15:30,5 ", 29_730.5),
        ("12:05 AM", 300),
        ("12:05 p.m.", 43_500),
        ("1:00\u202fPM", 46_800),
        ("08:15:00+02:00", 29_700),
        ("100:00:01", 360_001),
        ("-0:30:00", -1800),
        ("3 days", 259_200),
        ("1 day, 0:00:02", 86_402),
        ("-1 days +23:00:00", -3600),
        ("P1DT2H3M4.5S", 93_784.5),
        ("-PT90S", -90),
        *((text, np.nan) for text in ("", "P", "PT", "2:1", "1:80", "12", "2024-01-31 08:15", "5 m", None)),
    ],
)
def test_the_ways_to_write_one(text, seconds):
    np.testing.assert_equal(seconds_in(pa.array([text], pa.string())), [seconds])


@pytest.fixture
def files(tmp_path):
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    for unit in "ms", "ns":
        TABLE.astype({"wait": f"m8[{unit}]"}).to_parquet(tmp_path / f"{unit}.parquet")
    book = Workbook()
    book.active.append(list(TABLE))
    for wait, label in TABLE.itertuples(index=False):
        book.active.append([None if pd.isna(wait) else wait.to_pytimedelta(), label])
    book.save(tmp_path / "a.xlsx")
    return sorted(tmp_path.iterdir())


def test_new_rows_of_any_format_are_counted_in_the_unit_of_training(files):
    for path in files:
        table = table_to_learn(path, "class")
        waits = table.whole()[0].wait
        assert table.warnings == []
        np.testing.assert_allclose(waits / waits.iloc[0], WAITS / WAITS[0])
        for other in files:
            np.testing.assert_allclose(next(table_to_predict(other, table.columns).inputs()).wait, waits)


def test_a_stored_time_of_day_is_the_seconds_since_midnight(tmp_path):
    TABLE.assign(wait=[datetime.time(hour, 30) for hour in range(12)]).to_parquet(tmp_path / "a.parquet")
    assert list(table_to_learn(tmp_path / "a.parquet", "class").whole()[0].wait) == list(range(1800, 43_200, 3600))


def test_numbers_and_durations_are_not_taken_for_each_other(files, saved):
    with pytest.raises(InputError, match="line 2: wait is '90', among durations"):
        next(table_to_predict(saved("wait,x\n90,1\n"), {"wait": NumberColumn(unit="s")}).inputs())
    assert (
        "wait holds durations, which are counted in ns"
        in table_to_predict(files[-1], {"wait": NumberColumn()}).warnings[0]
    )


def test_a_word_is_refused_a_doubt_is_told_and_text_stays_text(learn):
    content = "time,class\n" + "1:02:03,a\n59:30,b\n" * 6
    assert "'59:30', and the second is read as hours and minutes" in learn(content).warnings[0]
    assert isinstance(learn(content, text=["time"]).columns["time"], TextColumn)
    with pytest.raises(InputError, match="line 14: time is 'DNF'"):
        learn(content + "DNF,a\n").whole()
