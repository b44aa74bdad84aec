"""Trials that each begin from the fresh state and run one after another, as in ordinary hyperparameter tuning."""

from typing import Any, Protocol

from ..engine.approach import Context, Keep, Moment
from ..engine.lineage import Lineage, best_so_far
from ..engine.space import Design
from .budget import Spending, keep


class Trials(Protocol):
    def design_for(self, trial: Lineage) -> Design:
        """For its next step. A trial without steps is a new one."""

    def goes_on(self, trial: Lineage) -> bool:
        """It is asked after every step, even if the trial cannot go on."""

    def notes(self) -> Any: ...


def can_go_on(context: Context, trial: Lineage) -> bool:
    return trial.steps < context.settings.timesteps and not trial.diverged


def run_trials(context: Context, moment: Moment, trials: Trials) -> Keep:
    """Spends this timestep's share of the budget. The result is the best state that any trial has passed through."""
    best, fresh, trial = moment.lineages if moment.timestep else [*moment.lineages] * 3
    spending = Spending(context, moment)
    while spending.room():
        trial = spending.step(trial, trials.design_for(trial))
        best = best_so_far(best, trial)
        if not trials.goes_on(trial):
            trial = fresh
    return keep(context, moment, [best, fresh, trial], trials.notes())
