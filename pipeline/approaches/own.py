"""A rule of the user's own, as an approach."""

import copy
import json
from dataclasses import replace
from functools import partial

from ..config.plugins import ApproachPlugin
from ..config.settings import APPROACH_KEYS, ApplicationSettings
from ..engine.approach import Approach, Choice, Context, Effort, Keep, Moment, Phase
from ..engine.lineage import Lineage


def own_approach(plugin: ApproachPlugin) -> Approach:
    phase = Phase(
        2,
        lambda context, _: partial(_ask, plugin, context),
        _effort_of_any_rule,
        meta_features=plugin.meta_features,
        enforces_budget=plugin.keeps_to_budget,
    )
    return Approach((phase,), APPROACH_KEYS - {"policy"}, plugin=plugin)


def _effort_of_any_rule(settings: ApplicationSettings) -> Effort:
    return Effort(1, settings.timesteps, predictions=range(settings.timesteps), is_known=False)


def _ask(plugin: ApproachPlugin, context: Context, moment: Moment) -> Choice | Keep:
    options = copy.deepcopy(plugin.options | context.settings.approach_options)  # It may keep nothing in them.
    decision = plugin.load()(replace(context, options=options), moment)
    if isinstance(decision, Choice) and decision.design is not None:
        return decision
    lineages = list(decision.lineages) if isinstance(decision, Keep) else []
    if not lineages or not all(isinstance(each, Lineage) for each in lineages):
        raise TypeError(
            f"{plugin.source} should give a Choice of a design or a Keep of lineages, "
            f"and at timestep {moment.timestep} gave {decision}"
        )
    # The notes come back as a checkpoint would give them, so that a resumed cell behaves the same.
    return Keep(lineages, json.loads(json.dumps(decision.notes)), decision.stopped)
