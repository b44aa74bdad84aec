"""A table of results keeps the stopping rule of its experiment."""

import pandas as pd
import pytest

from onmar.analysis.loading.from_table import study_of_table
from onmar.analysis.statistics.results_tables import main_results
from onmar.pipeline import InputError

RULE = {"stopping_looks": "10 20 30", "stopping_reference": "static", "stopping_margin": 2.5}


def table(tmp_path, **columns):
    rows = [("cnn", "digits", name, run, 0.5 + run / 100) for name in ("baseline", "static") for run in range(20)]
    frame = pd.DataFrame(rows[:30], columns=["application", "dataset", "approach", "run", "test_accuracy"])
    frame.assign(**columns).to_csv(tmp_path / "results.csv", index=False)
    return tmp_path / "results.csv"


def test_the_looks_widen_the_intervals_and_a_stopped_approach_is_not_missing(tmp_path):
    plain, sequential = study_of_table(table(tmp_path)), study_of_table(table(tmp_path, **RULE))
    assert (main_results(sequential).high > main_results(plain).high).all()
    assert (sequential.reference, sequential.margin) == ("static", 2.5)
    assert "seem to be missing" in plain.gaps[0] and not sequential.gaps
    assert "static (10 of 20)" in study_of_table(table(tmp_path, **RULE | {"stopping_looks": "12 30"})).gaps[0]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"stopping_looks": "often"}, "line 2: stopping_looks is 'often'"),
        ({"stopping_looks": "10 15"}, "has a run 19"),
        ({"stopping_looks": ["10 30"] * 29 + ["30"]}, "lines 2 and 31 must have the same stopping_looks"),
        ({"stopping_reference": "pbt"}, "no such approach"),
        ({"stopping_margin": ""}, "stopping_margin is ''"),
    ],
)
def test_a_rule_that_cannot_be_read_is_refused(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        study_of_table(table(tmp_path, **RULE | columns))
