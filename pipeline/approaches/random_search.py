"""`random-search`: trials of random designs, each for all timesteps (Bergstra and Bengio 2012)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..engine.approach import Context, Moment, Rule
from ..engine.lineage import Lineage
from ..engine.space import Design, new_design
from .budget import budgeted
from .trials import can_go_on, run_trials


@dataclass(frozen=True)
class _RandomTrials:
    context: Context
    rng: np.random.Generator
    spent: Callable[[], int]

    def design_for(self, trial: Lineage) -> Design:
        if trial.steps and self.context.settings.rule_options().repeat_design:
            return trial.design
        return new_design(self.context.space, self.rng, is_first=not self.spent())

    def goes_on(self, trial: Lineage) -> bool:
        return can_go_on(self.context, trial)

    def notes(self) -> None:
        return None


def _make_rule(context: Context) -> Rule:
    def trials_at(moment: Moment) -> _RandomTrials:
        return _RandomTrials(context, context.rng(moment.timestep, "random-search"), moment.spent)

    return lambda moment: run_trials(context, moment, trials_at(moment))


RANDOM_SEARCH = budgeted(_make_rule)
