import pandas as pd
import pytest

from onmar.pipeline import InputError
from onmar.pipeline.tabular.schema import NumberColumn
from onmar.pipeline.tabular.table import table_to_learn, table_to_predict

COMMA, POINT = NumberColumn(","), NumberColumn(".")


def predicted(path, **columns):
    table = table_to_predict(path, columns)
    return pd.concat(table.inputs()).a.tolist(), table.warnings


def test_a_column_of_mostly_numbers_is_never_taken_for_text_in_silence(learn):
    table = learn("a,b,class\n1,20.5-,x\n2,\uff15,y\n#DIV/0!,1,y\n")
    assert list(table.whole()[0].b) == [-20.5, 5, 1]
    assert "a is mostly numbers, but is read as text: line 4" in table.warnings[0]


def test_points_that_could_mark_thousands_get_a_warning_unless_the_file_settles_them(learn):
    table = learn("a;b;class\n1.250;1;x\n980;2;y\n")
    assert list(table.whole()[0].a) == [1.25, 980] and table.columns["a"] == POINT
    assert "every point in a" in table.warnings[0] and "read as decimal points" in table.warnings[0]
    for other, expected in (("0.5", 1.25), ("0,5", 1250)):
        table = learn(f"a;b;class\n1.250;{other};x\n980;2;y\n")
        assert table.whole()[0].a.iloc[0] == expected and table.warnings == []


def test_numbers_that_a_file_stores_as_numbers_are_never_in_doubt(learn, tmp_path):
    arff = learn("@attribute a real\n@attribute class {x,y}\n@data\n1.250,x\n980,y\n", "table.arff")
    pd.DataFrame({"a": [1.25, 980], "class": ["x", "y"]}).to_parquet(tmp_path / "table.parquet")
    for table in (arff, table_to_learn(tmp_path / "table.parquet", "class")):
        assert list(table.whole()[0].a) == [1.25, 980] and table.warnings == []
    assert predicted(arff.path, a=COMMA) == ([1.25, 980], [])


def test_new_rows_are_read_with_the_decimal_mark_of_training(learn, saved):
    assert learn("a;b;class\n1.808,26;7;x\n616,63;8;y\n").columns == {"a": COMMA, "b": COMMA}
    assert predicted(saved("a;b\n2.500;u\n700;v\n"), a=COMMA) == ([2500, 700], [])
    assert predicted(saved("a;b\n2,500;u\n700;v\n"), a=COMMA) == ([2.5, 700], [])
    assert predicted(saved("a;b\n2,500;u\n1.250;v\n"), a=POINT) == ([2500, 1.25], [])


def test_new_rows_that_were_saved_with_the_other_mark_are_never_misread_in_silence(saved):
    assert predicted(saved("a\n2.5\n700\n"), a=COMMA) == ([2.5, 700], [])
    values, warnings = predicted(saved("a\n2.5\n1.250\n"), a=COMMA)
    assert values == [2.5, 1.25] and "a had a decimal comma in training, but line 2" in warnings[0]
    with pytest.raises(InputError, match="line 2: a is '1,250', which can be read in two ways"):
        predicted(saved("a;b\n1,250;0,5\n"), a=POINT, b=POINT)
    with pytest.raises(InputError, match="line 3: a is 'many', but the model was trained on numbers"):
        predicted(saved("a\n1\nmany\n"), a=POINT)
