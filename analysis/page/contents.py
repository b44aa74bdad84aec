"""Which tables and figures a study supports, and where each stands in the report."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from ..figures import accuracy, gates, overview
from ..figures.style import Colours, colours_for
from ..loading.study import Study
from ..statistics import summaries
from ..statistics.comparisons import across_datasets, by_dataset, overall_ranks
from ..statistics.published import APPROACHES as PUBLISHED_APPROACHES
from ..statistics.published import published_ranks
from .tables import Table


@dataclass(frozen=True)
class Picture:
    name: str  # Of its files.
    title: str
    draw: Callable[[str], Figure]  # Given the title.


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    lead: str
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def sections(study: Study, tests: pd.DataFrame, ranks: pd.DataFrame) -> list[Section]:
    """One that the study cannot support comes back with no picture and no table."""
    colours = colours_for(study.approaches)
    found = (
        _ranks(ranks),
        _accuracy(study, colours),
        _tests(study, tests, colours),
        _time(study, colours),
        _gates(study, colours),
        _designs(study),
    )
    return [
        Section(each.name, each.title, each.lead, each.pictures, [table for table in each.tables if len(table.frame)])
        for each in found
    ]


def _file_name(*parts: str) -> str:
    """Safe on any file system, and different for different names."""
    plain = [re.sub(r"[^a-z0-9-]+", "-", part.lower()).strip("-")[:40] for part in parts]
    digest = [] if plain == list(parts) else [hashlib.sha256(repr(parts).encode()).hexdigest()[:6]]
    return "_".join(filter(None, plain + digest))


def _picture(kind: str, scope: tuple[str, ...], what: str, draw: Callable[[str], Figure]) -> Picture:
    return Picture(_file_name(kind, *scope), f"{' on '.join(scope)}: {what}", draw)


def _ranks(ranks: pd.DataFrame) -> Section:
    tables: list[Table] = []
    for application, rows in ranks.groupby("application", sort=False):
        tables += _rank_tables(application, rows)
    return Section(
        "ranks",
        "Ranks",
        "By the paper's rule: an approach beats another when the two-sided and the one-sided Mann-Whitney test both "
        "pass at 0.05, with no correction. Rank 1 has the most wins. Averages cover the datasets that have every "
        "approach.",
        tables=[*tables, Table("ranks", "Wins and ranks, a row for each approach", "", ranks)],
    )


def _rank_tables(application: str, rows: pd.DataFrame) -> Iterator[Table]:
    def with_overall(per_dataset: pd.DataFrame) -> pd.DataFrame:
        average, normalised = overall_ranks(per_dataset)
        whole = pd.concat([per_dataset, pd.DataFrame({"normalised rank": normalised}).T]).astype("Int64").astype(object)
        return pd.concat([whole[:-1], pd.DataFrame({"average rank": average}).T.astype(object), whole[-1:]])

    def as_text(per_dataset: pd.DataFrame) -> pd.DataFrame:
        return with_overall(per_dataset).map(lambda rank: f"{round(rank, 1):g}")

    def table(kind: str, title: str, note: str, frame: pd.DataFrame) -> Table:
        frame = frame.rename_axis(index="dataset", columns=None).reset_index(allow_duplicates=True)
        return Table(_file_name(kind, application), f"{application}: {title}", note, frame, decimals=1)

    ours = by_dataset(rows, "rank")
    theirs = published_ranks(application)
    yield table("rank-table", "ranks", "", with_overall(ours))
    shared = ours.dropna().index.intersection(theirs.index)
    if len(shared) and tuple(ours.columns) == PUBLISHED_APPROACHES:
        here = as_text(ours.loc[shared])
        there = as_text(theirs.loc[shared])
        note = "Ours, and in brackets the paper's Table 3. Its method differs, most of all in selecting on test data."
        yield table("paper-ranks", "our ranks beside the paper's", note, here + " (" + there + ")")


def _accuracy(study: Study, colours: Colours) -> Section:
    first_phases = {pair: traced.first_phase for pair, traced in study.trace_summaries.items()}
    return Section(
        "accuracy",
        "Accuracy",
        "On test data after the last timestep. A box spans the quartiles, its line is the median, and a dot is a run. "
        "OffMAR's first phase runs on the other fold, and takes no part in the tests.",
        [
            _picture(
                "accuracy", pair, "accuracy",
                partial(accuracy.accuracy_boxes, rows=rows, first_phase=first_phases.get(pair), colours=colours),
            )
            for pair, rows in study.pairs()
        ],
        [
            Table("summary", "Summary", "low to high is the mean's 95% bootstrap interval.", summaries.summary(study)),
            Table("results", "Every cell", "", study.results.drop(columns=["score", "chance"], errors="ignore")),
        ],
    )  # fmt: skip


def _tests(study: Study, tests: pd.DataFrame, colours: Colours) -> Section:
    across = across_datasets(study)
    friedman = pd.DataFrame(
        [(each.scope, each.datasets, *each.test[1:]) for each in across],
        columns=["scope", "datasets", "statistic", "p_value", "critical_difference"],
    )
    note = (
        "p_holm corrects within a dataset and p_holm_all over the whole table. a12 is the chance that a run of the "
        "approach beats a run of the other. p_wilcoxon, difference and its 95% interval pair the runs by number, and "
        "are not corrected."
    )
    return Section(
        "tests",
        "Tests",
        "Mann-Whitney tests on each dataset. Given three datasets or more, Friedman's test on their mean scores "
        "follows; in its diagram, approaches joined by a bar do not differ significantly.",
        [
            _picture(
                "critical-difference", (each.scope,), f"ranks over {each.datasets} datasets",
                partial(overview.critical_difference, across=each, colours=colours),
            )
            for each in across
        ],
        [Table("friedman", "Friedman's test", "", friedman), Table("pairwise", "Pairwise tests", note, tests)],
    )  # fmt: skip


def _time(study: Study, colours: Colours) -> Section:
    pictures = []
    tables = []
    stages = summaries.stage_seconds(study)
    for application, rows in study.applications():
        scope = (application,)
        if study.has("seconds") and rows.seconds.notna().any():
            timed = rows.dropna(subset="seconds")
            pictures.append(
                _picture("runtime", scope, "runtime", partial(accuracy.runtime_boxes, rows=timed, colours=colours))
            )
            gains = summaries.gain_per_second(timed)
            what = "accuracy gained per second, from 0 (least) to 1 (most)"
            pictures.append(_picture("gain", scope, what, partial(overview.gain_heatmap, gains=gains)))
            frame = gains.rename_axis(columns=None).reset_index(allow_duplicates=True)
            tables.append(Table(_file_name("gain", application), f"{application}: {what}", "", frame))
        own = stages[stages.application == application] if len(stages) else stages
        if len(own):
            means = own.groupby("approach", sort=False).mean(numeric_only=True)
            pictures.append(
                _picture("stages", scope, "where the time went", partial(overview.stage_bars, seconds=means))
            )
    for pair, rows in study.pairs():
        if study.cost and rows[study.cost].notna().any():
            draw = partial(accuracy.accuracy_against_cost, rows=rows, cost=study.cost, colours=colours)
            pictures.append(_picture("cost", pair, "accuracy against cost, with 95% intervals", draw))
    return Section(
        "time",
        "Time",
        "A cell's time is what it would cost alone, without queueing or lost work. OffMAR's covers both phases. The "
        "accuracy gained per second is the final score minus the majority class's (where that is known), divided by "
        "the runtime.",
        pictures,
        [*tables, Table("stages", "Mean seconds in each stage", "", stages)],
    )


def _gates(study: Study, colours: Colours) -> Section:
    pictures = []
    for pair, traced in study.trace_summaries.items():
        if traced.examples:
            draw = partial(gates.predictions, examples=traced.examples, measure=traced.measure, colours=colours)
            pictures.append(_picture("predictions", pair, "predicted against actual accuracy", draw))
        if len(traced.searched):
            draw = partial(gates.searches, shares=traced.searched, colours=colours)
            pictures.append(_picture("searches", pair, "when each gate searched", draw))
    note = "mean_error is the size of a prediction's error, and mean_excess its signed mean: above zero is too hopeful."
    return Section(
        "gates",
        "Gates",
        "A gate keeps the design when its meta-learner predicts at least theta_p. A prediction that stays above a "
        "falling accuracy keeps a bad design. After a search, the actual score is the new design's.",
        pictures,
        [Table("gates", "How often each gate reused the design", note, summaries.gates(study))],
    )


def _designs(study: Study) -> Section:
    among = "the winners of all searches" if study.trace_summaries else "the final designs"
    note = f"Among {among}. A gene that a timestep does not read is chosen at random, which evens its shares out."
    return Section(
        "designs",
        "Designs",
        "Which designs won. A run passes through many, so its final design alone does not reproduce its score.",
        tables=[
            Table("genes", "Each gene's commonest values", note, summaries.chosen_genes(study)),
            Table(
                "designs",
                "The final design of each dataset's best cell",
                "Picked on validation data.",
                summaries.best_designs(study),
            ),
        ],
    )
