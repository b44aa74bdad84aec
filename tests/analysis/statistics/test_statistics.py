import numpy as np
import pandas as pd
import pytest
from scipy import stats

from onmar.analysis.loading.study import StoppingRule, Study, tidy
from onmar.analysis.page.answers import answers
from onmar.analysis.statistics import inference
from onmar.analysis.statistics.comparisons import overall, overall_ranks, pairwise, ranks
from onmar.analysis.statistics.paper_claims import findings
from onmar.analysis.statistics.published import APPROACHES, published_ranks


def study_of(levels, rng, runs=30, datasets=1, seconds=None, spread=0.02):
    rows = [
        (
            "clustering",
            f"set{dataset}",
            name,
            run,
            level + spread * rng.standard_normal(),
            (seconds or {}).get(name, 10) + rng.random(),
        )
        for dataset in range(datasets)
        for name, level in levels.items()
        for run in range(runs)
    ]
    columns = ["application", "dataset", "approach", "run", "test_score", "seconds"]
    return Study("x", tidy(pd.DataFrame(rows, columns=columns).assign(metric="accuracy")))


@pytest.mark.parametrize(("runs", "digits"), [(5, 9), (5, 2), (9, 2), (30, 9), (60, 2)])
def test_u_and_the_p_values_are_scipys(runs, digits):
    study = study_of({"a": 0.5, "b": 0.51, "c": 0.5}, np.random.default_rng(runs), runs)
    study.results["test_score"] = study.results.test_score.round(digits)
    scores = {name: rows.test_score.to_numpy() for name, rows in study.results.groupby("approach")}
    for row in pairwise(study).itertuples():
        first, second = scores[row.approach], scores[row.versus]
        exact = {"method": stats.PermutationMethod()} if runs < 9 else {}  # SciPy's default approximates with ties.
        assert (row.u, row.p_two_sided) == pytest.approx(tuple(stats.mannwhitneyu(first, second, **exact)))
        assert row.p_greater == pytest.approx(stats.mannwhitneyu(first, second, alternative="greater", **exact).pvalue)
        assert row.a12 == pytest.approx(np.mean(np.sign(first[:, None] - second)) / 2 + 0.5)
        assert row.p_wilcoxon == pytest.approx(
            stats.wilcoxon(np.round(first - second, 12)).pvalue, abs=1e-9 if digits > 2 or runs < 14 else 0.01
        )
        assert row.low < row.difference == pytest.approx(first.mean() - second.mean())


def test_equal_samples_show_nothing():
    tests = pairwise(study_of({"a": 0.5, "b": 0.5}, np.random.default_rng(0), 6, spread=0))
    assert (
        tests[["u", "p_two_sided", "p_greater", "p_holm", "a12", "p_wilcoxon"]].to_numpy().tolist()
        == [[18, 1, 1, 1, 0.5, 1]] * 2
    )
    assert stats.mannwhitneyu([0.5] * 6, [0.5] * 6).statistic == 18


def test_holm_worked_out_on_paper():
    assert inference.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])


def test_friedman_is_scipys_and_the_critical_difference_is_demsars():
    scores = np.random.default_rng(0).random((14, 4))
    found = inference.friedman(scores)
    assert found.p_value == pytest.approx(stats.friedmanchisquare(*scores.T).pvalue)
    assert found.critical_difference == pytest.approx(1.25, abs=0.005)
    assert inference.friedman(np.ones((3, 3))).p_value == 1


@pytest.mark.parametrize(("runs", "least"), [(2, 0.92), (5, 0.92), (30, 0.92)])
def test_intervals_cover_the_truth(runs, least):
    rng = np.random.default_rng(0)
    bounds = np.array([inference.interval(rng.standard_normal(runs)) for _ in range(400)])
    assert least < np.mean((bounds[:, 0] < 0) & (bounds[:, 1] > 0)) < 0.98


def test_the_papers_average_and_normalised_ranks_follow_from_its_own(real_data):
    table = pd.read_csv(real_data.parent / "papers" / "onmar-table3.csv")
    for application, rows in table.groupby("application"):
        rows = rows.set_index("dataset")[list(APPROACHES)]
        average, normalised = overall_ranks(rows[:-2])
        assert average.round(1).tolist() == rows.loc["Average rank"].tolist()
        assert normalised.tolist() == rows.loc["Normalised rank"].tolist()
        theirs = rows[:-2].set_axis(rows.index[:-2].str.lower().str.replace("-", "").str.replace(" ", "-"))
        assert published_ranks(application).to_numpy().tolist() == theirs.sort_index().to_numpy().tolist()


@pytest.mark.parametrize("datasets", [1, 6, 20, 60])
def test_the_test_across_datasets_is_scipys(datasets):
    study = study_of({"a": 0.5, "b": 0.51, "c": 0.5}, np.random.default_rng(datasets), 2, datasets)
    means = study.results.pivot_table("test_score", "dataset", "approach")
    table = overall(study)
    assert len(table) == 6 and list(table)[3:] == ["datasets", "wins", "losses", "ties", "p_two_sided", "p_holm"]
    for row in table.itertuples():
        first, second = means[row.approach], means[row.versus]
        assert (row.wins, row.losses, row.ties) == ((first > second).sum(), (first < second).sum(), 0)
        assert row.p_two_sided == pytest.approx(stats.wilcoxon(first, second).pvalue)
    assert table.p_holm.min() == pytest.approx(min(1, 3 * table.p_two_sided.min()))


