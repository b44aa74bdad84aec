import gzip

import numpy as np
import openpyxl
import pandas as pd
import pytest

from onmar.pipeline import InputError
from onmar.pipeline.tabular import cells
from onmar.pipeline.tabular.table import table_to_learn

CLEAN = "price,home town,class\n1234.5,New York,yes\n,Oslo,no\n-2.25,,yes\n"
EXPECTED = pd.DataFrame({"price": [1234.5, np.nan, -2.25], "home_town": pd.array(["new york", "oslo", None], "string")})
SAVED = {
    "clean.csv": CLEAN,
    "packed.CSV.GZ": gzip.compress(CLEAN.encode(), mtime=0),
    "german.csv": "\ufeffSales 2026\r\n\r\nPrice;Home Town;CLASS\r\n"
    "1.234,50;NEW YORK;yes\r\n;;\r\nNA;Oslo;no\r\n-2,25;;Yes\r\n",
    "typed.txt": 'price "home town" class\n$1,234.50 "New York" yes\n? Oslo no\n(2.25) ? yes\n',
    "wrapped.csv": '"An open quote in a title\n'
    + CLEAN.replace("home town", '"home\ntown"').replace("New York", '"New\nYork" '),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(name, learn, monkeypatch):
    monkeypatch.setattr(cells, "VALUES_AT_ONCE", 3)
    inputs, labels = learn(SAVED[name], name).whole()
    pd.testing.assert_frame_equal(inputs.reset_index(drop=True), EXPECTED)
    assert list(labels) == ["yes", "no", "yes"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,clas\n1,x\n2,y\n", "unknown column 'class'; did you mean 'clas'"),
        ("a,class\n1,x\n2,x\n", "needs two classes"),
        ("a,class\n", "holds nothing"),
        ('a,class\n"1,234",x\n2,y\n', "line 2: a is '1,234', whose comma"),
        ("a;class\n1,5;x\n2.5;y\n", "line 3: a is '2.5', but line 2 has the other decimal mark"),
        ("a,class\n" + "1,x\n" * 20 + "l2,y\n", "line 22: a is 'l2', among numbers"),
        ("a,class\n1,x,9\n", "line 2: 3 values under 2 headings"),
        ("a,A,class\n1,2,x\n", "stands twice"),
        ("a,class\n1e200,x\n2,y\n", "line 2: a is infinite"),
        ("a,class\n" + "".join(f"1,{number}\n" for number in range(300)), "over 200 different values.*regression"),
        ("", "no header"),
    ],
    ids=lambda value: value[:20],
)
def test_a_table_that_cannot_be_trusted_is_refused_with_its_cause(content, cause, learn):
    with pytest.raises(InputError, match=cause):
        learn(content).whole()


@pytest.mark.parametrize(
    ("rest", "line"),
    [
        ('1,x,"open\n2,y,ok\n', 3),
        ('1,x,"open\n', 3),
        ('1,x,"open', 3),
        ('1,x,"open\n2,y,ok\n3,y,"quoted, and closed"\n4,x,ok\n', 3),
        ('1,x,"two\nlines"\n"2,y,ok\n3,y,ok\n', 5),
        ('1,x,"open\n' + "2,y,ok\n" * 30_000, 3),
    ],
    ids=["middle", "last line", "no line end", "before another quote", "after a line break", "large file"],
)
def test_a_quote_that_is_never_closed_is_refused_with_its_line(rest, line, learn):
    with pytest.raises(InputError, match=f"line {line}: a quote .* is never closed"):
        learn("a,class,note\n0,y,ok\n" + rest)


def test_two_stray_quotes_that_swallow_rows_get_a_warning_and_a_line_break_in_a_value_does_not(learn):
    table = learn('a,class,note\n0,y,ok\n1,x,"open\n2,y,ok\n3,y,12"\n')
    assert table.rows == 2 and "lines 3 to 5 look like rows" in table.warnings[0]
    table = learn('a,class,note\n0,y,12" wide\n1,x,"two\nlines, ""quoted"""\n')
    assert table.warnings == [] and list(table.whole()[0].note) == ['12" wide', 'two lines, "quoted"']


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac-roman"])
def test_another_encoding_is_refused_with_the_option_that_reads_it(encoding, learn):
    content = "température,class\n1,gelé\n2,doux\n".encode(encoding)
    with pytest.raises(InputError, match=r"not UTF-8 text.*--encoding cp1252.*encoding = "):
        learn(content)
    inputs, labels = learn(content, encoding=encoding).whole()
    assert list(inputs) == ["température"] and list(labels) == ["gelé", "doux"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("cut.csv.gz", gzip.compress(CLEAN.encode())[:-12], "not a whole gzip file"),
        ("plain.csv.gz", CLEAN, "not a whole gzip file"),
        ("text.xlsx", CLEAN, "is no workbook"),
        ("text.parquet", CLEAN, "not a whole Parquet file"),
        ("tables.tar.gz", CLEAN, "unpack this first"),
    ],
    ids=["cut gzip", "no gzip", "no workbook", "no Parquet", "archive"],
)
def test_a_damaged_file_is_refused_with_its_cause(name, content, cause, learn):
    with pytest.raises(InputError, match=cause):
        learn(content, name)


def test_a_workbook_is_read_from_the_first_sheet_that_has_the_columns(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    for name in ("2025", "2026"):
        sheet = workbook.create_sheet(name)
        # A cell that holds a number has no thousands mark, whatever the typed ones beside it have.
        for row in (["Title"], [], [None, "a", "class"], [None, 1.125, 1], [None, "2,5", 2.0], [None, "#N/A", 1]):
            sheet.append(row)
    workbook.save(tmp_path / "book.xlsx")
    table = table_to_learn(tmp_path / "book.xlsx", "class")
    inputs, labels = table.whole()
    pd.testing.assert_series_equal(inputs.a, pd.Series([1.125, 2.5, np.nan], [4, 5, 6], name="a").rename_axis("line"))
    assert list(labels) == ["1", "2", "1"]
    assert len(table.warnings) == 1 and "only the sheet '2025' is read" in table.warnings[0]


@pytest.mark.parametrize(
    ("classes", "warned"),
    [
        (range(18, 80), True),
        (range(40, 52), True),
        ([f"{number / 4}" for number in range(6)], True),
        ([*range(18, 40), "40+"], True),
        (range(10), False),
        (range(1, 20), False),
        ([0.5, 1.5], False),
        ([f"c{number}" for number in range(40)], False),
    ],
)
def test_a_target_that_looks_like_a_quantity_gets_a_warning(classes, warned, learn):
    content = "a,class\n" + "".join(f"1,{name}\n" for name in classes)
    assert any("regression" in warning for warning in learn(content).warnings) == warned
    assert learn(content, text=["class"]).warnings == []
