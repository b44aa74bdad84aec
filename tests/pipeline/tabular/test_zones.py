from itertools import cycle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from onmar.pipeline import TemplateClassifier

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
_RNG = np.random.default_rng(0)
HOURS = _RNG.integers(6, 12, 120)
BUSY = HOURS % 2 == 0


def times(start, zone, days=60):
    clock = pd.Timestamp(start) + pd.to_timedelta(24 * (np.arange(120) * days // 120) + HOURS, "h")
    return pd.Series(clock).dt.tz_localize(zone)


FORMS = {
    "pandas": lambda column: column,
    "arrow": lambda column: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(column))),
    "objects": lambda column: pd.Series(
        [pd.Timestamp(each.isoformat()).to_pydatetime() for each in column], dtype=object
    ),
    "iso": lambda column: column.map(pd.Timestamp.isoformat),
    "lower case": lambda column: column.dt.strftime("%Y-%m-%dt%H:%M:%S.%f%z"),
    "day first": lambda column: column.dt.strftime("%d/%m/%Y %H:%M %z"),
    "abbreviated": lambda column: column.dt.strftime("%Y-%m-%d %H:%M:%S %Z"),
}


def trained(column, template="Tree"):
    return TemplateClassifier(template, 0).fit(column.to_frame("time"), BUSY)


@pytest.mark.parametrize(
    ("form", "zone"), list(zip(FORMS.values(), cycle(["Europe/Berlin", "America/St_Johns"]))), ids=FORMS
)
def test_the_hour_follows_the_clock_across_daylight_saving_without_a_warning(form, zone):
    model = trained(form(times("2025-06-01", zone)))
    assert model.score(form(times("2025-10-10", zone)).to_frame("time"), BUSY) == 1


@pytest.mark.parametrize("form", [FORMS["pandas"], FORMS["iso"]], ids=["pandas", "iso"])
@pytest.mark.parametrize(
    ("before", "after"), [("Europe/Berlin", "UTC"), ("Europe/Berlin", "Europe/London"), (None, "UTC"), ("UTC", None)]
)
def test_a_change_of_zone_gets_a_warning_and_the_clock_is_still_followed(form, before, after):
    model = trained(form(times("2024-01-01", before, days=360)))
    with pytest.warns(UserWarning, match="time has times in another time zone"):
        assert model.score(form(times("2025-06-01", after)).to_frame("time"), BUSY) == 1


def test_rows_from_several_zones_each_keep_their_clock():
    def mixed(*zones):
        columns = [times("2025-06-01", zone).astype(str) for zone in zones]
        return pd.Series(np.choose(np.arange(120) // 7 % len(zones), columns)).where(np.arange(120) != 5)

    model = trained(mixed("Asia/Tokyo", "America/Lima", "UTC"), "Blend(folds=2){1 * Tree}")
    assert model.score(mixed("America/Lima", "Asia/Tokyo").to_frame("time"), BUSY) > 0.97
    with pytest.warns(UserWarning, match=r"\+0530 now"):
        model.predict(mixed("Asia/Kolkata").to_frame("time"))


def test_a_gap_has_no_zone_and_a_zone_with_the_same_clock_is_no_change():
    model = trained(times("2025-06-01", "Europe/Berlin"))
    assert model.predict(pd.DataFrame({"time": [None]})).shape == (1,)
    assert model.score(times("2025-10-10", "Europe/Paris").to_frame("time"), BUSY) == 1
