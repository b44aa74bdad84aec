"""What an approach is made of.

A rule keeps nothing between timesteps that it could not work out again from the knowledge repository. That is why a
checkpoint needs to know nothing about approaches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..progress import Entry
from ..settings import ApplicationSettings
from ..space import Design, DesignSpace


@dataclass(frozen=True)
class Context:
    settings: ApplicationSettings
    space: DesignSpace
    rng: Callable[..., np.random.Generator]  # This fold's stream for a timestep and a purpose.


@dataclass(frozen=True)
class Moment:
    timestep: int
    meta_features: tuple[float, ...]
    design: Design | None  # The previous timestep's.
    knowledge: Sequence[Entry]
    search: Callable[[], Design]


@dataclass(frozen=True)
class Choice:
    design: Design
    predicted: float | None = None
    theta_p: float | None = None
    pruning_fallback: bool | None = None


Rule = Callable[[Moment], Choice]


@dataclass(frozen=True)
class Phase:
    """One pass over all timesteps, from a fresh state."""

    fold: int
    make_rule: Callable[[Context, Sequence[Entry]], Rule]
    searches: Literal["always", "gated", "never"]  # For the cost estimate. Gated: always up to theta_t, then maybe.
    meta_features: bool = True
    adds_knowledge: bool = True


@dataclass(frozen=True)
class Approach:
    phases: tuple[Phase, ...]

    @property
    def learns(self) -> bool:
        return any(phase.meta_features for phase in self.phases)


def threshold(settings: ApplicationSettings, knowledge: Sequence[Entry]) -> float:
    """theta_p, fixed or as a share of the best score up to theta_t."""
    if settings.theta_p_relative is None:
        return settings.theta_p
    return settings.theta_p_relative * max(entry.performance for entry in knowledge[: settings.warm_up + 1])
