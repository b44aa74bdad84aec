import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import InputError
from onmar.pipeline.tabular import formats
from onmar.pipeline.tabular.table import table_to_learn

CLEAN = "price,home town,class\n1234.5,New York,yes\n,Oslo,no\n-2.25,,yes\n"
EXPECTED = pd.DataFrame({"price": [1234.5, np.nan, -2.25], "home_town": pd.array(["new york", "oslo", None], "string")})
SAVED = {
    "clean.csv": CLEAN,
    "german.csv": "\ufeffSales 2026\r\n\r\nPrice;Home Town;CLASS\r\n"
    "1.234,50;NEW YORK;yes\r\n;;\r\nNA;Oslo;no\r\n-2,25;;Yes\r\n",
    "typed.txt": 'price "home town" class\n$1,234.50 "New York" yes\n? Oslo no\n(2.25) ? yes\n',
    "weka.arff": "% A note\n@RELATION x\n@attribute price REAL\n@attribute 'home town' {'New York',Oslo}\n"
    "@attribute class {yes,no}\n@DATA\n1234.5,'New York',yes\n?, Oslo, no\n\n-2.25,?,yes\n",
}


@pytest.mark.parametrize("name", [*SAVED, "frame.parquet"])
def test_a_table_reads_the_same_however_it_was_saved(name, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "_VALUES_AT_ONCE", 3)
    if name in SAVED:
        (tmp_path / name).write_text(SAVED[name])
    else:
        EXPECTED.assign(Class=["yes", "no", "yes"]).astype({"home_town": "category"}).to_parquet(tmp_path / name)
    inputs, labels = table_to_learn(tmp_path / name, "Class").whole()
    pd.testing.assert_frame_equal(inputs.reset_index(drop=True), EXPECTED)
    assert list(labels) == ["yes", "no", "yes"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,clas\n1,x\n2,y\n", "unknown column 'class'; did you mean 'clas'"),
        ("a,class\n1,x\n2,x\n", "needs two classes"),
        ('a,class\n"1,234",x\n2,y\n', "line 2: a is '1,234', whose comma"),
        ("a,class\n" + "1,x\n" * 20 + "l2,y\n", "line 22: a is 'l2', among numbers"),
        ("a,class\n1,x,9\n", "line 2: 3 values under 2 headings"),
        ("a,A,class\n1,2,x\n", "stands twice"),
        ("a,class\n1e200,x\n2,y\n", "line 2: a is infinite"),
        ("a,class\n" + "".join(f"1,{number}\n" for number in range(300)), "over 200 different values"),
        ("", "no header"),
    ],
    ids=lambda value: value[:20],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(content, cause, tmp_path):
    (tmp_path / "table.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        table_to_learn(tmp_path / "table.csv", "class").whole()


def test_a_column_of_mostly_numbers_is_never_taken_for_text_in_silence(tmp_path, capsys):
    (tmp_path / "table.csv").write_text("a,b,class\n1,20.5-,x\n2,\uff15,y\n#DIV/0!,1,y\n")
    assert list(table_to_learn(tmp_path / "table.csv", "class").whole()[0].b) == [-20.5, 5, 1]
    assert "a is mostly numbers, but is read as text: line 4" in capsys.readouterr().err
