"""A search at every timestep: the paper's B-Comp and B-Conf."""

from collections.abc import Sequence

from ..config.settings import ApplicationSettings
from ..engine.approach import Approach, Choice, Context, Effort, Phase, Rule
from ..engine.progress import Entry


def always_search(context: Context, knowledge: Sequence[Entry]) -> Rule:
    return lambda moment: Choice(moment.search())


def effort_of_always_searching(settings: ApplicationSettings) -> Effort:
    return Effort(settings.timesteps, settings.timesteps)


BASELINE = Approach((Phase(2, always_search, effort_of_always_searching, meta_features=False),), stem="warm-up")
