"""The trace: a row for each timestep, with scores in the metric's own units."""

from collections.abc import Sequence
from typing import Any

from .application import ACCURACIES
from .approach import Choice
from .candidates import Candidates
from .clock import Clock, Spent
from .lineage import Lineage
from .metrics import Scale
from .progress import Timestep
from .space import design_text

# The columns that only some algorithms have.
_UNSCORED: dict[str, Any] = dict.fromkeys(
    [*(f"{part}_{name}" for part in ("validation", "test") for name in ACCURACIES), "test_average_precision"]
)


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
    metric: Scale,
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
        evaluations=candidates.count,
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
        **_UNSCORED | scores,
    )


def with_schedule(trace: Sequence[Timestep], reported: Lineage) -> tuple[Timestep, ...]:
    """The last phase's rows get the designs that led to the reported state."""
    effects = (*[None] * (reported.steps - len(reported.effects)), *reported.effects)
    return tuple(
        row._replace(schedule=design_text(reported.schedule[row.timestep]), schedule_read=effects[row.timestep])
        if row.phase == trace[-1].phase and row.timestep < reported.steps
        else row
        for row in trace
    )
