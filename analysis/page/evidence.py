"""The sections that say which approach is better: the results, the tests and the ranks."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import pandas as pd

from ...pipeline.common.formatting import some
from ..figures import overview, scores
from ..loading.study import PAIR, Study, metric_name
from ..loading.table_stopping import with_stopping_rule
from ..statistics import summaries
from ..statistics.comparisons import across_datasets, by_dataset, overall, overall_ranks, ranks
from ..statistics.published import APPROACHES as PUBLISHED_APPROACHES
from ..statistics.published import published_ranks
from ..statistics.results_tables import against_the_reference, at_best_on_validation, main_results
from .answers import Answer
from .parts import Section, file_name, picture
from .stopping import stops_table
from .tables import Mark, Table
from .wording import reported_states, score_text

_MOST_SINGLE_SCORES = 3  # Datasets with one run each, whose box plots would only repeat the main table.


def results_section(study: Study, answers: Sequence[Answer]) -> Section:
    pictures = []
    for answer in answers:
        found = answer.standing
        if found and not any(math.isnan(each.contrast.lead) for each in found.judgements):
            measure = metric_name([dataset.metric for dataset in found.scores.datasets])
            draw = partial(scores.gaps_to_the_leader, standing=found, measure=measure)
            what = f"the distance to {found.leader}, with 95% intervals"
            pictures.append(picture("lead", (answer.application,), what, draw, is_main=True))
    tables = [_main_table(study), _reference_table(study), _best_states_table(study)]
    if len((stops := stops_table(study)).frame):
        tables.append(stops)
    return Section("results", "Results", "", pictures, tables)


def _main_table(study: Study) -> Table:
    found = main_results(study)
    several_metrics = found.metric.nunique() > 1
    is_repeated = found.runs.max() > 1
    keys = [key for key in PAIR if key == "dataset" or found[key].nunique() > 1]
    rows: list[list[str]] = []
    marks: dict[tuple[int, int], Mark] = {}
    for pair, own in found.groupby(PAIR, sort=False):
        metric = study.metric(*pair)
        names = list(pair[-len(keys) :])
        if several_metrics:
            names[-1] += f" ({metric.title})"
        texts = dict.fromkeys(study.approaches, "")
        for cell in own.itertuples():
            size = own["mean"].abs().min()
            texts[cell.approach] = score_text(cell.mean, metric, size)
            if cell.runs > 1:
                texts[cell.approach] += f" ± {score_text(cell.high - cell.mean, metric, size)}"
            if cell.mark == "best" or (cell.mark and is_repeated):
                place = len(rows), len(keys) + study.approaches.index(cell.approach)
                marks[place] = "untested" if cell.too_few_runs else cell.mark
        rows.append([*names, *texts.values()])
    note = " ".join(filter(None, _main_notes(study, set(marks.values()), is_repeated)))
    frame = pd.DataFrame(rows, columns=[*keys, *study.approaches])
    return Table("main", "Main results", note, frame, by_approach=True, marks=marks, stored=found)


def _main_notes(study: Study, marks: set[Mark], is_repeated: bool) -> Iterator[str]:
    metrics = list(dict.fromkeys(study.metrics.values()))
    yield f"Mean {metric_name(metrics)}{' with its 95% interval' if is_repeated else ''}. The best mean is in bold."
    if "tied" in marks:
        yield "A dagger marks a score that is not significantly worse, which does not show that it is as good."
    if "untested" in marks:
        yield "A double dagger marks one with too few runs to tell: even a loss in every run would not be significant."
    yield from (f"A lower {metric.title} is better." for metric in metrics if not metric.higher_is_better)
    if uneven := _with_uneven_runs(study):
        yield f"On {some(uneven)}, the means are over different runs, so a test may favour a worse mean."
    yield reported_states(study.approaches, study.reporting_their_best(study.results))


def _with_uneven_runs(study: Study) -> list[str]:
    """The datasets on which the approaches do not all have the same runs."""
    uneven = (pair for pair, rows in study.pairs() if len(rows) < rows.run.nunique() * rows.approach.nunique())
    return list(dict.fromkeys(dataset for _, dataset in uneven))


def _reference_table(study: Study) -> Table:
    found = against_the_reference(study)
    note = (
        f"A positive lead means that the approach is better than {study.reference}. The lead and its 95% interval are "
        "the mean's, and the outcome is a rank test's. Its p-value is corrected for this table's rows on that dataset, "
        f"so it can differ from the tests of the best approach. A ratio is a cost divided by that of {study.reference}."
    )
    shown = found
    if not _with_uneven_runs(study):
        shown = found.drop(columns="paired_runs", errors="ignore")
    else:
        note += " A comparison uses the runs that both have. With 0 paired runs, it uses all runs and an unpaired test."
    note = f"{note} {reported_states(study.approaches, study.reporting_their_best(study.results))}".strip()
    return Table("reference", f"Each approach against {study.reference}", note, shown, 2, stored=found)


def _best_states_table(study: Study) -> Table:
    note = (
        "The mean test score of the state that an approach reports, and that of its best timestep on validation, with "
        "the 95% interval of the latter."
    )
    return Table("best-on-validation", "Each approach at its best on validation", note, at_best_on_validation(study))


def runs_section(study: Study) -> Section:
    first_phases = {
        pair: traced.first_phase for pair, traced in study.trace_summaries.items() if len(traced.first_phase)
    }
    pictures = []
    for pair, rows in study.pairs():
        if len(rows) > rows.approach.nunique() or len(study.metrics) <= _MOST_SINGLE_SCORES:
            metric = study.metric(*pair)
            draw = partial(scores.score_boxes, rows=rows, metric=metric, first_phase=first_phases.get(pair))
            pictures.append(picture("accuracy", pair, metric_name([metric]), draw))
    lead = "A box spans the quartiles, its line is the median, and a dot is a run." if pictures else ""
    if first_phases:
        lead += " OffMAR's first phase runs on other data, and takes no part in the tests."
    tables = [
        Table("summary", "Summary", "The interval is the mean's 95% interval.", summaries.summary(study)),
        Table("results", "Every cell", "", with_stopping_rule(study)),
    ]
    return Section("accuracy", "Runs", lead, pictures, tables)


def tests_section(study: Study, tests: pd.DataFrame) -> Section:
    across = across_datasets(study)
    friedman = pd.DataFrame(
        [(each.scope, each.datasets, *each.test[1:]) for each in across],
        columns=["scope", "datasets", "statistic", "p_value", "critical_difference"],
    )
    pictures = [
        picture(
            "critical-difference",
            (each.scope,),
            f"ranks over {each.datasets} datasets",
            partial(overview.critical_difference, across=each),
            is_main=True,
        )
        for each in across
    ]
    over_datasets = (
        "Wilcoxon's signed-rank test over the datasets' means of all runs, corrected within each application. "
        "It needs at least six datasets to reach 0.05."
    )
    on_each = (
        "U and the p-values after it are the Mann-Whitney test's, corrected within the dataset. The paired p-value is "
        "Wilcoxon's, and is not corrected. The difference and its 95% interval are those of the paired runs, in the "
        "metric's own units and direction."
    )
    tables = [
        Table("overall", "Tests across the datasets", over_datasets, overall(study)),
        Table("friedman", "Friedman's test", "It uses the datasets' mean scores.", friedman),
        Table("pairwise", "Tests on each dataset", on_each, tests),
    ]
    return Section("tests", "Tests", "", pictures, tables)


def ranks_section(study: Study, tests: pd.DataFrame) -> Section:
    ranked = ranks(study, tests)
    as_in_the_paper = ranks(study, tests, among=PUBLISHED_APPROACHES)
    tables: list[Table] = []
    for application, rows in ranked.groupby("application", sort=False):
        tables.append(_rank_table("rank-table", application, "ranks", "", _with_overall(by_dataset(rows, "rank"))))
        tables += _beside_the_paper(application, as_in_the_paper[as_in_the_paper.application == application])
    lead = (
        "These follow the OnMAR paper's rule, which makes no correction. An approach beats another if the Mann-Whitney "
        "test passes at 0.05, and rank 1 has the most wins. Averages cover the datasets that have every approach."
    )
    runs = study.results.groupby([*PAIR, "approach"]).size().rename("runs")
    few = ranked.join(runs, [*PAIR, "approach"]).query("runs < 4")
    if few.duplicated([*PAIR, "rank"]).any():
        lead += " With fewer than four runs that test cannot pass, so equal ranks then show nothing."
    return Section("ranks", "Ranks", lead, tables=[*tables, Table("ranks", "Wins and ranks", "", ranked)])


def _with_overall(per_dataset: pd.DataFrame) -> pd.DataFrame:
    average, normalised = overall_ranks(per_dataset)
    whole = pd.concat([per_dataset, pd.DataFrame({"normalised rank": normalised}).T]).astype("Int64").astype(object)
    return pd.concat([whole[:-1], pd.DataFrame({"average rank": average}).T.astype(object), whole[-1:]])


def _rank_table(kind: str, application: str, title: str, note: str, frame: pd.DataFrame) -> Table:
    frame = frame.rename_axis(index="dataset", columns=None).reset_index(allow_duplicates=True)
    return Table(file_name(kind, application), f"{application}: {title}", note, frame, decimals=1, by_approach=True)


def _beside_the_paper(application: str, rows: pd.DataFrame) -> Iterator[Table]:
    """A rank counts wins, so it can be compared only on a dataset where all of the paper's approaches have run."""
    if rows.empty:
        return
    ours = by_dataset(rows, "rank").reindex(columns=PUBLISHED_APPROACHES).dropna()
    theirs = published_ranks(application)
    shared = ours.index.intersection(theirs.index)
    if len(shared):
        here, there = (
            _with_overall(each.loc[shared]).map(lambda rank: f"{round(rank, 1):g}") for each in (ours, theirs)
        )
        note = (
            "Our ranks among the paper's seven approaches, and in brackets those of its Table 3 (Gerber, Bosman and "
            "de Villiers 2025). The last two rows cover only these datasets, which are matched by name. The paper's "
            "method differs, most of all in selecting on test data."
        )
        yield _rank_table("paper-ranks", application, "our ranks beside the paper's", note, here + " (" + there + ")")
