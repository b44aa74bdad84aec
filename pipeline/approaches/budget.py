"""What the approaches that keep to a budget of evaluations have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ..config.settings import ApplicationSettings
from ..engine.approach import Approach, Context, Effort, Keep, Moment, Phase, Rule
from ..engine.lineage import Lineage
from ..engine.space import Design, new_design

# A repeat within a timestep is free, so a small design space could keep a rule asking for ever.
_MOST_REPEATS = 30  # In a row.


def allowance(context: Context, moment: Moment) -> int:
    """The evaluations that this timestep has left. It has an even share, and whatever earlier ones did not use."""
    settings = context.settings
    return settings.most_evaluations * (moment.timestep + 1) // settings.timesteps - moment.spent()


class Spending:
    """A timestep's evaluations. The rule asks for as many together as it can propose without seeing their scores."""

    def __init__(self, context: Context, moment: Moment) -> None:
        self.turns = 0  # The steps asked for so far, with the repeats.
        self._context = context
        self._moment = moment
        self._seen: set[str] = set()
        self._repeats = 0

    def room(self) -> int:
        """The most steps that the next batch may have. It is 0 once the allowance is spent."""
        return max(0, min(allowance(self._context, self._moment), _MOST_REPEATS - self._repeats))

    def evaluate(self, steps: Iterable[tuple[Lineage, Design]]) -> list[Lineage]:
        children = self._moment.evaluate(steps)
        for child in children:
            self._repeats = self._repeats + 1 if child.key in self._seen else 0
            self._seen.add(child.key)
        self.turns += len(children)
        return children

    def step(self, lineage: Lineage, design: Design) -> Lineage:
        return self.evaluate([(lineage, design)])[0]

    def all_of(self, steps: Iterator[tuple[Lineage, Design]]) -> list[Lineage]:
        """Evaluates as many of these endless steps as the allowance pays for."""
        children = []
        while room := self.room():
            children += self.evaluate(islice(steps, room))
        return children


def first_steps(
    context: Context, moment: Moment, fresh: Lineage, rng: np.random.Generator
) -> Iterator[tuple[Lineage, Design]]:
    """Endless new designs for a lineage that has taken no step."""
    is_first = not moment.spent()
    while True:
        yield fresh, new_design(context.space, rng, is_first=is_first)
        is_first = False


def keep(context: Context, moment: Moment, lineages: Sequence[Lineage], notes: Any = None) -> Keep:
    if allowance(context, moment) > 0:
        return Keep(lineages, notes, stopped="it found no more designs that differ from those it had tried")
    return Keep(lineages, notes)


def budgeted(make_rule: Callable[[Context], Rule], extra: str | None = None, reads: Sequence[str] = ()) -> Approach:
    phase = Phase(2, lambda context, _: make_rule(context), _effort, meta_features=False)
    return Approach((phase,), frozenset({"budget", *reads}), extra=extra)


def _effort(settings: ApplicationSettings) -> Effort:
    return Effort(0, 0)
