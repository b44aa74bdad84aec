import pandas as pd
import pytest

from onmar.pipeline.tabular.table import table_to_learn, table_to_predict

NAMES = ["AA", "Aa", "aa", "NA", "null", "1", "1.0", "a b", "a  b"]


def categories(table):
    return [None if pd.isna(value) else value for value in pd.concat(table.inputs()).a]


@pytest.fixture(params=["arff", "parquet"])
def declaring(request, learn, tmp_path):
    """Makes a table whose input and target both declare these names, and hold each once. One input is missing."""

    def make(names):
        if request.param == "parquet":
            columns = {"a": pd.Categorical([*names, None]), "class": pd.Categorical([*names, names[0]])}
            pd.DataFrame(columns).to_parquet(tmp_path / "table.parquet")
            return table_to_learn(tmp_path / "table.parquet", "class")
        listed = ",".join(f"'{name}'" for name in names)
        rows = "".join(f"'{name}','{name}'\n" for name in names)
        return learn(
            f"@attribute a {{{listed}}}\n@attribute class {{{listed}}}\n@data\n{rows}?,{names[0]}", "table.arff"
        )

    return make


def test_declared_names_are_exact_in_training_and_in_new_rows(declaring, saved):
    table = declaring(NAMES)
    inputs, labels = table.whole()
    assert list(inputs.a[:-1]) == list(labels[:-1]) == NAMES and pd.isna(inputs.a.iloc[-1]) and table.warnings == []
    new = table_to_predict(saved("a,b\nAa,1\nNA,1\nn/a,1\n1.0,1\naA,1\n"), table.columns)
    assert categories(new) == ["Aa", "NA", None, "1.0", "aA"]
    assert "a has 1 value that the model never saw in training: 'aA'" in new.warnings[0]


def test_where_case_tells_no_declared_names_apart_new_rows_may_have_any(declaring, saved):
    table = declaring(["EU", "NA", "2.0"])
    assert table.target.sizes == {"EU": 2, "NA": 1, "2.0": 1}
    new = table_to_predict(saved("a,b\neu,1\nNA,1\n2,1\n?,1\n"), table.columns)
    assert categories(new) == categories(table_to_predict(table.path, table.columns)) and new.warnings == []


def test_typed_spellings_merge_with_a_warning_and_text_keeps_them_apart(learn, saved):
    content = "a,class\nT,Yes\nt,yes\nT,no\nV\u00f6gel,no\nVo\u0308gel,no\n"
    merged = learn(content)
    assert merged.whole()[0].a.nunique() == 2 and merged.target.sizes == {"Yes": 2, "no": 3}
    assert "in class," in merged.warnings[0] and ": 'Yes' and 'yes'." in merged.warnings[0]
    assert ": 'T' and 't'." in merged.warnings[1] and "--text a" in merged.warnings[1]

    apart = learn(content, text=["A", "class"])
    assert apart.whole()[0].a.nunique() == 3 and apart.target.sizes == {"Yes": 1, "yes": 1, "no": 3}
    assert apart.warnings == []
    assert categories(table_to_predict(saved("a\nt\nT\n"), apart.columns)) == ["t", "T"]


def test_a_code_is_one_category_whether_or_not_a_missing_value_made_it_a_float(learn, tmp_path):
    table = learn("a,class\n2,x\n123456789012,y\n", text=["a"])
    pd.DataFrame({"a": [2, 123456789012]}).to_parquet(tmp_path / "integers.parquet")
    floats = pd.DataFrame({"a": [2, 123456789012, None], "b": 0})
    floats.to_parquet(tmp_path / "floats.parquet")
    floats.to_csv(tmp_path / "floats.csv")
    floats.to_excel(tmp_path / "floats.xlsx")
    for name in ("integers.parquet", "floats.parquet", "floats.csv", "floats.xlsx"):
        assert categories(table_to_predict(tmp_path / name, table.columns))[:2] == ["2", "123456789012"]


def test_a_stray_full_stop_gets_a_warning_and_a_class_keeps_its_accents_as_they_are_encoded(learn):
    # The order of the classes' names enters a dataset's fingerprint.
    table = learn("a,class\nOslo,e\u0301cole\nOslo.,fable\nOslo,\u00e9cole\n")
    assert table.target.sizes == {"e\u0301cole": 2, "fable": 1}
    assert len(table.warnings) == 1 and "different values: 'Oslo' and 'Oslo.'" in table.warnings[0]


def test_a_typed_na_under_the_target_is_named_when_its_rows_are_left_out(learn):
    target = learn("a,class\n1,EU\n2,NA\n3,\n4,SA\n").target
    assert target.unlabelled_in_words() == "2 rows with nothing under class (counting 'NA' as nothing)"
