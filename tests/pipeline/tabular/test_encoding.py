import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import TemplateClassifier
from onmar.pipeline.tabular.encoding import Encoding

CODES = [1, 2, 3] * 10
COLUMNS = {
    "integers": pd.Series(CODES),
    "floats": pd.Series([*CODES, None]),
    "nullable": pd.Series([*CODES, None], dtype="Int64"),
    "objects": pd.Series([*CODES, pd.NA], dtype=object),
    "text": pd.Series(CODES).astype(str),
    "floats as text": pd.Series([*CODES, None]).astype("string"),
    "category": pd.Series(CODES, dtype="category"),
    "category with a gap": pd.Series([*CODES, None], dtype="category"),
    "category of floats": pd.Series([*CODES, None]).astype("category"),
}


@pytest.mark.parametrize("trained_on", [name for name in COLUMNS if "category" in name or "text" in name])
def test_a_code_means_the_same_with_or_without_a_missing_value(trained_on):
    table = COLUMNS[trained_on].to_frame("code")
    labels = list(itertools.islice(itertools.cycle("abc"), len(table)))
    model = TemplateClassifier("Tree", random_state=0).fit(table, labels)
    for name, column in COLUMNS.items():
        assert list(model.predict(column.to_frame("code"))[:30]) == labels[:30], name


def test_an_encoding_that_was_saved_with_codes_as_floats_still_knows_them():
    table = COLUMNS["category of floats"].to_frame()
    encoding = Encoding.of(table)
    saved = replace(encoding, shares={0: {name and f"{name}.0": share for name, share in encoding.shares[0].items()}})
    np.testing.assert_array_equal(saved(table), encoding(table))


def test_a_missing_value_does_not_turn_a_column_of_numbers_into_categories():
    table = pd.DataFrame({"level": pd.Series([0.5, 1.5, 2.5, pd.NA] * 5, dtype=object)})
    assert TemplateClassifier("Tree").fit(table, list("aabb") * 5).encoding_.shares == {}
