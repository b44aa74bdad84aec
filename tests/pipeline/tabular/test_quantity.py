import pandas as pd
import pytest

from onmar.pipeline.common.errors import InputError
from onmar.pipeline.tabular.table import table_to_regress

VALUES = [1.5, -1.0, 2250.25, 4.0]


def read(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    return table_to_regress(tmp_path / "t.csv", "Price")


@pytest.mark.parametrize(
    "text",
    [
        "x,price\n1,1.5\n2,-1\n3,2250.25\n4,4\n",
        "Houses sold\n\nX;PRICE\n1;1,5\n2;-1\n\n3;2.250,25\n4;4\n",
        'x,price\n1, 1.5\n2,-1\n3,"2,250.25"\n4,4\n5,\n',
    ],
)
def test_the_target_is_read_as_any_number_is(tmp_path, text):
    inputs, targets = read(tmp_path, text).whole()
    assert targets.tolist() == VALUES and inputs.x.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("prices", "cause"),
    [
        ([1, 2, "ask"], "line 4.*regression needs a number"),
        (["1:30", "2:00", "soon"], "line 4.*among durations"),
        ([3, 3, 3], "nothing to learn"),
        ([1, 2, "1e200"], "line 4.*beyond"),
        ([*range(1, 12), 66], "line 13.*row of totals"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(tmp_path, prices, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "x,price\n" + "".join(f"{row},{price}\n" for row, price in enumerate(prices)))


def test_a_target_of_durations_is_counted_in_a_unit_that_a_warning_names(tmp_path):
    typed = read(tmp_path, "x,price\n1,0:01:30\n2,\n3,1 days 00:00:01\n4,PT5S\n")
    assert typed.whole()[1].tolist() == typed.target.values.tolist() == [90, 86401, 5]
    assert "numbers of seconds" in typed.warnings[0]
    waits = pd.to_timedelta([90, None, 5], "s").astype("m8[ms]")
    pd.DataFrame({"x": [1, 2, 3], "wait": waits}).to_parquet(tmp_path / "t.parquet")
    stored = table_to_regress(tmp_path / "t.parquet", "wait")
    assert stored.whole()[1].tolist() == [90_000, 5000] and "numbers of milliseconds" in stored.warnings[0]
