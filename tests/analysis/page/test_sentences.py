"""Draws awkward tables of results, and holds each sentence of the page against the page's own numbers.

Every sentence of an answer must match a check here, so a new sentence needs a new check.
"""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from onmar.analysis.loading.study import Study, tidy
from onmar.analysis.page.answers import answers
from onmar.analysis.page.claims import claim_details
from onmar.analysis.page.evidence import results_section
from onmar.analysis.statistics.comparisons import pairwise
from onmar.analysis.statistics.paper_claims import findings

NAMES = ["baseline", "onmar-xgb", "offmar-xgb", "periodic"]
HIGHER_IS_BETTER = {"accuracy": True, "r2": True, "gain": True, "rmse": False, "log_loss": False, "regret": False}
PARTS = {
    "NAME": r"([\w-]+)",
    "NAMES": r"([\w-]+(?:(?:, | and )(?:baseline|onmar-xgb|offmar-xgb|periodic))*)",
    "NUMBER": r"(-?\d[\d,]*(?:\.\d+)?(?:e[+-]\d+)?)",
    "UNIT": r"(?: points|%)?",
}
CHECKS = {}


def drawn_study(seed):
    rng = np.random.default_rng(seed)
    names = rng.permutation(NAMES)[: rng.integers(2, 5)]
    metrics = rng.choice(list(HIGHER_IS_BETTER), rng.choice([1, 2], p=[0.85, 0.15]))
    runs = rng.choice([1, 2, 4, 6, 8, 12, 25])
    levels = rng.choice([0, 0.005, 0.05]) * rng.standard_normal(len(names))
    spread, by_dataset = rng.choice([0.001, 0.02]), rng.choice([0, 0.03])
    unpaired, ragged, tied, outliers = rng.random(4) < 0.3
    times = 10 ** rng.uniform(0, 2, len(names))
    rows = []
    for dataset in range(rng.choice([1, 1, 1, 1, 2, 3, 8])):
        metric = metrics[dataset % len(metrics)]
        sign = 1 if HIGHER_IS_BETTER[metric] else -1
        ease = rng.choice([0, 0.05]) * rng.standard_normal(runs)
        for name, level, time in zip(names, levels + by_dataset * rng.standard_normal(len(names)), times, strict=True):
            scores = 0.6 + sign * (level + ease + spread * rng.standard_normal(runs))
            if outliers and rng.random() < 0.5:
                scores[rng.integers(runs)] -= sign * rng.choice([-0.4, 0.5, 5000, 1e15])
            scores = scores.round(rng.choice([1, 2]) if tied else 9)
            scores = scores.clip(0 if metric in ("accuracy", "rmse", "log_loss") else None, 1 if sign > 0 else None)
            kept = np.argsort(-ease + 1e-6 * rng.random(runs))[: rng.integers(1, runs + 1) if ragged else runs]
            first = rng.choice([0, runs // 2, 100]) if unpaired else 0
            rows += [("task", f"set{dataset}", name, first + run, scores[run], metric, sign > 0, time) for run in kept]
    columns = ["application", "dataset", "approach", "run", "test_score", "metric", "higher_is_better", "seconds"]
    return Study("x", tidy(pd.DataFrame(rows, columns=columns)))


class Page:
    """The numbers, worked out again from the table of every cell."""

    def __init__(self, study):
        self.study = study
        self.signed, self.signs = {}, {}
        for dataset, rows in study.results.groupby("dataset"):
            self.signs[dataset] = 1 if rows.higher_is_better.all() else -1
            self.signed[dataset] = self.signs[dataset] * rows.pivot(
                index="run", columns="approach", values="test_score"
            )
        (self.answer,) = answers(study)
        self.leader = self.answer.standing and self.answer.standing.leader
        self.others = [name for name in study.approaches if name != self.leader]
        self.is_complete = all(table.notna().all(axis=None) for table in self.signed.values())
        self.last_interval = None
        self.tests = pairwise(study).set_index(["dataset", "approach", "versus"]).sort_index()
        self.columns = {
            dataset: dict(zip(table, table.to_numpy().T, strict=True)) for dataset, table in self.signed.items()
        }

    def samples(self, first, second):
        for columns in self.columns.values():
            own, theirs = columns[first], columns[second]
            has, has_too = ~np.isnan(own), ~np.isnan(theirs)
            both = has & has_too
            paired = 2 * both.sum() > min(has.sum(), has_too.sum())
            yield (own[both], theirs[both], True) if paired else (own[has], theirs[has_too], False)

    def observations(self, noun):
        return len(self.signed) if noun == "dataset" else min(map(len, self.signed.values()))

    def gaps(self, first, second):
        means = np.array([(own.mean(), theirs.mean()) for own, theirs, _ in self.samples(first, second)])
        return np.where(np.isclose(*means.T, rtol=1e-12, atol=1e-13), 0, means[:, 0] - means[:, 1])

    def lead(self, first, second):
        """As the page would write it for the side that is ahead; without a unit, the datasets won minus those lost."""
        scale = self.answer.standing.scores.scale.value
        if scale == "per cent":
            ratios = [own.mean() / theirs.mean() for own, theirs, _ in self.samples(first, second)]
            return round(100 * (1 - stats.gmean(ratios)), 10)
        gaps = self.gaps(first, second)
        return np.sign(gaps).sum() if scale == "wins" else round(gaps.mean() * (100 if scale == "points" else 1), 10)

    def is_significant(self, first, second):
        """On one dataset, by the uncorrected p-values of pairwise.csv. On several, only the direction is known."""
        if len(self.signed) > 1:
            return True
        row = self.tests.loc["set0", first, second]
        ((_, _, paired),) = self.samples(first, second)
        return (row.p_wilcoxon if paired else row.p_two_sided) < 0.05

    def assert_better(self, first, second):
        assert self.lead(first, second) > 0 and self.is_significant(first, second)

    def assert_usually_better(self, first, second):
        assert self.lead(first, second) <= 0 and self.is_significant(first, second)
        if len(self.signed) == 1:
            ((own, theirs, paired),) = self.samples(first, second)
            assert np.mean(own > theirs if paired else np.greater.outer(own, theirs)) > 0.5

    def assert_split(self, first, second):
        assert self.gaps(first, second).min() < 0 < self.gaps(first, second).max()

    def read(self, text):
        for sentence in re.split(r"(?<=\.) ", text):
            found = [(match, check) for pattern, check in CHECKS.items() if (match := pattern.fullmatch(sentence))]
            assert found, f"no check for: {sentence}"
            for match, check in found:
                check(self, *match.groups())


def says(*patterns):
    def register(check):
        for pattern in patterns:
            CHECKS[re.compile(re.sub(r"NAMES?|NUMBER|UNIT", lambda part: PARTS[part[0]], pattern) + r"\.")] = check
        return check

    return register


def listed(names):
    return re.split(", | and ", names)


def number(text):
    return float(text.replace(",", ""))


def rounds_to(value, text):
    digits, _, exponent = text.partition("e")
    last_place = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(value - number(text)) <= 0.5001 * last_place + 1e-9 * abs(value)


@says("All approaches have the same scores")
def _(page):
    assert page.is_complete and all(table.nunique(axis="columns").eq(1).all() for table in page.signed.values())


@says("NAME is the best")
def _(page, name):
    for other in page.others:
        page.assert_better(name, other)


@says("NAME is (?:significantly )?better than NAMES")
def _(page, name, others):
    for other in listed(others):
        page.assert_better(name, other)


@says("NAME is significantly worse than NAMES")
def _(page, name, others):
    for other in listed(others):
        page.assert_better(other, name)


@says("NAMES (?:is|are) usually (better|worse) than NAMES, but not on average")
def _(page, names, side, others):
    for pair in ((name, other) for name in listed(names) for other in listed(others)):
        page.assert_usually_better(*(pair if side == "better" else reversed(pair)))


@says("Which approach is best depends on the dataset")
def _(page):
    assert len(page.signed) > 1 and "worse on another" in " ".join(page.answer.details)


@says("No approach is the best in every comparison")
def _(page):
    assert "significantly worse than" in " ".join(page.answer.details)


@says("NAME is significantly better on one dataset, and worse on another, than NAMES")
def _(page, name, others):
    for other in listed(others):
        page.assert_split(name, other)


@says("NAME leads, but there are too few (?:run|dataset)s to tell it from .*")
def _(page, name):
    assert all(page.lead(name, other) > 0 for other in page.others)
    assert len(page.others) > 1 or len(page.signed) > 1 or not page.is_significant(name, page.others[0])


@says("No approach clearly leads, and there are too few (?:run|dataset)s to tell NAME from .*")
def _(page, name):
    assert any(page.lead(name, other) <= 0 for other in page.others)


@says("NAME is equivalent to NAMES within 1(?: point|%)(, and better than the rest)?")
@says("NAME is equivalent within 1(?: point|%) to NAMES()")
def _(page, name, others, rest):
    assert all(abs(page.lead(name, other)) < 1 for other in listed(others))
    for other in set(page.others) - set(listed(others)) if rest else ():
        page.assert_better(name, other)


@says("On NAME, NAMES (?:has|share) the (highest|lowest) mean test [^,]+, NUMBER(, but the means are over .*)?")
def _(page, dataset, names, extreme, mean, caveat):
    means = page.signed[dataset].mean()
    assert set(listed(names)) == set(means.index[np.isclose(means, means.max(), rtol=1e-12, atol=1e-13)])
    assert rounds_to(page.signs[dataset] * means.max(), mean) and (extreme == "highest") == (page.signs[dataset] > 0)
    assert bool(caveat) == page.signed[dataset].isna().any(axis=None)


@says(r"Over (\d+) datasets, NAMES (?:has|share) the best mean rank( in the runs compared)?(?: and a mean .*)?")
def _(page, datasets, names, caveat):
    assert int(datasets) == len(page.signed) and bool(caveat) != page.is_complete
    everyone = page.study.approaches
    wins = {own: sum(np.sign(page.gaps(own, other)).sum() for other in everyone if other != own) for own in everyone}
    assert set(listed(names)) == {name for name in everyone if wins[name] == max(wins.values())}


@says(r"Over \d+ datasets, NAME has the best mean rank and a mean test \D+(?:²)? of NUMBER")
@says(r"In all its runs, NAME has a mean test \D+ of NUMBER")
def _(page, name, mean):
    assert rounds_to(np.mean([table[name].mean() for table in page.signed.values()]), mean)


@says(
    r"(?:In the (\d+ )?runs? (?:that both have|compared), )?NAME "
    r"(?:is (?:NUMBERUNIT )?(ahead of|behind|level with) NAME(?: \(95% interval NUMBER to NUMBERUNIT\))?)"
    r"(?:(?:, and is ahead)? on (\d+) of the \d+ datasets(?: and level on (\d+))?)?"
)
def _(page, shared, name, size, side, other, low, high, wins, ties):
    name = page.leader if name == "It" else name
    page.last_interval = low and (number(low), number(high))
    if shared:
        assert int(shared) == len(next(page.samples(name, other))[0])
    if wins:
        gaps = page.gaps(name, other)
        assert (int(wins), int(ties or 0)) == (np.sum(gaps > 0), np.sum(gaps == 0))
    if side == "level with":
        assert page.lead(name, other) == 0
    elif size:
        assert number(size) > 0 and rounds_to(page.lead(name, other) * (-1 if side == "behind" else 1), size)
    if low:
        assert number(low) <= number(size or "0") <= number(high)


@says("That interval (in|ex)cludes zero, but the test uses ranks, and .*")
def _(page, prefix):
    low, high = page.last_interval
    assert (low <= 0 <= high) == (prefix == "in")


@says("That interval excludes zero, but the test uses ranks, and its corrected p is NUMBER")
def _(page, p_value):
    assert number(p_value) >= 0.05


@says("Measured in .* and not in per cent, that interval includes zero")
def _(page):
    rows = page.tests.loc["set0", page.leader]
    assert not ((rows.low > 0) | (rows.high < 0)).all() or not page.is_complete


@says(r"(However,|That interval .* and) NAME beats NAME (?:in|on) (\d+) of the (\d+) (run|dataset)s")
def _(page, opening, name, other, wins, size, noun):
    if noun == "run":
        gaps = np.concatenate([own - theirs for own, theirs, _ in page.samples(name, other)]).round(11)
    else:
        gaps = page.gaps(name, other)
    assert (int(wins), int(size)) == (np.sum(gaps > 0), len(gaps))
    assert (page.lead(name, other) <= 0) == (opening == "However,")


@says(r"However, a run of NAME beats a run of NAME (\d+)% of the time")
def _(page, name, other, share):
    assert page.lead(name, other) <= 0 and int(share) >= 50


@says("A few (bad|good) runs decide the mean of NAME on NAME: its median is NUMBER, and its .* run has NUMBER")
def _(page, kind, name, dataset, median, extreme):
    assert (page.signs[dataset] * (number(extreme) - number(median)) >= 0) == (kind == "good")
    assert any(rounds_to(page.signs[dataset] * score, extreme) for score in page.signed[dataset][name].dropna())


@says(r"(?:A|As a geometric mean over the datasets, a) run of NAME takes NUMBER s of time(?:, which is NUMBER .*)?")
def _(page, name, seconds, ratio):
    times = page.study.results.groupby("approach").seconds.mean()
    assert rounds_to(times[name], seconds) and (not ratio or rounds_to(times[name] / times["baseline"], ratio))


@says("NAME takes NUMBER times as long")
def _(page, name, ratio):
    times = page.study.results.groupby("approach").seconds.mean()
    page.cheap = name
    assert rounds_to(times[name] / times[page.leader], ratio)


@says("It is (?:NUMBERUNIT behind, and|not behind on average, but) may be up to NUMBERUNIT behind")
def _(page, size, most):
    assert rounds_to(-page.lead(page.cheap, page.leader), size) if size else page.lead(page.cheap, page.leader) >= 0
    assert number(most) >= number(size or "0")


@says(r"With \d+ \w+, no lead can pass the test", r"With fewer than \d+ \w+, correcting for \d+ pairs hides .*")
def _(page):
    assert not re.search("significantly (better|worse) than|usually", " ".join(page.answer.details))


@says("With so few runs, no lead over NAMES can pass the test")
def _(page, others):
    assert len(page.signed) > 1 or not any(page.is_significant(page.leader, other) for other in listed(others))


@says(r"With (\d+) (run|dataset)s?, no lead can pass the test")
def _(page, have, noun):
    page.have = int(have)
    assert page.have == page.observations(noun)


@says(r"That takes at least (\d+)")
def _(page, fewest):
    page.fewest = int(fewest)
    assert page.fewest > page.have


@says(r"If the differences are as they now seem, about ([\d,]+) (more )?(run|dataset).* with a chance of 80%")
def _(page, wanted, more, noun):
    have = page.observations(noun) if more else 0
    assert number(wanted) > 0 and have + number(wanted) >= getattr(page, "fewest", 0)


@says("NAME has few or no run numbers in common with NAMES(?: on some datasets)?, so those runs are .*")
def _(page, name, others):
    assert set(listed(others)) == {each for each in page.others if not all(s[2] for s in page.samples(name, each))}


@says("A paired comparison leaves out the runs that only one of its two approaches has")
def _(page):
    assert not page.is_complete


@says(r"This holds for these (\d+) datasets, .*")
def _(page, datasets):
    assert int(datasets) == len(page.signed) > 1


@says("If the .* may not settle it", "To add .*", "(About|Even|One run shows) .* decide it.*")
def _(page):
    assert "too few" in page.answer.verdict or "undecided" in str(page.answer.standing.judgements).lower()


def check_the_tables(page):
    main, reference, _ = results_section(page.study, []).tables
    for dataset, rows in main.stored.groupby("dataset"):
        means = page.signed[dataset].mean()
        best = rows.approach[rows.mark == "best"].tolist()
        assert set(best) == set(means.index[np.isclose(means, means.max(), rtol=1e-12, atol=1e-13)])
        for name in rows.approach[rows.mark == ""]:
            assert page.tests.loc[dataset, best[0], name][["p_wilcoxon", "p_two_sided"]].min() < 0.05
        assert not (rows.too_few_runs & (rows.mark != "tied")).any()
    marks = set(main.marks.values())
    assert ("A dagger" in main.note, "too few runs" in main.note) == ("tied" in marks, "untested" in marks)
    for row in reference.stored.itertuples():
        is_ahead = {"better": True, "worse": False, "usually better": False, "usually worse": True}
        if (outcome := row.outcome.partition(",")[0]) in is_ahead:
            assert row.p_holm < 0.05 and (
                (row.lead > 0) == is_ahead[outcome] or ("usually" in outcome and not row.lead)
            )
        assert row.outcome != "depends on the dataset"
        assert row.outcome != "equivalent" or -1.02 < row.low <= row.high < 1
        assert row.outcome != "too few runs to tell" or row.p_holm >= 0.05


def check_the_claims(page):
    for finding in findings(page.study):
        details = claim_details(finding)
        assert bool(details) == (finding.verdict == "undecided" and finding.was_tested)
        assert not re.search(r"\b(nan|inf)\b|is -\d|takes -\d", " ".join(details))
        for each in finding.tally.comparisons:
            pair = each.contrast.approach, each.contrast.versus
            is_a_win = re.search("OffMAR|first", finding.claim) and each.vote in ("for", "against")
            if is_a_win and each.contrast.scale is page.answer.standing.scores.scale:
                page.assert_better(*(pair if each.vote == "for" else reversed(pair)))


def referee(seed):
    with warnings.catch_warnings(action="error"):
        page = Page(drawn_study(seed))
        text = " ".join([page.answer.verdict, *page.answer.details])
        print(text)
        page.read(text)
        check_the_tables(page)
        check_the_claims(page)
    return page


@pytest.mark.parametrize("seed", range(40))
def test_no_sentence_contradicts_the_pages_numbers(seed):
    referee(seed)
