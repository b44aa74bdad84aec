import re

import arff
import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import InputError
from onmar.pipeline.tabular.header import column_name
from onmar.pipeline.tabular.schema import NumberColumn, TextColumn
from onmar.pipeline.tabular.table import table_to_learn, table_to_predict

HEADER = """% A note
@RELATION 'a test'
@attribute\tlevel\tREAL % in metres
@attribute 'home town' {Oslo, 'New York', "5% {or}, so"} % {not, these}
@ATTRIBUTE class{on,off}
@DATA % from here
"""
EXPECTED = pd.DataFrame(
    {"level": [0, np.nan, -2.5], "home_town": pd.array(["new york", "oslo", "5% {or}, so"], "string")}
)
ROWS = {
    "plain": "0,'New York',on\n?,Oslo,off\n-2.5,'5% {or}, so',on\n",
    "comments": "0,'New York',on % it's, so\n% ?,?,?\n?,Oslo,off%again\n\n-2.5,'5% {or}, so',on\t%\n",
    "tabs and spaces": "+0.\t'New York'\ton\n? Oslo  off\n-.25e1 ,\t\"5% {or}, so\", on\n",
    "trailing commas": "0,'New York',on,\n?,Oslo,off,\n-2.5,'5% {or}, so',on,\n",
    "sparse": "{1 'New York'}\n{0 ?, 2 off} % a note\n{ 0 -2.5,1 '5% {or}, so', 2 on }\n",
    "weights": "0,'New York',on,{1}\n{0 ?, 2 off}, {0.5}\n-2.5,'5% {or}, so',on {3} % heavy\n",
    "not quite Weka's": "0,New York,ON\n,Oslo,off\n-2.5,'5% {or}, so',on\n",
}


@pytest.mark.parametrize("kind", ROWS)
def test_each_way_to_write_rows_gives_the_same_table(kind, learn):
    table = learn(HEADER + ROWS[kind], "table.arff")
    inputs, labels = table.whole()
    pd.testing.assert_frame_equal(inputs.reset_index(drop=True), EXPECTED)
    assert list(labels) == ["on", "off", "on"]
    assert ["weights are ignored" in warning for warning in table.warnings] == ([True] if kind == "weights" else [])


def test_dates_and_strings_are_categories_and_only_a_bare_question_mark_is_missing(learn):
    content = """@relation r
@attribute day date "yyyy-MM-dd HH:mm"
@attribute note string
@attribute class {10%,
  50%}
@data
"2026-01-31 12:00",'it\\'s',10%
?,'?',50%
'2026-01-31 12:00',?,50%
"""
    inputs, labels = learn(content, "table.arff").whole()
    assert list(inputs.day.fillna("missing")) == ["2026-01-31 12:00", "missing", "2026-01-31 12:00"]
    assert list(inputs.note.fillna("missing")) == ["it's", "?", "missing"]
    assert list(labels) == ["10%", "50%", "50%"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (HEADER + "1,Oslo\n", "line 7: 2 values for 3 attributes"),
        (HEADER + "1,Oslo,of\n", "line 7: class does not declare .* did you mean 'off'"),
        (HEADER + "1,'New York,on\n", "line 7: the quote .* is never closed"),
        (HEADER + "{3 on}\n", "line 7: '3' is not the index of an attribute"),
        (HEADER + "{0 1, 0 2}\n", "line 7: the index 0 stands twice"),
        (HEADER + "{0 1, 2 on\n", "line 7: a sparse row holds pairs"),
        (HEADER + "1,Oslo,on,{x}\n", "line 7: the weight 'x' is not a number"),
        (HEADER.replace("{on,off}", "{on,off"), "line 5: .* no closing brace"),
        (HEADER.replace("REAL", "relational"), "line 3: level is a relational attribute"),
        ("a,class\n1,x\n", "no @data line"),
    ],
    ids=lambda value: value[-16:],
)
def test_a_broken_file_is_refused_with_its_line(content, cause, learn):
    with pytest.raises(InputError, match=cause):
        learn(content, "table.arff")


def test_real_files_have_the_values_that_liac_arff_finds(real_data):
    paths = sorted(real_data.rglob("*.arff"))
    assert paths
    for path in paths:
        theirs = arff.loads(re.sub(r"integer \[.*\]", "integer", path.read_text()))  # It cannot read a range.
        names = [column_name(name) for name, _ in theirs["attributes"]]
        expected = pd.DataFrame(theirs["data"], columns=names)
        nominal = {
            name: kind for name, (_, kind) in zip(names, theirs["attributes"], strict=True) if isinstance(kind, list)
        }
        if names[-1] in nominal:
            inputs, labels = table_to_learn(path, names[-1]).whole()
            expected = expected.dropna(subset=names[-1])
            assert list(labels) == list(expected[names[-1]]), path
        else:  # A table for regression has no classes to learn.
            schema = {name: TextColumn() if name in nominal else NumberColumn() for name in names}
            inputs = pd.concat(table_to_predict(path, schema).inputs())
        for name, column in inputs.items():
            if name in nominal:  # The same rows are missing, and the same rows are alike.
                assert list(pd.factorize(column)[0]) == list(pd.factorize(expected[name])[0]), (path, name)
            else:
                np.testing.assert_array_equal(column, expected[name].astype(float), f"{path}: {name}")
