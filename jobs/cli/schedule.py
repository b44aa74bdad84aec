"""What `onmar show` prints of a cell's trace."""

import json
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from ...pipeline.common.formatting import in_words
from ...pipeline.common.terminal import OUTPUT, print_table
from ...pipeline.engine.metrics import Metric

if TYPE_CHECKING:
    import pandas as pd


def print_schedule(trace: "pd.DataFrame", metric: Metric) -> None:
    number = "{:.3f}".format if metric.is_share else "{:#.4g}".format
    headings = ["timestep", "evaluations", "validation", "test"]
    rows = [
        [row.timestep, row.evaluations, number(row.validation_score), number(row.test_score)]
        for row in trace.itertuples()
    ]
    schedule = trace.schedule.dropna().tolist()
    read = trace.schedule_read.fillna(trace.schedule).dropna().tolist()  # Earlier versions did not say.
    if schedule == trace.design.tolist():
        changes = _changes(read)
        print_table([*headings, "what changed"], [[*row, next(changes)] for row in rows], left=[4])
    else:
        OUTPUT.print("The best state so far, at each timestep:")
        print_table(headings, rows)
        OUTPUT.print("\nThe designs that led to the last of those states:")
        print_table(["step", "what changed"], list(enumerate(_changes(read))), left=[1])
    OUTPUT.print(f"\nThe scores are {metric.title}, so {'higher' if metric.higher_is_better else 'lower'} is better.")
    OUTPUT.print(f"last design: {json.dumps(json.loads(trace.design.iloc[-1]))}")


def _changes(schedule: Iterable[str]) -> Iterator[str]:
    """Each gene against its value when it was last read."""
    before: dict[str, object] = {}
    for design in map(json.loads, schedule):
        yield in_words({gene: value for gene, value in design.items() if gene not in before or before[gene] != value})
        before |= design
