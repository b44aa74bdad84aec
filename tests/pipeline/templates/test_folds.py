"""The rows that a search judges its candidates on."""

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import TemplateSearchClassifier
from onmar.pipeline.templates.blend import Examples, Folds
from onmar.pipeline.templates.budget import Budget, plan_for

INPUTS = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 3)))
UNEQUAL = Examples.of(INPUTS, np.arange(6000) % 2, np.repeat(range(5), [2997, 3000, 1, 1, 1]))


@pytest.mark.parametrize("seed", range(6))
def test_unequal_groups_leave_enough_rows_to_judge_on(seed):
    plan = plan_for(UNEQUAL, 1, Budget(1, generations=0), False, seed)
    folds = Folds(UNEQUAL, plan.root.parameters, seed).folds
    assert sum(len(fold.held_out_rows) for fold in folds[: plan.screened]) >= 800


@pytest.mark.parametrize("seed", range(6))
def test_a_sample_that_misses_a_small_group_never_holds_out_its_training_rows(seed):
    for fold in Folds(UNEQUAL, {"folds": 5, "trained": 5, "rows": 500}, seed).folds:
        assert not np.isin(UNEQUAL.groups[fold.held_out_rows], fold.groups).any()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_single_finalist_has_the_blends_score_even_if_a_fold_lacks_a_class():
    labels = np.r_[2, INPUTS[0][1:150] > 0]
    search = TemplateSearchClassifier(3600, 0, 0, finalists=1, scoring="log_loss").fit(INPUTS[:150], labels)
    assert search.leaderboard_.query("weight > 0").score.item() == pytest.approx(search.cv_score_)
