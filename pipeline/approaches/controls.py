"""Gates that know nothing. A meta-learner is worth its cost only if it beats them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from ..config.settings import ApplicationSettings
from ..engine.approach import Approach, Choice, Context, Effort, Moment, Phase, Rule
from ..engine.progress import Entry
from .onmar import effort_of_a_gate, gate

_SHARE = frozenset({"search_share"})


def effort_of_a_share(settings: ApplicationSettings) -> Effort:
    searches = max(1, settings.search_share * settings.timesteps)
    return Effort(searches, searches)


def _control(
    wants_search: Callable[[Context, int], bool],
    effort: Callable[[ApplicationSettings], Effort],
    reads: frozenset[str] = frozenset(),
    stem: Literal["warm-up"] | None = None,
) -> Approach:
    def make_rule(context: Context, knowledge: Sequence[Entry]) -> Rule:
        def choose(moment: Moment) -> Choice:
            if moment.design is None or wants_search(context, moment.timestep):
                return Choice(moment.search())
            return Choice(moment.design)

        return choose

    return Approach((Phase(2, make_rule, effort, meta_features=False),), reads, stem)


def _at_regular_intervals(context: Context, timestep: int) -> bool:
    """Counted back from the last timestep, so that the reported score always comes from a search."""
    share = context.settings.search_share
    left = context.settings.timesteps - 1 - timestep
    return math.floor(left * share + 1e-9) > math.floor((left - 1) * share + 1e-9)


def _at_random(context: Context, timestep: int) -> bool:
    return context.rng(timestep, "gate").random() < context.settings.search_share


def _up_to_theta_t(context: Context, timestep: int) -> bool:
    return timestep <= context.settings.warm_up


def _effort_up_to_theta_t(settings: ApplicationSettings) -> Effort:
    searches = effort_of_a_gate(settings).fewest_searches
    return Effort(searches, searches)


def _last_score_gate(context: Context, knowledge: Sequence[Entry]) -> Rule:
    """OnMAR's own gate, with the last score in the place of a meta-learner's prediction."""
    return partial(gate, lambda context, moment: moment.knowledge[-1].performance, context)


LAST_SCORE = Approach(
    (Phase(2, _last_score_gate, effort_of_a_gate, meta_features=False),),
    frozenset({"theta_t", "theta_p", "theta_p_relative"}),
    stem="warm-up",
)
HALF_SEARCH = _control(_up_to_theta_t, _effort_up_to_theta_t, frozenset({"theta_t"}), stem="warm-up")
STATIC = _control(lambda context, timestep: False, lambda settings: Effort(1, 1))
PERIODIC = _control(_at_regular_intervals, effort_of_a_share, _SHARE)
RANDOM_GATE = _control(_at_random, effort_of_a_share, _SHARE)
