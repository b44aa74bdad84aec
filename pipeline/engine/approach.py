"""What an approach is made of.

A rule keeps nothing between timesteps that it could not work out again from the knowledge repository. That is why a
checkpoint needs to know nothing about approaches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..config.plugins import Plugin
from ..config.settings import META_LEARNING_KEYS, ApplicationSettings
from .progress import Entry
from .space import Design, DesignSpace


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
    try_out: Callable[[Sequence[Design]], list[float]]  # Each distinct one counts as an evaluation.
    effective: Callable[[Design], str]  # Designs that agree on this are the same from this state.


@dataclass(frozen=True)
class Choice:
    design: Design
    predicted: float | None = None
    theta_p: float | None = None
    pruning_fallback: bool | None = None
    remember: bool = False  # Whether the knowledge repository is to keep every candidate tried.


Learner = str | Plugin
Rule = Callable[[Moment], Choice]
# For the cost estimate. Gated: always up to theta_t, then maybe. Share: as much as `search_share` of always.
Searches = Literal["always", "gated", "share", "once", "never", "any"]


@dataclass(frozen=True)
class Phase:
    """One pass over all timesteps, from a fresh state."""

    fold: int
    make_rule: Callable[[Context, Sequence[Entry]], Rule]
    searches: Searches
    meta_features: bool = True
    adds_knowledge: bool = True


@dataclass(frozen=True)
class Approach:
    phases: tuple[Phase, ...]
    stem: Literal["warm-up", "first-phase"] | None = None  # The beginning that it has in common with others.
    plugin: Plugin | None = None  # Its gate or its meta-learner, where that is the user's.

    @property
    def learns(self) -> bool:
        return any(phase.meta_features for phase in self.phases)

    @property
    def unread_settings(self) -> frozenset[str]:
        if self.phases[0].searches == "any":
            return frozenset()
        rationed = any(phase.searches == "share" for phase in self.phases)
        return (frozenset() if self.learns else META_LEARNING_KEYS) | (set() if rationed else {"search_share"})


def threshold(settings: ApplicationSettings, knowledge: Sequence[Entry]) -> float:
    """theta_p, fixed or as a share of the best score up to theta_t."""
    if settings.theta_p_relative is None:
        return settings.theta_p
    return settings.theta_p_relative * max(entry.performance for entry in knowledge[: settings.warm_up + 1])