def test_three_runs_with_ties_show_nothing():
    assert inference.mann_whitney(np.ones(3), np.zeros(3)).p_two_sided == pytest.approx(0.1)


def verdicts(study):
    return [finding.verdict for finding in findings(study)]


def test_a_planted_difference_is_found_in_the_right_direction():
    study = study_of(
        dict.fromkeys(APPROACHES, 0.7) | {"onmar-rf": 0.75, "offmar-knn": 0.65}, np.random.default_rng(0), datasets=2
    )
    tests = pairwise(study)
    ranked = ranks(study, tests).groupby("approach")
    assert (
        ranked.wins.min()["onmar-rf"] == 6
        and ranked.wins.max()["offmar-knn"] == 0
        and ranked["rank"].max()["onmar-rf"] == 1
    )
    assert answers(study)[0].verdict == "onmar-rf is the best."


def test_claims_are_supported_contradicted_or_left_undecided():
    rng, onmars = np.random.default_rng(0), APPROACHES[1:4]
    as_published = dict.fromkeys(APPROACHES, 0.6) | dict.fromkeys(APPROACHES[:4], 0.7) | {"onmar-xgb": 0.73}
    assert verdicts(study_of(as_published, rng, seconds=dict.fromkeys(onmars, 5), spread=0.005)) == ["supported"] * 4
    reverse = dict.fromkeys(APPROACHES, 0.7) | dict.fromkeys(onmars, 0.6)
    assert verdicts(study_of(reverse, rng, seconds=dict.fromkeys(onmars, 20))) == ["contradicted"] * 4
    assert verdicts(study_of(dict.fromkeys(APPROACHES, 0.7), rng, runs=5, spread=0.1)) == ["undecided"] * 4


def match_with(*gaps, looks=()):
    """Of onmar-rf, which leads the baseline by these points in the runs of each dataset."""
    rows = [
        ("clustering", f"set{dataset}", name, run, 0.7 + lead / 100)
        for dataset, own in enumerate(gaps)
        for run, gap in enumerate(own)
        for name, lead in (("baseline", 0), ("onmar-rf", gap))
    ]
    frame = pd.DataFrame(rows, columns=["application", "dataset", "approach", "run", "test_score"])
    rule = StoppingRule("baseline", 1, {("clustering", "set0"): looks}) if looks else None
    return findings(Study("x", tidy(frame.assign(metric="accuracy")), stated_rule=rule))[0]


@pytest.mark.parametrize(("loss", "verdict"), [(3, "supported"), (8, "undecided")])
def test_a_match_needs_the_interval_of_the_mean_to_stay_within_the_margin(loss, verdict):
    gaps = np.append(np.linspace(-0.1, 0.1, 27), [-loss] * 3)
    assert stats.wilcoxon(gaps + 1).pvalue < 0.01 and gaps.mean() > -1
    low, _ = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert (low > -1) == (verdict == "supported")
    assert match_with(gaps).verdict == verdict


def test_a_gate_that_stopped_early_for_being_better_supports_the_match():
    assert match_with(np.linspace(0.2, 0.8, 12), looks=(12, 16, 21, 26, 30)).verdict == "supported"


def test_a_mean_loss_beyond_the_margin_is_not_decided_by_more_runs_like_these():
    (comparison,) = match_with(np.append(np.linspace(-0.1, 0.1, 27), [-11] * 3)).tally.comparisons
    assert (comparison.vote, comparison.needed) == ("open", np.inf)


def test_the_runs_advised_allow_for_the_strictness_of_early_looks():
    gaps = stats.zscore(np.linspace(-1, 1, 6), ddof=1)
    (fixed,) = match_with(gaps).tally.comparisons
    (with_looks,) = match_with(gaps, looks=(12, 16, 21, 26, 30)).tally.comparisons
    assert fixed.needed < 12 and 16 <= with_looks.needed <= 21


def test_the_runs_advised_for_a_match_allow_for_one_noisy_dataset():
    spreads = (0.2, 0.2, 0.2, 12)
    unit = stats.zscore(np.linspace(-1, 1, 12), ddof=1)
    (comparison,) = match_with(*(spread * unit for spread in spreads)).tally.comparisons
    assert comparison.vote == "open"
    rng, runs = np.random.default_rng(0), int(comparison.needed)
    means = rng.normal(0, spreads, (2000, runs, len(spreads))).mean(axis=2)
    low, _ = stats.ttest_1samp(means, 0, axis=1).confidence_interval()
    assert 0.75 < np.mean(low > -1) < 0.9


def test_a_gate_that_never_reused_is_no_evidence_of_a_match():
    study = study_of(dict.fromkeys(APPROACHES, 0.7), np.random.default_rng(0), spread=0.001)
    assert verdicts(study)[0] == "supported"
    study.results["gate_reused"] = 0
    assert verdicts(study)[0] == "undecided"
