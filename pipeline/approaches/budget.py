"""What the approaches that keep to a budget of evaluations have in common."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..config.settings import ApplicationSettings
from ..engine.approach import Approach, Context, Effort, Keep, Moment, Phase, Rule
from ..engine.lineage import Lineage

# A repeat within a timestep is free, so a small design space could keep a rule asking for ever.
_MOST_REPEATS = 30  # In a row.


def allowance(context: Context, moment: Moment) -> int:
    """The evaluations that this timestep has left. It has an even share, and whatever earlier ones did not use."""
    settings = context.settings
    return settings.most_evaluations * (moment.timestep + 1) // settings.timesteps - moment.spent()


def spending(context: Context, moment: Moment) -> Iterator[int]:
    """Counts turns, in each of which the caller takes one step, until the allowance is spent."""
    turn = repeats = 0
    while allowance(context, moment) > 0 and repeats < _MOST_REPEATS:
        before = moment.spent()
        yield turn
        turn += 1
        repeats = repeats + 1 if moment.spent() == before else 0


def best_so_far(*lineages: Lineage) -> Lineage:
    """A small validation part gives many ties. They go to the lineage with more steps, and then to the later one."""
    return max(reversed(lineages), key=lambda lineage: (lineage.score, lineage.steps))


def keep(context: Context, moment: Moment, lineages: Sequence[Lineage], notes: Any = None) -> Keep:
    if allowance(context, moment) > 0:
        return Keep(lineages, notes, stopped="it found no more designs that differ from those it had tried")
    return Keep(lineages, notes)


def budgeted(make_rule: Callable[[Context], Rule], extra: str | None = None) -> Approach:
    phase = Phase(2, lambda context, _: make_rule(context), _effort, meta_features=False)
    return Approach((phase,), frozenset({"budget"}), extra=extra)


def _effort(settings: ApplicationSettings) -> Effort:
    return Effort(0, 0, steps=settings.most_evaluations)
