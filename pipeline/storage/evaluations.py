"""The evaluations table: a cell's record, with scores in the metric's own units."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa

from ..engine.metrics import Metric
from ..engine.record import Record
from ..engine.space import design_text
from ..experiment.cell import Cell

SCHEMA = pa.schema(
    {
        "application": pa.string(),
        "dataset": pa.string(),
        "approach": pa.string(),
        "run": pa.int64(),
        "phase": pa.int64(),
        "timestep": pa.int64(),
        "number": pa.int64(),
        "design": pa.string(),
        "parent_design": pa.string(),
        "parent_facts": pa.string(),
        "parent_score": pa.float64(),
        "steps": pa.int64(),
        "score": pa.float64(),
        "diverged": pa.bool_(),
        "cpu_seconds": pa.float64(),
        "early_loss": pa.float64(),
    }
)


def evaluation_tables(record: Record, cell: Cell, metric: Metric, *, with_scores: bool) -> Iterator[pa.Table]:
    """One for each page. A score is null where there is none: before any step, after diverging or a lost race."""

    def in_its_units(score: float) -> float | None:
        return metric.signed(score) if with_scores and score != metric.worst else None

    for rows in record.by_page():
        columns = {name: [value] * len(rows) for name, value in cell._asdict().items()}
        columns |= {
            "phase": [row.phase for row in rows],
            "timestep": [row.timestep for row in rows],
            "number": [row.number for row in rows],
            "design": [row.effective for row in rows],
            "parent_design": list(_texts(row.parent_design for row in rows)),
            "parent_facts": list(_texts(row.parent_facts for row in rows)),
            "parent_score": [in_its_units(row.parent_score) for row in rows],
            "steps": [row.steps for row in rows],
            "score": [in_its_units(row.score) for row in rows],
            "diverged": [row.diverged for row in rows],
            "cpu_seconds": [row.cpu_seconds for row in rows],
            "early_loss": [row.early_loss if with_scores else None for row in rows],
        }
        yield pa.table(columns, SCHEMA)


def _texts(tables: Iterable[Mapping[str, Any]]) -> Iterator[str | None]:
    """As JSON, or None where one is empty. A whole search has one parent, whose text is made once."""
    last = text = None
    for table in tables:
        if table != last:
            last = table
            text = design_text(table) if table else None
        yield text
