"""Brings the JSON record of an earlier checkpoint to the present format, so that nothing else knows of the old ones."""

import json
from typing import Any

from ..config.settings import Method


def upgraded(record: dict[str, Any], method: Method) -> dict[str, Any]:
    if record["format"] < 3:
        record = record | _added_in_format_3(record, method)
    if record["format"] < 4:
        record = record | {"tried": {key: [score, None] for key, score in record["tried"].items()}, "pages": []}
    return record


def _added_in_format_3(record: dict[str, Any], method: Method) -> dict[str, Any]:
    """The metric was one of the accuracies. There was one state, and the trace was its schedule."""
    trace = [
        row
        | {
            "validation_score": row[f"validation_{method.metric}"],
            "test_score": row[f"test_{method.metric}"],
            "predicted_score": row["predicted_accuracy"],
            "lineages": 1,
        }
        for row in record["trace"]
    ]
    lineages = []
    if trace:
        last = trace[-1]
        schedule = [json.loads(row["design"]) for row in trace if row["phase"] == last["phase"]]
        lineages.append([str(last["timestep"]), schedule, last[f"{method.select_on}_score"], False])
    return {"trace": trace, "lineages": lineages, "notes": None, "stopped": None, "origin": record.get("origin", "")}
