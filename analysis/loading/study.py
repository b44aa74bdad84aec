"""What a report is made from: a row for each finished cell, and whatever else its source could tell."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...pipeline.applications import APPLICATIONS
from ...pipeline.approaches import APPROACHES
from .trace_summaries import TraceSummary

PAIR = ["application", "dataset"]
CELL = [*PAIR, "approach", "run"]
Pair = tuple[str, str]


@dataclass(frozen=True)
class Study:
    name: str
    results: pd.DataFrame  # As `tidy` gives them.
    trace_summaries: dict[Pair, TraceSummary] = field(default_factory=dict)  # Empty if the source was a table.
    gaps: Sequence[str] = ()  # What the source lacks, in sentences.

    def has(self, *columns: str) -> bool:
        return all(column in self.results for column in columns)

    @property
    def approaches(self) -> list[str]:
        return approaches_in(self.results)

    @property
    def cost(self) -> str | None:
        """The column that says best what a cell cost."""
        return next((column for column in ("cpu_seconds", "seconds") if self.has(column)), None)

    def pairs(self) -> Iterator[tuple[Pair, pd.DataFrame]]:
        return iter(self.results.groupby(PAIR, sort=False))

    def applications(self) -> Iterator[tuple[str, pd.DataFrame]]:
        return iter(self.results.groupby("application", sort=False))


def tidy(results: pd.DataFrame) -> pd.DataFrame:
    """In one order whatever the source's, without empty columns, and with `score`: the test value of the metric."""
    results = results.dropna(axis="columns", how="all")
    balanced = pd.Series(False, results.index)
    if {"metric", "test_balanced_accuracy"} <= set(results):
        asked = (results.metric == "balanced_accuracy") & results.test_balanced_accuracy.notna()
        balanced = asked.groupby([results.application, results.dataset]).transform("all")
    results = results.assign(
        metric=np.where(balanced, "balanced_accuracy", "accuracy"),
        score=results.test_accuracy.mask(balanced, results.get("test_balanced_accuracy", np.nan)),
    )
    if {"majority_accuracy", "classes"} <= set(results):
        results["chance"] = results.majority_accuracy.mask(balanced, 1 / results.classes)
    elif "majority_accuracy" in results:
        results["chance"] = results.majority_accuracy.mask(balanced)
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
    return [name for name in known if name in found] + sorted(found - set(known), key=str.casefold)


def samples(pair: pd.DataFrame, column: str = "score") -> dict[str, pd.Series]:
    """One pair's values by approach, each indexed by run."""
    known = pair.dropna(subset=column).set_index("run")
    return {approach: rows[column] for approach, rows in known.groupby("approach", sort=False)}


def metric_name(results: pd.DataFrame) -> str:
    metrics = set(results.metric)
    if len(metrics) > 1:
        return "test accuracy (balanced where a dataset asks for it)"
    return f"test {metrics.pop().replace('_', ' ')}"


def cost_name(column: str) -> str:
    return "CPU time" if column == "cpu_seconds" else "time"
