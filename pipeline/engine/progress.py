"""What a cell has done so far. Every record is immutable, so any of them can be saved at any moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .clock import Spent
from .lineage import Lineage
from .record import Record
from .space import Design


class Entry(NamedTuple):
    """A row of the knowledge repository: the state before a timestep, its design, and the score after it."""

    timestep: int
    meta_features: tuple[float, ...]  # Empty where the approach computes none.
    design: Design
    performance: float  # Signed, like every score that a rule sees.
    tried: tuple[tuple[Design, float], ...] = ()  # The candidates and their scores, for a rule that asks to have them.

    @property
    def diverged(self) -> bool:
        return False

    @property
    def state_score(self) -> float:
        """Of the state that the next timestep starts from."""
        return self.performance


class DivergedEntry(Entry):
    """Of a step that diverged. That is no further field, since plug-ins may unpack an entry."""

    _kept_score = 0.0

    @classmethod
    def of(cls, entry: Entry, kept_score: float) -> "DivergedEntry":
        """`kept_score` is that of the earlier state, which was kept."""
        diverged = cls(*entry)
        diverged._kept_score = kept_score
        return diverged

    @property
    def diverged(self) -> bool:
        return True

    @property
    def state_score(self) -> float:
        return self._kept_score


class Timestep(NamedTuple):
    """A row of the trace. The stored columns take their names and types from here."""

    phase: int
    timestep: int
    searched: bool
    evaluations: int
    diverged: int
    predicted_accuracy: float | None
    theta_p: float | None
    pruning_fallback: bool | None
    validation_accuracy: float | None
    validation_balanced_accuracy: float | None
    test_accuracy: float | None
    test_balanced_accuracy: float | None
    test_average_precision: float | None
    elapsed_seconds: float
    elapsed_cpu_seconds: float
    setup_seconds: float
    search_seconds: float
    step_seconds: float
    meta_features_seconds: float
    learner_seconds: float
    meta_features_cpu_seconds: float
    design: str
    validation_score: float
    test_score: float
    predicted_score: float | None
    lineages: int
    schedule: str | None = None  # The design of this step in the lineage that is reported. It is known at the end.
    # Where each timestep brings new rows: on those alone, the test score and that of repeating the previous label.
    window_score: float | None = None
    previous_label_score: float | None = None
    schedule_read: str | None = None  # The genes of `schedule` that its step read.


class Result(NamedTuple):
    """A finished cell's row of results. The stored columns take their names and types from here."""

    test_accuracy: float | None
    validation_accuracy: float | None
    test_balanced_accuracy: float | None
    seconds: float
    cpu_seconds: float
    searches: int
    evaluations: int
    design: str
    validation_balanced_accuracy: float | None
    test_average_precision: float | None
    shared_cpu_seconds: float
    diverged: int
    gate_asked: int
    gate_reused: int
    theta_p: float | None
    pruning_fallback: bool | None
    majority_accuracy: float | None
    classes: int | None
    metric: str
    select_on: str
    random_weights: bool
    code: str
    cpu_model: str
    validation_score: float
    test_score: float
    higher_is_better: bool
    chance_score: float
    budget: int | None
    stopped: str | None
    gate_searches: int | None


class Tried(NamedTuple):
    """An evaluation of the timestep under way."""

    score: float
    cpu_seconds: float | None


@dataclass(frozen=True)
class Progress:
    trace: tuple[Timestep, ...] = ()
    knowledge: tuple[Entry, ...] = ()
    state: Any = None  # The application's, of the best lineage.
    tried: Mapping[str, Tried] = field(default_factory=dict)  # By their keys.
    searching: Spent = field(default_factory=Spent)  # What those scores cost.
    lineages: tuple[Lineage, ...] = ()  # In the order in which the rule kept them.
    notes: Any = None  # The rule's own, as JSON holds them.
    stopped: str | None = None  # Why the rule left some of its budget unspent.
    evaluations: int = 0  # In the timesteps of the trace.
    # Of those. A cell that began without a record has only the later ones.
    record: Record = field(default_factory=Record)
    gate_searches: int | None = 0  # Timesteps with the GA and then a Choice. None if an earlier version began it.
