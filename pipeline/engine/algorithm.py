"""What the loop runs: a first state, a step and a score. It need not have a dataset."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from .clock import Clock
from .space import Design, DesignSpace


class Algorithm(ABC):
    space: DesignSpace

    @abstractmethod
    def start(self) -> Any: ...

    @abstractmethod
    def step(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        """A new state, one timestep on. Raises Diverged if the design breaks down."""

    @abstractmethod
    def score(self, state: Any) -> float:
        """The signed score that designs are chosen by. Raises Diverged if it is infinitely bad."""

    @abstractmethod
    def meta_features(self, state: Any, timestep: int) -> tuple[float, ...]: ...

    @abstractmethod
    def trace_scores(self, state: Any, clock: Clock) -> dict[str, Any]:
        """The columns of the trace that say how good the reported state is."""

    def trial(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        return self.step(state, design, rng)

    def begin_trial(self, state: Any, design: Design, rng: np.random.Generator) -> Any:
        """This and the next two are asked for only where trials are raced."""
        raise NotImplementedError

    def early_loss(self, begun: Any) -> float:
        raise NotImplementedError

    def finish_trial(self, begun: Any, design: Design, rng: np.random.Generator) -> Any:
        raise NotImplementedError

    def effective(self, state: Any, design: Design) -> Design:
        return design

    def state_facts(self, state: Any) -> Mapping[str, float]:
        return {}

    def with_new_rows(self, timestep: int, state: Any, reported: Any) -> Any:
        return state

    def save(self, state: Any) -> Any:
        """In a form that can be handed to another process."""
        return state

    def load(self, saved: Any) -> Any:
        return saved
