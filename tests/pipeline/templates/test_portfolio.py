import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine, make_friedman1

from onmar.pipeline import InputError, TemplateSearchClassifier, TemplateSearchRegressor
from onmar.pipeline.templates import search
from onmar.pipeline.templates.metadatabase import Metadatabase, row_hashes, statistics
from onmar.pipeline.templates.portfolio import Experience, learned, portfolio
from onmar.pipeline.templates.text import parse

from support import ROOT

IRIS = load_iris(return_X_y=True)
ERRORS = np.random.default_rng(0).normal(size=(3, 500))


def experience(errors, seconds=None):
    return Experience("regressor", dict.fromkeys(errors, 1.0) | (seconds or {}), errors)


@pytest.mark.parametrize("role", ["classifier", "regressor"])
@pytest.mark.parametrize("rows", [100, 10_000])
def test_each_shipped_portfolio_holds_different_templates_of_its_role(role, rows):
    assert len(set(portfolio(role, rows))) == 24 and {each.role for each in portfolio(role, rows)} == {role}


def test_a_portfolio_prefers_a_complement_to_a_better_copy():
    table = experience({"best": ERRORS[0], "copy": 1.01 * ERRORS[0], "other": 1.2 * ERRORS[1]})
    assert learned([table], 3)[:2] == ["best", "other"]


def test_of_two_equal_templates_the_quicker_comes_first():
    errors = {"dear": ERRORS[0], "quick": ERRORS[1], "poor": 3 * ERRORS[2]}
    assert learned([experience(errors, {"dear": 10.0})], 1) == ["quick"]
    assert learned([experience(errors, {"quick": 10.0})], 1) == ["dear"]


def test_every_table_gets_its_specialist_even_if_others_never_tried_it():
    tables = [experience({"shared": ERRORS[0], name: 0.3 * ERRORS[1]}) for name in "ab"]
    assert learned(tables, 2, np.array([1, 5])) == ["b", "a"]


def memory_of(folder, inputs, targets):
    table, role = pd.DataFrame(inputs), "regressor" if targets.dtype == float else "classifier"
    return Metadatabase(folder, role, row_hashes(table), statistics(table, inputs, targets))


def test_a_search_is_never_seeded_from_the_same_rows_unless_it_asks(few_candidates, tmp_path):
    TemplateSearchClassifier(3600, 1, 0, metadatabase=tmp_path).fit(*IRIS)
    again = memory_of(tmp_path, IRIS[0][::-3, ::-1], IRIS[1][::-3])  # Some of its rows, in another order of columns.
    assert again.seeds(same_data=False) == [] and again.seeds(same_data=True)
    seeds = memory_of(tmp_path, *load_wine(return_X_y=True)).seeds(same_data=False)
    assert seeds and set(map(str, seeds)) <= set(pd.read_parquet(tmp_path).template)


def test_what_one_regression_found_is_trained_on_the_next_table_without_a_search(tmp_path, monkeypatch):
    def fitted(seed, first):
        monkeypatch.setattr(search, "portfolio", lambda role, rows: [parse(text, role) for text in first])
        model = TemplateSearchRegressor(generations=0, random_state=0, metadatabase=tmp_path)
        return model.fit(*make_friedman1(300, 5, random_state=seed))

    fitted(0, ["Linear", "Polynomial(degree=3)"])
    assert "Polynomial(degree=3)" in fitted(1, ["Linear"]).template_
    assert memory_of(tmp_path, *IRIS).seeds(same_data=False) == []


def test_near_tables_count_for_more_and_a_damaged_record_is_named(tmp_path):
    own, near, far = (
        make_friedman1(rows, columns, random_state=rows) for rows, columns in [(99, 5), (98, 5), (900, 30)]
    )
    memory_of(tmp_path, *near).add(experience({"Linear": ERRORS[0], "Sine": 0.7 * ERRORS[1]}), near[1])
    memory_of(tmp_path, *far).add(experience({"Linear": ERRORS[0], "Sigmoid": 0.65 * ERRORS[1]}), far[1])
    assert str(memory_of(tmp_path, *own).seeds(same_data=False)[0]) == "Sine"
    assert str(memory_of(tmp_path, *make_friedman1(901, 30, random_state=0)).seeds(same_data=False)[0]) == "Sigmoid"
    (tmp_path / "cut.parquet").write_bytes(b"PAR1")
    with pytest.raises(InputError, match=r"cut\.parquet is not a whole record"):
        memory_of(tmp_path, *own).seeds(same_data=False)


@pytest.mark.parametrize("table", [IRIS, make_friedman1(60, 6, random_state=1)], ids=["classes", "numbers"])
def test_records_of_format_2_seed_a_search(table, tmp_path):
    shutil.unpack_archive(ROOT / "tests/stored/metadatabase-2.zip", tmp_path)
    memory = memory_of(tmp_path, *table)
    recorded = pd.read_parquet(tmp_path).query("role == @memory.role").template
    seeds = memory.seeds(same_data=False)
    assert len(seeds) > 1 and set(map(str, seeds)) <= set(recorded)


def test_another_target_or_a_fit_without_a_search_erases_no_record(few_candidates, tmp_path):
    inputs, labels = IRIS
    TemplateSearchClassifier(3600, 2, 0, metadatabase=tmp_path).fit(inputs, labels)
    (record,) = tmp_path.iterdir()
    before = record.read_bytes()
    TemplateSearchClassifier(3600, 0, 1, metadatabase=tmp_path).fit(inputs, labels)
    TemplateSearchClassifier(3600, 1, 0, metadatabase=tmp_path).fit(inputs, labels > 0)
    assert record.read_bytes() == before and len(list(tmp_path.iterdir())) == 2


def test_a_template_that_predicts_exactly_as_an_earlier_one_is_not_kept(monkeypatch):
    texts = ["FeatureMachine(centres=500)", "FeatureMachine(centres=900)", "Tree"]  # Iris has fewer rows than that.
    monkeypatch.setattr(search, "portfolio", lambda role, rows: [parse(text, role) for text in texts])
    listed = TemplateSearchClassifier(3600, 1, 0).fit(*IRIS).leaderboard_.template
    assert listed.str.contains("centres=500").any() and not listed.str.contains("centres=900").any()
