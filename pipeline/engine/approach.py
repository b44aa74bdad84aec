"""What an approach is made of.

A rule keeps nothing between timesteps that it could not work out again from the knowledge repository, the record of
evaluations, its lineages and its notes. That is why a checkpoint needs to know nothing about approaches. Every score
that a rule sees or gives is signed, so a higher one is better whatever the metric.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from ..config.plugins import Plugin
from ..config.settings import APPROACH_KEYS, ApplicationSettings
from .lineage import Lineage
from .metrics import Scale
from .progress import Entry
from .record import Evaluation
from .space import Design, DesignSpace


@dataclass(frozen=True)
class Context:
    settings: ApplicationSettings
    space: DesignSpace
    rng: Callable[..., np.random.Generator]  # This fold's stream for a timestep and a purpose.
    metric: Scale
    application: str = ""
    dataset: str = ""
    run: int = 0
    policy: Any = None  # What preparing the data settled for `learned`.
    options: Mapping[str, Any] = field(default_factory=dict)  # A plug-in's.


@dataclass(frozen=True)
class Moment:
    timestep: int
    meta_features: tuple[float, ...]
    design: Design | None  # The previous timestep's.
    knowledge: Sequence[Entry]
    search: Callable[[], Design]
    try_out: Callable[[Sequence[Design]], list[float]]  # Each distinct one counts as an evaluation.
    effective: Callable[[Design], str]  # Designs that agree on this are the same from this state.
    lineages: Sequence[Lineage]  # Those kept at the previous timestep. At the first, there is one without any step.
    # Takes these steps, side by side if cores are idle. Each is an evaluation, unless it repeats one of this timestep.
    evaluate: Callable[[Iterable[tuple[Lineage, Design]]], list[Lineage]]
    step: Callable[[Lineage, Design], Lineage]  # Evaluates one.
    effect: Callable[[Lineage, Design], str]  # As `effective`, from that lineage's state.
    genes_read: Callable[[Lineage, Design], Design]  # What `effect` gives as text.
    facts: Callable[[Lineage], Mapping[str, float]]  # What the application says of that lineage's state.
    spent: Callable[[], int]  # How many evaluations the cell has made so far.
    evaluations: Callable[[], Sequence[Evaluation]]  # Those evaluations, with this timestep's.
    notes: Any = None  # Those kept at the previous timestep.


@dataclass(frozen=True)
class Choice:
    """The design that takes the best lineage one step on. Any other lineage is dropped.

    A gate returns it. `predicted` is the score that the gate expects, `theta_p` is its threshold, and
    `pruning_fallback` says that no entry reached the threshold. The trace records those three. With `remember`, the
    knowledge repository keeps every candidate of this timestep.
    """

    design: Design
    predicted: float | None = None
    theta_p: float | None = None
    pruning_fallback: bool | None = None
    remember: bool = False


@dataclass(frozen=True)
class Keep:
    """The lineages that go on to the next timestep. The one that is best on validation is recorded.

    `notes` are anything that JSON can hold, and come back as `moment.notes`. `stopped` says why some of the budget
    stays unspent, and goes into the results.
    """

    lineages: Sequence[Lineage]
    notes: Any = None
    stopped: str | None = None


Learner = str | Plugin
Rule = Callable[[Moment], Choice | Keep]


@dataclass(frozen=True)
class Effort:
    """What a rule expects to spend over all of its timesteps. The cost estimate puts a price on it."""

    fewest_searches: float
    most_searches: float
    predictions: range = range(0)  # The timesteps at which it asks a meta-learner.
    is_known: bool = True  # Of a user's rule these are only guesses, and the estimate counts what it asks for.


@dataclass(frozen=True)
class Phase:
    """One pass over all timesteps, from a fresh state."""

    fold: int
    make_rule: Callable[[Context, Sequence[Entry]], Rule]
    effort: Callable[[ApplicationSettings], Effort]
    meta_features: bool = True
    adds_knowledge: bool = True
    enforces_budget: bool = False  # For a plug-in: the engine does what the built-in rules with a budget do themselves.


@dataclass(frozen=True)
class Approach:
    phases: tuple[Phase, ...]
    reads: frozenset[str] = frozenset()  # Those of APPROACH_KEYS that its scores depend on.
    stem: Literal["warm-up", "first-phase"] | None = None  # The beginning that it has in common with others.
    plugin: Plugin | None = None  # Its gate or its meta-learner, where that is the user's.
    extra: str | None = None  # A library that it needs, which is also the name of onmar's extra that installs it.

    @property
    def folds(self) -> list[int]:
        return [phase.fold for phase in self.phases]

    @property
    def learns(self) -> bool:
        return any(phase.meta_features for phase in self.phases)

    @property
    def keeps_to_a_budget(self) -> bool:
        return "budget" in self.reads and (not self.plugin or self.phases[-1].enforces_budget)

    @property
    def uses_a_policy(self) -> bool:
        return "policy" in self.reads

    @property
    def unread_settings(self) -> frozenset[str]:
        return APPROACH_KEYS - self.reads


def threshold(context: Context, knowledge: Sequence[Entry]) -> float:
    """theta_p as a signed score: fixed, or relative to the best score up to theta_t. A share below 1 is lenient."""
    settings = context.settings
    share = settings.theta_p_relative
    if share is None:
        return context.metric.signed(settings.theta_p)
    best = max(entry.state_score for entry in knowledge[: settings.warm_up + 1])
    if best >= 0:
        return share * best
    return best / share if share else -math.inf
