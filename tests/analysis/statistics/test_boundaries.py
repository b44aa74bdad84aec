import numpy as np
import pytest
from scipy import stats

from onmar.analysis.statistics.boundaries import FIXED, Boundaries
from onmar.analysis.statistics.contrasts import Basis, DatasetScores, Scores
from onmar.analysis.statistics.inference import Mean
from onmar.analysis.statistics.standings import Outcome, standing
from onmar.analysis.statistics.stopping import course_of
from onmar.pipeline.engine.metrics import METRICS
from onmar.pipeline.experiment.looks import looks_for

USUAL = Boundaries(looks_for(30))


def scores_of(*columns, boundaries=USUAL):
    dataset = DatasetScores("", METRICS["accuracy"], np.column_stack(columns), boundaries)
    return Scores(list("abc")[: len(columns)], [dataset])


@pytest.mark.parametrize(("most", "alpha"), [(30, 0.05), (30, 0.05 / 6), (200, 0.05)])
def test_a_random_walk_crosses_some_boundary_with_the_chance_alpha(most, alpha):
    boundaries = Boundaries(looks_for(most))
    runs = np.array(boundaries.looks)
    sums = np.random.default_rng(0).normal(0, np.sqrt(np.diff(runs, prepend=0)), (400_000, len(runs))).cumsum(axis=1)
    heights = stats.norm.isf([boundaries.level(alpha, each) / 2 for each in runs])
    assert np.mean((np.abs(sums) > heights * np.sqrt(runs)).any(axis=1)) == pytest.approx(alpha, rel=0.05)


def test_p_values_and_intervals_agree_and_a_fixed_design_changes_neither():
    for runs in (3, 12, 20, 30):
        assert USUAL.p_value(USUAL.level(0.05, runs), runs) == pytest.approx(0.05)
        assert FIXED.p_value(0.03, runs) == 0.03 == Boundaries(looks_for(8)).level(0.03, runs)
    assert USUAL.level(0.05, 20) == USUAL.level(0.05, 16) < USUAL.level(0.05, 21) < 0.05
    rng = np.random.default_rng(0)
    columns = rng.normal(0.8, 0.01, (2, 16))
    contrast = scores_of(*columns).contrast("a", "b", Basis.RUNS)
    wanted = stats.ttest_rel(*columns).confidence_interval(1 - USUAL.level(0.05, 16))
    assert contrast.interval == pytest.approx(tuple(wanted))
    assert contrast.test.p_two_sided == USUAL.p_value(stats.wilcoxon(*columns).pvalue, 16)


def test_the_mean_is_within_a_margin_as_two_one_sided_t_tests_say():
    values = np.random.default_rng(0).normal(0.2, 1, 20)
    one_sided = stats.ttest_1samp(values, -1, alternative="greater"), stats.ttest_1samp(values, 1, alternative="less")
    assert Mean.of(values).p_within(1) == pytest.approx(2 * max(each.pvalue for each in one_sided))


def test_later_scores_never_change_an_earlier_decision_and_a_gap_puts_it_off():
    rng = np.random.default_rng(0)
    reference = rng.normal(0.8, 0.02, 30)
    worse, unclear = reference - rng.uniform(0.05, 0.1, 30), reference + 0.05 * (-1) ** np.arange(30)
    assert course_of(scores_of(reference, worse, unclear), "a", 1, {}) == (30, {"b": 12})
    worse[12:] = 1
    assert course_of(scores_of(reference, worse, unclear), "a", 1, {}) == (30, {"b": 12})
    unclear[14] = np.nan
    assert course_of(scores_of(reference, worse, unclear), "a", 1, {}) == (16, {"b": 12})
    assert course_of(scores_of(reference, worse), "a", 1, {}) == (12, {"b": 12, "a": 12})


def test_a_dozen_ties_do_not_show_equivalence():
    same = np.linspace(0.7, 0.9, 30)
    assert course_of(scores_of(same, same), "a", 1, {}).stopped == {"a": 21, "b": 21}


def test_an_approach_that_already_has_more_runs_does_not_stop_short_of_them():
    reference = np.linspace(0.7, 0.9, 30)
    assert course_of(scores_of(reference, reference - 0.1), "a", 1, {"b": 20}).stopped == {"a": 21, "b": 21}


def test_the_headline_keeps_the_verdicts_at_which_approaches_stopped():
    reference = np.linspace(0.7, 0.9, 30)
    worse = np.where(np.arange(30) < 12, reference - 0.1, np.nan)
    unclear = [reference + 0.05 * (-1) ** (np.arange(30) // size) for size in (1, 3, 5, 15, 1)]
    dataset = DatasetScores("", METRICS["accuracy"], np.column_stack([reference, worse, *unclear]), USUAL)
    assert standing(Scores(list("abcdefg"), [dataset], planned="a"), 1, leader="a").rivals(Outcome.BETTER) == ["b"]
    assert not standing(Scores(list("abcdefg"), [dataset]), 1, leader="a").rivals(Outcome.BETTER)
