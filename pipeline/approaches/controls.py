"""Gates that know nothing. A meta-learner has to beat them to earn its keep."""

import math
from collections.abc import Callable

from ..engine.approach import Approach, Choice, Context, Moment, Phase, Searches


def _control(wants_search: Callable[[Context, int], bool], searches: Searches) -> Approach:
    def choose(context: Context, moment: Moment) -> Choice:
        return Choice(
            moment.search() if moment.design is None or wants_search(context, moment.timestep) else moment.design
        )

    return Approach(
        (Phase(2, lambda context, _: lambda moment: choose(context, moment), searches, meta_features=False),)
    )


def _on_the_beat(context: Context, timestep: int) -> bool:
    """Counted back from the last timestep, so that the reported score always comes from a search."""
    share, left = context.settings.search_share, context.settings.timesteps - 1 - timestep
    return math.floor(left * share + 1e-9) > math.floor((left - 1) * share + 1e-9)


STATIC = _control(lambda context, timestep: False, "once")
PERIODIC = _control(_on_the_beat, "share")
RANDOM_GATE = _control(
    lambda context, timestep: context.rng(timestep, "gate").random() < context.settings.search_share, "share"
)
