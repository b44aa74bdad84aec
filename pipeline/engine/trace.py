"""The trace: a row for each timestep, with scores in the metric's own units."""

from collections.abc import Sequence
from math import isnan
from typing import Any

from ..config.settings import Part
from ..datasets.splits import Fold
from .application import ACCURACIES, Application
from .approach import Choice
from .candidates import Candidates
from .clock import Clock, Spent
from .lineage import Lineage
from .metrics import Metric
from .progress import Timestep
from .space import design_text


def scores_of(application: Application[Any], state: Any, fold: Fold, metric: Metric) -> dict[str, Any]:
    """The columns that say how good a state is."""
    columns: dict[str, Any] = {}
    parts: tuple[Part, ...] = ("validation", "test")
    for part in parts:
        score = None if fold.is_regression else application.score(state, part)
        columns |= {f"{part}_{name}": score and getattr(score, name) for name in ACCURACIES}
        is_known = metric.name in ACCURACIES
        own = columns[f"{part}_{metric.name}"] if is_known else application.measure(state, part, metric)
        columns[f"{part}_score"] = float(own)
    return columns | {"test_average_precision": score and score.average_precision}


def trace_row(
    *,
    earlier: Sequence[Timestep],
    phase: int,
    timestep: int,
    choice: Choice,
    candidates: Candidates,
    step_diverged: bool,
    lineages: int,
    scores: dict[str, Any],
    metric: Metric,
    clock: Clock,
) -> Timestep:
    elapsed = Spent(earlier[-1].elapsed_seconds, earlier[-1].elapsed_cpu_seconds) if earlier else Spent()
    for spent in clock.spent.values():
        elapsed = elapsed.plus(spent)
    predicted = None if choice.predicted is None else metric.signed(choice.predicted)
    return Timestep(
        phase=phase,
        timestep=timestep,
        searched=candidates.searched,
        evaluations=candidates.evaluations,
        diverged=candidates.diverged + int(step_diverged),
        predicted_accuracy=predicted if metric.name in ACCURACIES else None,
        predicted_score=predicted,
        theta_p=None if choice.theta_p is None else metric.signed(choice.theta_p),
        pruning_fallback=choice.pruning_fallback,
        elapsed_seconds=elapsed.seconds,
        elapsed_cpu_seconds=elapsed.cpu_seconds,
        setup_seconds=clock.spent["setup"].seconds,
        search_seconds=clock.spent["search"].seconds,
        step_seconds=clock.spent["step"].seconds,
        meta_features_seconds=clock.spent["meta_features"].seconds,
        learner_seconds=clock.spent["learner"].seconds,
        meta_features_cpu_seconds=clock.spent["meta_features"].cpu_seconds,
        design=design_text(choice.design),
        lineages=lineages,
        **scores,
    )


def with_scores(trace: Sequence[Timestep], metric: Metric) -> tuple[Timestep, ...]:
    """Completes the rows from a checkpoint of format 1 or 2, whose metric was always one of the accuracies."""

    def completed(row: Timestep) -> Timestep:
        return row._replace(
            validation_score=getattr(row, f"validation_{metric.name}"),
            test_score=getattr(row, f"test_{metric.name}"),
            predicted_score=row.predicted_accuracy,
        )

    return tuple(completed(row) if isnan(row.validation_score) else row for row in trace)


def with_schedule(trace: Sequence[Timestep], reported: Lineage) -> tuple[Timestep, ...]:
    """The last phase's rows get the designs that led to the reported state."""
    return tuple(
        row._replace(schedule=design_text(reported.schedule[row.timestep]))
        if row.phase == trace[-1].phase and row.timestep < reported.steps
        else row
        for row in trace
    )
