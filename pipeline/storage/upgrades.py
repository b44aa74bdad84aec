"""The columns that later formats added, for an earlier file. Before format 3, the metric was one of the accuracies."""

import numpy as np
import pandas as pd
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

_UNKNOWN_BEFORE_FORMAT_5 = {
    "results": {"gate_searches": pa.int64()},
    "traces": {"schedule_read": pa.string()},
    "evaluations": {"early_loss": pa.float64()},
}


def with_nulls(table: pa.Table, kind: Kind, wanted: list[str] | None) -> pa.Table:
    for name, column_type in _UNKNOWN_BEFORE_FORMAT_5.get(kind, {}).items():
        if name not in table.column_names and (wanted is None or name in wanted):
            table = table.append_column(name, pa.nulls(table.num_rows, column_type))
    return table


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


def with_scores(results: pd.DataFrame) -> pd.DataFrame:
    """The same for a table of results from anywhere, which may lack any column but test_accuracy.

    The scores are the balanced accuracies on a dataset that asks for those and has them.
    """
    if "test_score" in results:
        return results
    balanced = pd.Series(False, results.index)
    if {"metric", "test_balanced_accuracy"} <= set(results):
        asked = (results.metric == "balanced_accuracy") & results.test_balanced_accuracy.notna()
        balanced = asked.groupby([results.application, results.dataset]).transform("all")
    results = results.assign(
        metric=np.where(balanced, "balanced_accuracy", "accuracy"),
        higher_is_better=True,
        test_score=results.test_accuracy.mask(balanced, results.get("test_balanced_accuracy", np.nan)),
    )
    if "validation_accuracy" in results:
        otherwise = results.get("validation_balanced_accuracy", np.nan)
        results["validation_score"] = results.validation_accuracy.mask(balanced, otherwise)
    if "majority_accuracy" in results:
        results["chance_score"] = results.majority_accuracy.mask(balanced, 1 / results.get("classes", np.nan))
    return results
