"""The columns that format 3 added, derived for a file of an earlier format, whose metric was one of the accuracies."""

import pyarrow as pa
import pyarrow.compute as pc

from .folder import Kind

_ADDED = {
    "results": ("validation_score", "test_score", "higher_is_better", "chance_score", "budget", "stopped"),
    "traces": (
        "validation_score",
        "test_score",
        "predicted_score",
        "lineages",
        "schedule",
        "window_score",
        "previous_label_score",
    ),
}


def lacks_columns(table: pa.Table, kind: Kind, wanted: list[str] | None) -> bool:
    added = set(_ADDED.get(kind, ()))
    return bool((added if wanted is None else added.intersection(wanted)) - set(table.column_names))


def upgraded(table: pa.Table, kind: Kind, metric: str) -> pa.Table:
    rows = table.num_rows
    columns = {"validation_score": table[f"validation_{metric}"], "test_score": table[f"test_{metric}"]}
    if kind == "results":
        columns |= {
            "higher_is_better": pa.repeat(True, rows),
            "chance_score": table["majority_accuracy"] if metric == "accuracy" else pc.divide(1.0, table["classes"]),
            "budget": pa.nulls(rows, pa.int64()),
            "stopped": pa.nulls(rows, pa.string()),
        }
    else:
        columns |= {
            "predicted_score": table["predicted_accuracy"],
            "lineages": pa.repeat(1, rows),
            "schedule": pc.if_else(pc.equal(table["phase"], 2), table["design"], None),
            "window_score": pa.nulls(rows, pa.float64()),
            "previous_label_score": pa.nulls(rows, pa.float64()),
        }
    for name in _ADDED[kind]:
        table = table.append_column(name, columns[name])
    return table
