"""What a report is made from: a row for each finished cell, and whatever else its source could tell."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import pandas as pd

from ...pipeline.applications import APPLICATIONS
from ...pipeline.approaches import APPROACHES
from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.formatting import name_key
from ...pipeline.engine.metrics import METRICS, Metric
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import DEFAULT_MARGIN, LARGEST_MARGIN
from ...pipeline.storage.manifest import Manifest
from .evaluation_summaries import EvaluationSummary
from .trace_summaries import TraceSummary

PAIR = ["application", "dataset"]
CELL = [*PAIR, "approach", "run"]
Pair = tuple[str, str]
AT_BEST = "test_score_at_best_validation"  # A column that the traces give. A stream has none.


def metric_named(name: str, higher_is_better: bool) -> Metric:
    """Of a user's own metric, a report knows only these two things. It never computes a score."""
    return METRICS.get(name) or replace(
        METRICS["r2"], name=name, title=name, higher_is_better=higher_is_better, bounds=(-math.inf, math.inf)
    )


COST = replace(metric_named("time", higher_is_better=False), bounds=(0, math.inf))


class StoppingRule(NamedTuple):
    """Of `stop_when_decided`."""

    reference: str | None  # None for a table from several folders, in which not every comparison was planned.
    margin: float
    looks: dict[Pair, tuple[int, ...]]


@dataclass(frozen=True)
class Study:
    name: str
    results: pd.DataFrame  # As `tidy` gives them.
    trace_summaries: dict[Pair, TraceSummary] = field(default_factory=dict)  # Empty if the source was a table.
    gaps: Sequence[str] = ()  # What the source lacks, in sentences.
    manifest: Manifest | None = None  # None if the source was a table.
    chosen_reference: str | None = None
    margin: float = DEFAULT_MARGIN  # A lead of fewer points, or per cent, is too small to matter.
    missing: Sequence[Cell] = ()  # The cells without a result that have not failed. Some may have been stopped.
    evaluation_summaries: dict[Pair, EvaluationSummary] = field(default_factory=dict)
    parts: Sequence["Study"] = ()  # If it is of several folders: each one's own, with the names that it has there.
    stated_rule: StoppingRule | None = None  # What a table says of its stopping rule.

    def with_options(self, reference: str | None, margin: float | None) -> Self:
        """As the command line gives them."""
        margin = self.margin if margin is None else margin
        if not 0 < margin <= LARGEST_MARGIN:
            raise InputError(
                f"--margin is {margin:g}; give a number of points or per cent above 0 and up to {LARGEST_MARGIN}"
            )
        if reference is None:
            return replace(self, margin=margin)
        spelled = [name for name in self.approaches if name_key(name) == name_key(reference)]
        if not spelled:
            raise InputError(f"--reference: {unknown('approach', reference, self.approaches)}")
        return replace(self, margin=margin, chosen_reference=reference if reference in spelled else spelled[0])

    @property
    def sources(self) -> Sequence["Study"]:
        """A study for each folder or table."""
        return self.parts or [self]

    @property
    def folders(self) -> Sequence["Study"]:
        """A study for each. A table has none."""
        return self.parts or ([self] if self.manifest else [])

    @cached_property
    def stopping_rule(self) -> StoppingRule | None:
        """A study of several folders has none, since not every comparison was planned. Its parts may have one."""
        if not (self.manifest and self.manifest.experiment.stop_when_decided):
            return self.stated_rule
        experiment = self.manifest.experiment
        looks = {
            (each.application, each.dataset): experiment.looks_of(pair) for pair, each in experiment.setups.items()
        }
        return StoppingRule(experiment.reference, experiment.margin, looks)

    @property
    def stopped_against(self) -> str | None:
        return self.stopping_rule.reference if self.stopping_rule else None

    def looks_of(self, pair: Pair) -> tuple[int, ...]:
        """The numbers of runs after which it could stop in any of its folders. Empty for a fixed design."""
        rules = [each.stopping_rule for each in self.sources if each.stopping_rule]
        return tuple(sorted({runs for rule in rules for runs in rule.looks.get(pair, ())}))

    def has(self, *columns: str) -> bool:
        return all(column in self.results for column in columns)

    @cached_property
    def approaches(self) -> list[str]:
        return approaches_in(self.results)

    @property
    def reference(self) -> str | None:
        """The approach that the others are compared with. A table has none, unless it has a baseline."""
        if self.chosen_reference:
            return self.chosen_reference
        return "baseline" if "baseline" in self.approaches else None

    def base_of(self, approach: str) -> str:
        """The approach that a variant varies. Any other is its own base."""
        variant = self.manifest.experiment.variants.get(approach) if self.manifest else None
        return variant.approach if variant else approach

    def reporting_their_best(self, rows: pd.DataFrame) -> list[str]:
        """The approaches whose score is that of their best state. The others report their last.

        A stream's score is that of all its timesteps, so there no approach does.
        """
        if not self.has("budget"):
            return []
        over_time = [name for name, each in APPLICATIONS.items() if not each.splitter.holds_out_test]
        return approaches_in(rows[rows.budget.notna() & ~rows.application.isin(over_time)])

    @property
    def cost(self) -> str | None:
        """The column that says best what a cell cost."""
        return next((column for column in ("cpu_seconds", "seconds") if self.has(column)), None)

    @cached_property
    def metrics(self) -> dict[Pair, Metric]:
        firsts = self.results.drop_duplicates(PAIR).itertuples()
        return {(row.application, row.dataset): metric_named(row.metric, row.higher_is_better) for row in firsts}

    def metric(self, application: str, dataset: str) -> Metric:
        return self.metrics[application, dataset]

    def metrics_of(self, rows: pd.DataFrame) -> list[Metric]:
        """One for each pair among the rows."""
        return [self.metric(*pair) for pair in rows[PAIR].drop_duplicates().to_numpy()]

    def signed(self, rows: pd.DataFrame, column: str) -> pd.Series:
        """A column of scores, such that higher is better."""
        parts = [self.metric(*pair).signed(values) for pair, values in rows.groupby(PAIR, sort=False)[column]]
        return pd.concat(parts).reindex(rows.index)

    def pairs(self) -> Iterator[tuple[Pair, pd.DataFrame]]:
        return iter(self.results.groupby(PAIR, sort=False))

    def applications(self) -> Iterator[tuple[str, pd.DataFrame]]:
        return iter(self.results.groupby("application", sort=False))


