import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from onmar.pipeline import TemplateClassifier, TemplateRegressor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SECONDS = np.random.default_rng(0).integers(86400, size=60).astype(float)
SECONDS[3] = np.nan
WAITS = pd.Series(pd.to_timedelta(SECONDS, "s"))
TIMES = (pd.Timestamp("2024-01-01") + WAITS).dt.time.where(WAITS.notna(), None)
DECIMALS = pd.Series([None if np.isnan(each) else Decimal(int(each)).quantize(Decimal("0.01")) for each in SECONDS])


def arrow(values, kind):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values, from_pandas=True).cast(kind)))


DURATIONS = {
    "timedelta": WAITS,
    "nanoseconds": WAITS.astype("m8[ns]"),
    "objects": pd.Series([None if pd.isna(each) else each.to_pytimedelta() for each in WAITS], dtype=object),
    "arrow duration": arrow(WAITS, pa.duration("ms")),
    "time": TIMES,
    "categorical time": TIMES.astype("category"),
    "categorical timedelta": WAITS.astype("category"),
    "arrow time": arrow(TIMES, pa.time64("us")),
    "text": WAITS.astype(str).where(WAITS.notna()),
    "text of a clock": TIMES.map(lambda time: time.strftime("%I:%M:%S %p"), na_action="ignore"),
}
NUMBERS = {
    "decimal": DECIMALS,
    "decimals among others": pd.Series([*DECIMALS[:30], *SECONDS[30:]], dtype=object),
    "arrow decimal": arrow(DECIMALS, pa.decimal128(9, 2)),
    "arrow integer": arrow(SECONDS, pa.int64()),
    "nullable": pd.Series(SECONDS).astype("Int32"),
}


def line(table):
    return TemplateRegressor("Linear(ridge=1e-10)").fit(table[10:], SECONDS[10:])


@pytest.mark.parametrize("columns", [DURATIONS, NUMBERS], ids=["durations", "numbers"])
def test_every_type_of_quantity_is_the_same_number_in_training_and_in_new_rows(columns):
    tables = [column.to_frame("x") for column in columns.values()]
    tables += [pl.from_pandas(tables[0]), pa.Table.from_pandas(tables[0])]
    expected = np.nan_to_num(SECONDS, nan=np.median(SECONDS[10:]))
    for index, trained_on in enumerate(tables):
        model = line(trained_on)
        for new in trained_on, tables[index - 1]:
            np.testing.assert_allclose(model.predict(new), expected, atol=0.1)


def test_an_array_of_durations_may_change_its_resolution():
    waits = WAITS.to_numpy()[:, None]
    np.testing.assert_allclose(line(waits.astype("m8[s]")).predict(waits[4:].astype("m8[ns]")), SECONDS[4:], atol=0.1)
    np.testing.assert_allclose(line(waits).predict(TIMES.to_numpy()[4:, None]), SECONDS[4:], atol=0.1)


@pytest.mark.parametrize(
    ("trained_on", "new"), [(WAITS, SECONDS), (SECONDS, WAITS), (SECONDS, TIMES), (SECONDS, ["1", "x"]), (WAITS, ["x"])]
)
def test_another_kind_of_value_than_in_training_is_refused_by_name(trained_on, new):
    with pytest.raises(ValueError, match=r"wait has .* trained on"):
        line(pd.DataFrame({"wait": trained_on})).predict(pd.DataFrame({"wait": new}))


@pytest.mark.parametrize("name", ["objects", "text", "decimal"])
def test_a_word_among_quantities_gets_a_warning(name):
    column = (DURATIONS | NUMBERS)[name].astype(object)
    with pytest.warns(UserWarning, match="x is mostly numbers or durations"):
        line(column.where(column.index < 50, "unknown").to_frame("x"))


def test_a_list_of_rows_may_hold_durations():
    waits, times = ([[value, 1] for value in column[4:]] for column in (DURATIONS["objects"], TIMES))
    model = TemplateRegressor("Linear(ridge=1e-10)").fit(waits, SECONDS[4:])
    np.testing.assert_allclose(model.predict(times), SECONDS[4:], atol=0.1)


