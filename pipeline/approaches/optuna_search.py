"""`optuna`: Optuna's TPE sampler and a pruner look for one design to use at all timesteps."""

from ..engine.approach import Context, Keep, Moment, Rule
from .budget import budgeted
from .trials import Trials, run_trials


def _make_rule(context: Context) -> Rule:
    from .optuna_study import Study  # Optuna is an extra.

    study: Trials | None = None

    def choose(moment: Moment) -> Keep:
        nonlocal study
        study = study or Study(context, moment.notes)
        return run_trials(context, moment, study)

    return choose


OPTUNA = budgeted(_make_rule, extra="optuna", reads=["optuna_pruner"])
