"""What the loop asks of an application."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..config.settings import ApplicationSettings, Part
from ..datasets.splits import Fold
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


class Application(ABC, Generic[State]):
    """An algorithm on one fold of one dataset. No method changes a state, or draws from anything but its `rng`."""

    space: DesignSpace
    feature_names: tuple[str, ...] = ()

    def __init__(self, settings: ApplicationSettings, fold: Fold, rng: np.random.Generator) -> None:
        self.fold = fold

    @abstractmethod
    def start(self) -> State: ...

    @abstractmethod
    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """One timestep. Raises Diverged if the design breaks down."""

    @abstractmethod
    def predict(self, state: State, part: Part) -> np.ndarray:
        """The number of a class for each example of that part."""

    @abstractmethod
    def save(self, state: State) -> dict[str, np.ndarray]:
        """Plain arrays, from which `load` gives a state that behaves identically."""

    @abstractmethod
    def load(self, arrays: Mapping[str, np.ndarray]) -> State: ...

    def trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """What a candidate is judged by: a step, or something cheaper."""
        return self.step(state, design, rng)

    def effective(self, state: State, design: Design) -> Design:
        """The part of a design that matters from this state. Designs that agree on it are evaluated once."""
        return design

    def score(self, state: State, part: Part) -> Score:
        labels, predicted = self.fold.labels(part), np.asarray(self.predict(state, part))
        if predicted.shape != labels.shape or predicted.dtype.kind not in "iub":
            raise ValueError(f"predict gave {predicted.dtype} of shape {predicted.shape} for {len(labels)} examples")
        return Score.of(labels, predicted)

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        """Values for `feature_names`, from train and `held_out` alone. A name left out is undefined."""
        return {}

    def landscape(self, state: State, dimensions: int, rng: np.random.Generator) -> Landscape | None:
        """Training accuracy around this state's parameters; None while it has none."""
        return None