@pytest.mark.parametrize("form", ["{}", "{}.50", " {},5"])
def test_numbers_as_text_get_a_warning_unless_they_are_codes(form):
    texts = pd.Series([form.format(18 + row % 25) for row in range(60)])
    with pytest.warns(UserWarning, match="x holds numbers as text"):
        line(texts.to_frame("x"))
    line(texts.astype("category").to_frame("x"))
    line(pd.DataFrame({"postcode": [f"0{2100 + row % 25}" for row in range(60)]}))


def test_a_target_of_durations_names_the_unit_of_the_predictions():
    with pytest.warns(UserWarning, match="numbers of milliseconds"):
        model = TemplateRegressor("Linear(ridge=1e-10)").fit(SECONDS[4:, None], WAITS[4:].astype("m8[ms]"))
    assert model.predict([[90]]) == pytest.approx(90_000, abs=100)


def test_a_missing_duration_in_the_target_is_refused():
    with pytest.raises(ValueError, match="NaT"):
        TemplateRegressor().fit(np.ones((60, 1)), WAITS)


def test_columns_with_integer_names_are_matched_by_name():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=[7, 2, 5])
    model = TemplateRegressor("Linear(ridge=1e-10)").fit(table, table[2])
    for new in table[[2, 5, 7]], table.to_numpy():
        np.testing.assert_allclose(model.predict(new), table[2], atol=1e-5)
    with pytest.raises(ValueError, match="lacks 7 and also has 8"):
        model.predict(table.rename(columns={7: 8}))


@pytest.mark.parametrize("template", ["Tree", "Blend(folds=2){1 * Tree}"])
def test_a_polars_frame_gives_what_its_pandas_twin_gives(template):
    rng = np.random.default_rng(0)
    columns = {
        "town": rng.choice(["Oslo", "Pune", None], 80).tolist(),
        "open": rng.choice([True, False, None], 80).tolist(),
        "day": [datetime.date(2024, 3, day) for day in rng.integers(1, 30, 80)],
        "time": [datetime.time(hour) for hour in rng.integers(24, size=80)],
    }
    labels = [town == "Oslo" or time.hour > 11 for town, time in zip(columns["town"], columns["time"], strict=True)]
    twin, frame = pd.DataFrame(columns), pl.DataFrame(columns)
    expected = TemplateClassifier(template, 0).fit(twin, labels).predict_proba(twin)
    model = TemplateClassifier(template, 0).fit(frame, pl.Series(labels))
    new = frame.select(frame.columns[::-1]).with_columns(pl.col("town").cast(pl.Categorical))
    np.testing.assert_array_equal(model.predict_proba(new), expected)
    assert model.score(frame, labels) > 0.95 and list(model.feature_names_in_) == frame.columns


@pytest.mark.parametrize(
    ("name", "values", "is_one"),
    [
        ("customer", [f"C-{number}" for number in range(200)], True),
        ("row", np.random.default_rng(0).permutation(600)[:200], True),
        ("orderId", np.arange(200) ** 4, True),
        ("customer_no", np.arange(200) ** 4, True),
        ("ticket", 1000 + 100 * np.arange(200), True),
        ("paid", np.arange(200) ** 4, False),
        ("level", np.linspace(0, 9, 200), False),
        ("age", np.arange(200) // 3, False),
        ("day", pd.date_range("2020-01-01", periods=200).astype(str), False),
        ("wait", pd.to_timedelta(np.arange(200), "s"), False),
    ],
)
def test_a_column_of_identifiers_gets_a_warning(name, values, is_one):
    model, table = TemplateClassifier("Tree"), pd.DataFrame({name: values, "other": np.arange(200) % 7})
    if not is_one:
        assert model.fit(table, table.other > 3).score(table, table.other > 3) == 1
        return
    with pytest.warns(UserWarning, match=f"{name} has a different .* identifier"):
        model.fit(table, table.other > 3)
