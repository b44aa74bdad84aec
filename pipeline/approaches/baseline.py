"""A search at every timestep: the paper's B-Comp and B-Conf."""

from collections.abc import Sequence

from ..engine.approach import Approach, Choice, Context, Phase, Rule
from ..engine.progress import Entry


def always_search(context: Context, knowledge: Sequence[Entry]) -> Rule:
    return lambda moment: Choice(moment.search())


BASELINE = Approach((Phase(2, always_search, "always", meta_features=False),), stem="warm-up")
