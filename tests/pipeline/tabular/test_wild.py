import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import TemplateClassifier, TemplateRegressor
from onmar.pipeline.tabular.wild import Fence

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"level": RNG.normal(50, 10, 500), "noise": RNG.normal(size=500)})
HIGH = TABLE.level > 50


def spoiled(values, *wild):
    values = np.array(values, float)
    values[7 : 7 + len(wild)] = wild
    return values


@pytest.mark.parametrize("template", ["Tree", "KNN", "Logistic", "Blend(folds=2){1 * GradientBoosting(rounds=8)}"])
@pytest.mark.parametrize("wild", [[1e20], [-9999], [1.7e308, -1.7e308], [1e20, 1e9, -9999], [-9999] * 30])
def test_wild_cells_do_not_flatten_their_column_and_a_warning_names_it(template, wild):
    table = TABLE.assign(level=spoiled(TABLE.level, *wild))
    with pytest.warns(UserWarning, match="level is .* in row 7, far outside"):
        model = TemplateClassifier(template, 0).fit(table[:400], HIGH[:400])
    assert model.score(TABLE[400:], HIGH[400:]) > 0.9


def test_a_wild_cell_in_a_new_row_gets_a_warning_and_a_prediction_of_the_usual_size():
    model = TemplateRegressor("Polynomial").fit(TABLE, TABLE.level)
    with pytest.warns(UserWarning, match=r"level is 1e\+20 in row 7"):
        predicted = model.predict(TABLE.assign(level=spoiled(TABLE.level, 1e20, 200)))
    assert TABLE.level.max() < predicted[7] < 100 and predicted[8] > 150


def test_a_wild_target_does_not_ruin_the_others():
    with pytest.warns(UserWarning, match=r"target y is 1e\+40 in row 7"):
        model = TemplateRegressor("Linear").fit(TABLE, spoiled(TABLE.level, 1e40))
    assert model.score(TABLE, TABLE.level) > 0.99


def test_a_date_that_stands_for_never_is_wild():
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(100), "D")).astype(str)
    with pytest.warns(UserWarning, match="day has 2200-12-31"):
        model = TemplateRegressor("Linear").fit(days.where(days.index != 99, "2200-12-31").to_frame("day"), range(100))
    assert model.score(days.to_frame("day"), range(100)) > 0.98


@pytest.mark.parametrize(
    "values",
    [
        RNG.lognormal(0, 2, 2000),
        RNG.pareto(1.5, 2000),
        np.r_[np.zeros(500), 0.01, 0.02, 40],
        np.r_[np.zeros(500), 1e9],
        np.r_[RNG.normal(0, 1, 600), RNG.normal(1000, 1, 400)],
        1e15 + np.arange(50),
        np.array([1, 2, 900]),
        np.ones(5),
        np.full(3, np.nan),
    ],
)
def test_long_tails_sparse_columns_and_clusters_are_left_alone(values):
    np.testing.assert_array_equal(Fence.of(values).tamed(values), values)


@pytest.mark.parametrize("values", [[1, 2, 3], [0, 1] * 100, [0] * 100 + [1] * 3, 1e-30 * RNG.random(50)])
def test_an_absurd_value_is_wild_in_any_column_that_varies(values):
    values = np.r_[values, 1e20]
    assert list(np.flatnonzero(Fence.of(values).is_wild(values))) == [len(values) - 1]
