import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import TemplateClassifier
from onmar.pipeline.templates import modern
from onmar.pipeline.templates.features import TargetEncoding
from onmar.pipeline.templates.groups import grouped, inner_folds

RNG = np.random.default_rng(0)
GROUPS = RNG.permutation(np.arange(240) // 8)
# The first column tells a row's group.
TABLE = pd.DataFrame({"a": GROUPS + 0.5, "b": RNG.normal(size=240)})
LABELS = RNG.integers(2, size=30)[GROUPS]
BOOSTED = "GradientBoosting(rounds=4)"


@pytest.fixture
def shared_groups(monkeypatch):
    """For each model that stops early, how many groups it both learns from and stops by."""
    found, rounds = [], modern.GradientBoosting._rounds

    def watched(self, train, held):
        found.append(len(np.intersect1d(train.inputs[:, 0], held[:, 0])))
        return rounds(self, train, held)

    monkeypatch.setattr(modern.GradientBoosting, "_rounds", watched)
    return found


@pytest.mark.parametrize(
    "template",
    [
        BOOSTED,
        f"Blend(folds=2){{1 * {BOOSTED}}}",
        f"Blend(folds=2){{1 * Bagging(members=2){{{BOOSTED}}}}}",
        f"Stacking(members=2){{{BOOSTED}; Tree}}",
        f"CascadeGen(members=2){{{BOOSTED}}}",
        "ClassifierModel{GradientBoostingRegressor(rounds=4)}",
    ],
)
def test_no_model_stops_early_by_a_group_that_it_learns_from(template, shared_groups):
    TemplateClassifier(template, 0).fit(TABLE, LABELS)
    assert min(shared_groups) > 0
    shared_groups.clear()
    TemplateClassifier(template, 0).fit(TABLE, LABELS, GROUPS)
    assert max(shared_groups) == 0


@pytest.mark.parametrize(
    "how", [["--template", BOOSTED], ["--template", f"Blend{{1 * {BOOSTED}}}", "--shard-rows", 100]]
)
def test_nor_does_a_member_of_the_commands_model(how, shared_groups, onmar, tmp_path):
    TABLE.assign(Client=GROUPS, y=LABELS).to_csv(tmp_path / "a.csv", index=False)
    fit = "templates", "fit", tmp_path / "a.csv", "--target", "y", "--workers", 1, "--out", tmp_path / "model"
    assert onmar(*fit, "--group", "Client", *how)[0] == 0
    assert len(shared_groups) > 1 and max(shared_groups) == 0


def test_a_judges_rows_keep_their_groups():
    with grouped(TABLE.to_numpy(), GROUPS):
        folds = inner_folds(RNG.random((240, 1)), 3, RNG)
    assert pd.Series(folds).groupby(GROUPS).nunique().max() == 1 and len(set(folds)) == 3


def test_a_category_is_not_encoded_by_the_targets_of_the_rows_own_group():
    codes = GROUPS[:, None].astype(np.float32)
    assert TargetEncoding.cross_fitted(codes, LABELS, None, [30], RNG)[1].any()
    assert not TargetEncoding.cross_fitted(codes, LABELS, GROUPS, [30], RNG)[1].any()
