"""What a search says of its candidates and of the columns."""

import pickle

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import TemplateSearchClassifier, TemplateSearchRegressor
from onmar.pipeline.templates.deadline import check_deadline
from onmar.pipeline.templates.features import Features
from onmar.pipeline.templates.importance import Shuffling
from onmar.pipeline.templates.modern import Rows
from onmar.pipeline.templates.preparation import Preparation
from onmar.pipeline.templates.text import parse

pytestmark = pytest.mark.usefixtures("few_candidates")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "town": RNG.choice(["Oslo", "Pune", "Lima"], 600),
        "size": RNG.normal(size=600),
        "shop": RNG.choice([f"s{number}" for number in range(40)], 600),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(9000, size=600), "h"),
        "age": np.where(RNG.random(600) < 0.2, np.nan, RNG.normal(size=600)),
    }
)


@pytest.mark.parametrize("name", TABLE)
def test_each_input_is_traced_to_the_column_that_changes_it(name):
    preparation = Preparation.of(TABLE, {})
    features = Features.of(preparation(TABLE, {}))
    before, after = (
        features(preparation(each, {})) for each in (TABLE, TABLE.assign(**{name: TABLE[name].array[::-1]}))
    )
    sources = TABLE.columns[preparation.sources()][features.sources()]
    assert list((before != after).any(axis=0)) == list(sources == name)


def test_importances_are_those_worked_out_on_paper_and_the_model_holds_no_rows():
    targets = 2 * TABLE["size"] + 2 * TABLE.age.isna()
    found = TemplateSearchRegressor(3600, 1, 0).fit(TABLE, targets)
    # Swapping a term for an independent copy adds twice its variance to the squared error.
    expected = pd.Series({"size": 2 * 4, "age": 2 * 4 * 0.16}).reindex(found.importances_.index, fill_value=0)
    assert list(found.importances_.index[:2]) == ["size", "age"]
    np.testing.assert_allclose(found.importances_, expected / targets.var(), rtol=0.25, atol=0.01)
    assert len(pickle.dumps(found._findings)) < 2000


def test_a_column_that_is_only_memorised_has_no_importance():
    labels = RNG.integers(2, size=600)
    assert TemplateSearchClassifier(3600, 1, 0).fit(TABLE, labels).importances_.abs().max() < 0.03


def test_with_no_time_the_importances_are_unknown():
    def predict(inputs):
        check_deadline()
        return inputs[:, 0]

    shuffling = Shuffling(Rows(np.eye(20), np.arange(20.0)), list("ab" * 10), 0)
    assert np.isnan(list(shuffling.importances([(predict, np.arange(20))], -np.inf, False).values())).all()


def test_the_leaderboard_lists_the_blends_members_by_their_score_in_the_targets_unit():
    found = TemplateSearchRegressor(3600, 1, 0).fit(TABLE[["size"]], 1000 * np.sin(2 * TABLE["size"]))
    board, blend = pickle.loads(pickle.dumps(found)).leaderboard_, parse(found.template_, "regressor")
    assert list(board) == ["template", "score", "weight", "seconds", "rows"] and board.score.is_monotonic_increasing
    members = board[board.weight > 0].set_index("template").weight.to_dict()
    assert members == dict(zip(map(str, blend.children), blend.weights, strict=True))
    assert board.score[0] >= found.cv_score_ - 0.01 > board.score[0] / 2 > 10
    assert not hasattr(TemplateSearchRegressor(), "leaderboard_")