def tidy(results: pd.DataFrame) -> pd.DataFrame:
    """In one order whatever the source's, without empty columns, and with each score's direction."""
    results = results.dropna(axis="columns", how="all")
    if "higher_is_better" not in results:
        results = results.assign(higher_is_better=[METRICS[name].higher_is_better for name in results.metric])
    orders = {
        "application": _ordered(results.application, list(APPLICATIONS)),
        "dataset": _ordered(results.dataset, []),
        "approach": approaches_in(results),
    }
    return results.sort_values(
        CELL,
        key=lambda column: column.map(orders[column.name].index) if column.name in orders else column,
        ignore_index=True,
    )


def approaches_in(results: pd.DataFrame) -> list[str]:
    return _ordered(results.approach, list(APPROACHES))


def _ordered(names: pd.Series, known: list[str]) -> list[str]:
    found = set(names.unique())
    return [name for name in known if name in found] + sorted(found - set(known), key=_natural)


def _natural(name: str) -> tuple[list[str | float], str]:
    """Puts ga-5 before ga-10."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", name.casefold())
    return [float(part) if index % 2 else part for index, part in enumerate(parts)], name


def samples(pair: pd.DataFrame, column: str = "test_score") -> dict[str, pd.Series]:
    """One pair's values by approach, each indexed by run."""
    known = pair[["approach", "run", column]].dropna().set_index("run")
    return dict(iter(known.groupby("approach", sort=False)[column]))


def metric_name(metrics: Sequence[Metric]) -> str:
    """Of the scores on some datasets, for a sentence or an axis."""
    titles = {metric.title for metric in metrics}
    return f"test {titles.pop()}" if len(titles) == 1 else "test score"


def cost_name(column: str) -> str:
    return "CPU time" if column == "cpu_seconds" else "time"
