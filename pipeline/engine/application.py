"""What the loop asks of an application."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import numpy as np

from ..common.errors import Diverged
from ..config.plugins import Needs
from ..config.settings import ApplicationSettings, Part
from ..datasets.splits import Fold
from .flattening import flatten, restore
from .metrics import Metric
from .space import Design, DesignSpace

if TYPE_CHECKING:
    import torch

State = TypeVar("State")
# Scores a batch of points of the unit cube, a row each.
Landscape = Callable[[np.ndarray], np.ndarray]

ACCURACIES = ("accuracy", "balanced_accuracy")  # The metrics that `Application.score` gives.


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
    """An algorithm on one fold of one dataset. No method changes a state, or draws from anything but its `rng`.

    A subclass sets `space` to a `Chromosome`, and writes `start`, `step` and `predict`. onmar builds it with the
    application's `settings`, the `fold` that holds the data and its three parts, and a random generator `rng`.
    """

    space: DesignSpace
    feature_names: tuple[str, ...] = ()
    why_no_predictions: str | None = None  # If a finished cell cannot be applied to new examples.
    __settings: ApplicationSettings | None = None  # A subclass may not call `__init__`.

    def __init__(self, settings: ApplicationSettings, fold: Fold, rng: np.random.Generator) -> None:
        self.fold = fold
        self.__settings = settings

    @cached_property
    def device(self) -> "torch.device":
        """The CPU or, with `device = "cuda"` in the settings, this worker's GPU."""
        from ..common.devices import device_named  # Only some applications need torch.

        return device_named(self.__settings.device_name() if self.__settings else "cpu")

    @abstractmethod
    def start(self) -> State: ...

    @abstractmethod
    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """One timestep. Raises Diverged if the design breaks down."""

    @abstractmethod
    def predict(self, state: State, part: Part) -> np.ndarray:
        """For each example of that part, the number of a class or, in regression, the predicted value."""

    def predict_proba(self, state: State, part: Part) -> np.ndarray:
        """Example by class. An application need not have it, and then no metric of probabilities can be used."""
        raise NotImplementedError(f"{type(self).__name__} gives no probabilities")

    def save(self, state: State) -> dict[str, np.ndarray]:
        """Plain arrays, from which `load` gives a state that behaves identically."""
        return flatten(state, type(self).__module__)

    def load(self, arrays: Mapping[str, np.ndarray]) -> State:
        return restore(arrays, type(self).__module__, self.__card)

    def __card(self) -> Any:
        """The one that it uses in this process, also if it chooses that by itself."""
        from ..common.devices import cards_holding

        if self.__settings and "device" in self.__settings.model_fields_set:
            return self.device
        cards = cards_holding(self) or cards_holding(self.start())
        return min(cards, key=str, default="cuda")

    def as_predictor(self, state: State) -> Any:
        """An object that predicts for new examples without the fold, or None if the application gives none.

        It has `predict(inputs)`, and `predict_proba(inputs)` if the application has that. The inputs are as
        `fold.inputs` gives images, or as `fold.table` gives a table. onmar saves it in the way that it saves a state.
        """
        return None

    def trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """What a candidate is judged by: a step, or something cheaper."""
        return self.step(state, design, rng)

    def effective(self, state: State, design: Design) -> Design:
        """The part of a design that matters from this state. Designs that agree on it are evaluated once."""
        return design

    def score(self, state: State, part: Part) -> Score:
        return Score.of(self.fold.labels(part), checked_predictions(self, state, part, "classes"))

    def measure(self, state: State, part: Part, metric: Metric) -> float:
        """Any metric but those that `score` gives, in its own units."""
        return metric.function(self.fold.labels(part), checked_predictions(self, state, part, metric.needs))

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        """Values for `feature_names`, from train and `held_out` alone. A name left out is undefined."""
        return {}

    def landscape(self, state: State, dimensions: int, rng: np.random.Generator) -> Landscape | None:
        """Training accuracy around this state's parameters; None while it has none."""
        return None

    def state_facts(self, state: State) -> Mapping[str, float]:
        """A few numbers that say which designs suit this state. Every approach records them, so they must be cheap."""
        return {}

    def with_new_rows(self, timestep: int, state: State, reported: State) -> State:
        """Where each timestep brings new rows: the state once they have come.

        `reported` is the state that the timestep before recorded.
        """
        return state

    def window_scores(self, state: State, metric: Metric) -> tuple[float | None, float | None]:
        """On this timestep's new test rows alone: the state's score, and that of repeating the previous label."""
        return None, None


class Raceable(Application[State]):
    """An application whose trials can be raced. Both parts of a trial get the same random stream."""

    @abstractmethod
    def begin_trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        """The first small part of a trial."""

    @abstractmethod
    def early_loss(self, begun: State, part: Part) -> float:
        """On a few examples, which are the same for every design."""

    @abstractmethod
    def finish_trial(self, begun: State, design: Design, rng: np.random.Generator) -> State: ...


def gives_probabilities(kind: object) -> bool:
    """Of an application's class."""
    return getattr(kind, "predict_proba", None) is not Application.predict_proba


def measured(application: Application[Any], state: Any, part: Part, metric: Metric) -> float:
    if metric.name in ACCURACIES:
        return float(getattr(application.score(state, part), metric.name))
    return float(application.measure(state, part, metric))


def checked_predictions(application: Application[Any], state: Any, part: Part, needs: Needs) -> np.ndarray:
    """What a metric is given. Raises Diverged if it is not finite."""
    examples = len(application.fold.rows[part])
    if needs == "probabilities":
        return as_probabilities(application.predict_proba(state, part), (examples, application.fold.classes))
    predicted = np.asarray(application.predict(state, part))
    if predicted.shape != (examples,) or predicted.dtype.kind not in ("iub" if needs == "classes" else "iuf"):
        raise ValueError(f"predict gave {predicted.dtype} of shape {predicted.shape} for {examples} examples")
    if needs == "classes":
        return predicted
    if not np.isfinite(predicted).all():
        raise Diverged(f"predict gave values that are not finite for the {part} part")
    return predicted.astype(float)


def as_probabilities(given: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """In double precision, with rows that add up to 1 as exactly as scikit-learn demands."""
    probabilities = np.asarray(given, float)
    if probabilities.shape != shape:
        raise ValueError(
            f"predict_proba gave shape {probabilities.shape} for {shape[0]} examples of {shape[1]} classes"
        )
    totals = probabilities.sum(axis=1, keepdims=True)
    if not (np.isfinite(totals).all() and totals.all()):
        raise Diverged("predict_proba gave a row that is all zeros or not finite")
    if probabilities.min() < 0 or np.abs(totals - 1).max() > 0.01:
        raise ValueError("predict_proba should give rows of probabilities that add up to 1")
    return probabilities / totals
