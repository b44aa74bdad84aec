import pytest

from onmar.pipeline.common.errors import unknown
from onmar.pipeline.common.formatting import inert

KEYS = ["limit", "runs", "label_column", "NaiveBayes"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("limt", "limit"),
        ("rnus", "runs"),
        ("label", "label_column"),
        ("Label-Column", "label_column"),
        ("naivebays", "NaiveBayes"),
    ],
)
def test_a_misspelling_gets_a_suggestion(typed, meant):
    assert unknown("key", typed, KEYS).endswith(f"did you mean {meant!r}?")


@pytest.mark.parametrize("typed", ["split", "rounds_", "time_column"])
def test_another_word_gets_the_list(typed):
    assert unknown("key", typed, KEYS).endswith("choose from NaiveBayes, label_column, limit, runs")


@pytest.mark.parametrize(
    "label", ["+", "-", "++", "+/-", "=", "@", "-1", "+.5", "-1e-3", "-1,5", "-5%", "A+", "<=50K", -1]
)
def test_a_label_that_no_spreadsheet_would_run_is_written_as_it_is(label):
    assert inert(label) == label


@pytest.mark.parametrize("label", ["=1+1", "=no", "+A1", "-1+2", "-ve", "@SUM(A1)", "\t=1", "-2+3+cmd|' /C calc'!A0"])
def test_a_formula_is_written_as_text(label):
    assert inert(label) == f"'{label}"
