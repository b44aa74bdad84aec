"""Axis labels that several figures share."""

from ...pipeline.engine.metrics import Metric


def score_label(metric: Metric, part: str = "test") -> str:
    label = f"{part} {metric.title}"
    return label if metric.higher_is_better else f"{label} (lower is better)"
