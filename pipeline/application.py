"""What the loop asks of an application."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from .settings import Part
from .space import Design, DesignSpace

State = TypeVar("State")
# Scores a batch of points of the unit cube, a row each.
Landscape = Callable[[np.ndarray], np.ndarray]


class Score(NamedTuple):
    accuracy: float
    balanced_accuracy: float
    average_precision: float | None = None  # Micro-averaged, where an example can have several classes.

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray) -> "Score":
        sizes = np.bincount(truth)
        right = np.bincount(truth[truth == predicted], minlength=len(sizes))
        return cls(float(right.sum() / len(truth)), float(np.mean(right[sizes > 0] / sizes[sizes > 0])))


class Application(Protocol[State]):
    """An algorithm on one fold of one dataset. No method changes a state, or draws from anything but its `rng`."""

    @property
    def space(self) -> DesignSpace: ...

    @property
    def feature_names(self) -> tuple[str, ...]: ...

    def start(self) -> State: ...

    def effective(self, state: State, design: Design) -> Design:
        """The part of a design that matters from this state. Designs that agree on it are evaluated once."""

    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """One timestep. Raises Diverged if the design breaks down."""

    def trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """What a candidate is judged by: a step, or something cheaper."""

    def score(self, state: State, part: Part) -> Score: ...

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        """Values for `feature_names`, from train and `held_out` alone. A name left out is undefined."""

    def landscape(self, state: State, dimensions: int, rng: np.random.Generator) -> Landscape | None:
        """Training accuracy around this state's parameters; None while it has none."""

    def save(self, state: State) -> dict[str, np.ndarray]:
        """Plain arrays, from which `load` gives a state that behaves identically."""

    def load(self, arrays: Mapping[str, np.ndarray]) -> State: ...
