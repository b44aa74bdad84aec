"""A state, with the schedule of designs that led to it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from .space import Design


class Held:
    """A state, or the way to compute it again: a checkpoint in mid-timestep has only the scores of the new ones."""

    def __init__(self, state: Any = None, after: "tuple[Held, Callable[[Any], Any]] | None" = None) -> None:
        self._state = state
        self._after = after

    @property
    def is_at_hand(self) -> bool:
        return self._after is None

    def get(self) -> Any:
        missing = []
        held = self
        while held._after:
            missing.append((held, held._after[1]))
            held = held._after[0]
        state = held._state
        while missing:
            held, step = missing.pop()
            state = step(state)
            held._state, held._after = state, None
        return state


@dataclass(frozen=True)
class Lineage:
    """It never changes. To copy one is to step it twice, and to drop one is not to keep it."""

    key: str  # Two lineages with the same key have the same state.
    schedule: tuple[Design, ...] = field(compare=False)
    score: float = field(compare=False)  # Of its state on validation, signed. Before any step it is the worst possible.
    diverged: bool = field(compare=False)  # Whether the last step broke down, and left the state as it was.
    held: Held = field(compare=False, repr=False)
    # The genes that each step read, as JSON. A lineage that an earlier version began has only its later steps'.
    effects: tuple[str, ...] = field(default=(), compare=False, repr=False)

    @property
    def steps(self) -> int:
        return len(self.schedule)

    @property
    def design(self) -> Design:
        """The last one."""
        return self.schedule[-1] if self.schedule else {}

    @property
    def state(self) -> Any:
        return self.held.get()


def best_of(lineages: Iterable[Lineage]) -> Lineage:
    """A tie goes to the earlier."""
    return max(lineages, key=lambda lineage: lineage.score)


def best_so_far(*lineages: Lineage) -> Lineage:
    """A small validation part gives many ties. They go to the lineage with more steps, and then to the later one."""
    return max(reversed(lineages), key=lambda lineage: (lineage.score, lineage.steps))
