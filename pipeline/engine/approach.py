"""What an approach is made of.

A rule keeps nothing between timesteps that it could not work out again from the knowledge repository. That is why a
checkpoint needs to know nothing about approaches.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..config.plugins import Plugin
from ..config.settings import APPROACH_KEYS, ApplicationSettings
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


@dataclass(frozen=True)
class Effort:
    """What a rule expects to spend over all of its timesteps. The cost estimate puts a price on it."""

    fewest_searches: float
    most_searches: float
    predictions: range = range(0)  # The timesteps at which it asks a meta-learner.


@dataclass(frozen=True)
class Phase:
    """One pass over all timesteps, from a fresh state."""

    fold: int
    make_rule: Callable[[Context, Sequence[Entry]], Rule]
    effort: Callable[[ApplicationSettings], Effort]
    meta_features: bool = True
    adds_knowledge: bool = True


@dataclass(frozen=True)
class Approach:
    phases: tuple[Phase, ...]
    reads: frozenset[str] = frozenset()  # Those of APPROACH_KEYS that its scores depend on.
    stem: Literal["warm-up", "first-phase"] | None = None  # The beginning that it has in common with others.
    plugin: Plugin | None = None  # Its gate or its meta-learner, where that is the user's.

    @property
    def learns(self) -> bool:
        return any(phase.meta_features for phase in self.phases)

    @property
    def unread_settings(self) -> frozenset[str]:
        return APPROACH_KEYS - self.reads


def threshold(settings: ApplicationSettings, knowledge: Sequence[Entry]) -> float:
    """theta_p, fixed or as a share of the best score up to theta_t."""
    if settings.theta_p_relative is None:
        return settings.theta_p
    return settings.theta_p_relative * max(entry.state_score for entry in knowledge[: settings.warm_up + 1])
