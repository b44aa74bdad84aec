"""A timestep's row of the trace."""

from collections.abc import Sequence

from .application import Score
from .approach import Choice
from .candidates import Candidates
from .clock import Clock, Spent
from .progress import Timestep
from .space import design_text


def trace_row(
    *,
    earlier: Sequence[Timestep],
    phase: int,
    timestep: int,
    choice: Choice,
    candidates: Candidates,
    step_diverged: bool,
    validation: Score,
    test: Score,
    clock: Clock,
) -> Timestep:
    elapsed = Spent(earlier[-1].elapsed_seconds, earlier[-1].elapsed_cpu_seconds) if earlier else Spent()
    for spent in clock.spent.values():
        elapsed = elapsed.plus(spent)
    return Timestep(
        phase=phase,
        timestep=timestep,
        searched=candidates.searched,
        evaluations=candidates.evaluations,
        diverged=candidates.diverged + int(step_diverged),
        predicted_accuracy=choice.predicted,
        theta_p=choice.theta_p,
        pruning_fallback=choice.pruning_fallback,
        validation_accuracy=validation.accuracy,
        validation_balanced_accuracy=validation.balanced_accuracy,
        test_accuracy=test.accuracy,
        test_balanced_accuracy=test.balanced_accuracy,
        test_average_precision=test.average_precision,
        elapsed_seconds=elapsed.seconds,
        elapsed_cpu_seconds=elapsed.cpu_seconds,
        setup_seconds=clock.spent["setup"].seconds,
        search_seconds=clock.spent["search"].seconds,
        step_seconds=clock.spent["step"].seconds,
        meta_features_seconds=clock.spent["meta_features"].seconds,
        learner_seconds=clock.spent["learner"].seconds,
        meta_features_cpu_seconds=clock.spent["meta_features"].cpu_seconds,
        design=design_text(choice.design),
    )
