"""The way that a table is written down does not change what is learned from it."""

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import TemplateClassifier, TemplateRegressor, TemplateSearchRegressor
from onmar.pipeline.templates import search
from onmar.pipeline.templates.grammar import KINDS
from onmar.pipeline.templates.text import parse

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
REGRESSORS = [name for name, kind in KINDS.items() if kind.role == "regressor"]
_SMALL = {"rounds": 8, "trees": 5, "members": 2, "folds": 2, "centres": 50, "iterations": 15, "units": 8}


def small(name):
    kind = KINDS[name]
    child = {"classifier": "RandomForest(trees=5)", "regressor": "ExtraTreesRegressor(trees=5)"}.get(kind.below)
    given = ", ".join(f"{key}={value}" for key, value in _SMALL.items() if key in kind.parameters)
    return name + f"({given})" * bool(given) + (f"{{{child}{f'; {child}' * kind.judged}}}" if child else "")


def random_table(seed, rows=90):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": rng.normal(size=rows),
            "age": np.where(rng.random(rows) < 0.1, np.nan, rng.integers(18, 40, rows)),
            "town": rng.choice(["Oslo", "Pune", "Lima"], rows),
            "shop": rng.choice([f"s{number}" for number in range(20)], rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9000, size=rows), "h"),
            "wait": pd.to_timedelta(rng.integers(5000, size=rows), "s"),
        }
    )
    return table, (np.sin(table["size"]) + (table.town == "Oslo") + 0.1 * rng.normal(size=rows)).to_numpy(), rng


def outputs(name, table, targets, new):
    if name in REGRESSORS:
        return TemplateRegressor(small(name), 0).fit(table, targets).predict(new)
    return TemplateClassifier(small(name), 0).fit(table, targets > 0.3).predict_proba(new)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(KINDS)))
def test_the_order_of_the_columns_changes_nothing(seed, name):
    table, targets, rng = random_table(seed)
    if seed % 2:
        table.columns = rng.permutation(20)[:6]
    table = table.iloc[:, np.sort(rng.permutation(6)[:4])]
    first, second = (table.iloc[:, rng.permutation(4)] for _ in range(2))
    expected = outputs(name, table[:70], targets[:70], table[70:])
    np.testing.assert_array_equal(outputs(name, first[:70], targets[:70], second[70:]), expected)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(REGRESSORS)))
def test_a_targets_unit_and_offset_change_nothing(seed, name):
    table, targets, rng = random_table(seed)
    table, targets = table[["size", "age"]], targets.round(3)
    expected = outputs(name, table[:70], targets[:70], table[70:])
    for unit, offset in (10 ** rng.uniform(-200, -5), 0), (10 ** rng.uniform(5, 200), -3), (1, 273.15):
        found = outputs(name, table[:70], unit * (targets[:70] + offset), table[70:])
        np.testing.assert_allclose(found / unit - offset, expected, atol=1e-6)


@pytest.mark.parametrize("name", ["GradientBoostingRegressor", "DeepNetworkRegressor", "BlendRegressor{1 * Linear}"])
def test_an_offset_beyond_single_precision_is_learned(name):
    inputs = np.random.default_rng(0).random((300, 1))
    targets = 1e12 + inputs[:, 0]
    assert TemplateRegressor(name, 0).fit(inputs[:200], targets[:200]).score(inputs[200:], targets[200:]) > 0.95


@pytest.mark.parametrize("scoring", ["rmse", "mae", "r2"])
def test_a_search_finds_the_same_in_any_unit_and_scores_in_that_unit(scoring, monkeypatch):
    monkeypatch.setattr(search, "GENERATION", 2)
    monkeypatch.setattr(search, "portfolio", lambda role, rows: [parse(text, role) for text in ("Linear", "Sine")])
    table, targets, _ = random_table(0)
    usual, tiny = (
        TemplateSearchRegressor(3600, 1, 0, scoring=scoring).fit(table, each)
        for each in (targets, 1e-9 * (targets + 7))
    )
    assert tiny.template_ == usual.template_
    assert tiny.cv_score_ / (1 if scoring == "r2" else 1e-9) == pytest.approx(usual.cv_score_)
    if scoring == "rmse":
        assert 0.5 < usual.cv_score_ / np.std(usual.predict(table) - targets) < 3


@pytest.mark.parametrize("unit", [1e-250, 1e-9, 1e250])
@pytest.mark.parametrize("name", ["KNN", "Blend"])
def test_an_inputs_unit_changes_nothing(name, unit):
    table, targets, _ = random_table(0)
    scaled = table.assign(size=unit * table["size"])
    np.testing.assert_allclose(outputs(name, scaled, targets, scaled), outputs(name, table, targets, table), atol=1e-5)


@pytest.mark.parametrize(("seed", "name"), list(enumerate(["KNN", "Stacking", "DeepNetwork", "Blend"])))
def test_other_predictions_change_nothing(seed, name):
    table, targets, rng = random_table(seed)
    model = TemplateClassifier(small(name), 0).fit(table, targets > 0.3)
    expected, other = model.predict_proba(table), random_table(seed + 10)[0].assign(town="Rome", size=1e30)
    rows = rng.permutation(len(table))[:20]
    with pytest.warns(UserWarning, match="size is 1e"):
        together = model.predict_proba(pd.concat([other, table.iloc[rows]]))
    np.testing.assert_allclose(together[len(other) :], expected[rows], atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(table[:1]), expected[:1], atol=1e-6)
    np.testing.assert_array_equal(model.predict_proba(table), expected)
