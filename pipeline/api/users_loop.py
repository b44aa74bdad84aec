"""The user's `step` and `score`, as an algorithm that the loop can run."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..common.errors import Diverged, InputError
from ..common.global_random import globally_seeded
from ..config.settings import ApplicationSettings, RuleOptions
from ..engine.algorithm import Algorithm
from ..engine.approach import Context
from ..engine.clock import Clock
from ..engine.meta_features import COMMON_NAMES
from ..engine.metrics import Scale
from ..engine.randomness import seed_from, stream
from ..engine.space import Design, DesignSpace


class TunerSettings(ApplicationSettings):
    def rule_options(self) -> RuleOptions:
        """Nothing is known of the loop, and one step's score would favour the designs that settle early."""
        return RuleOptions(race=True)


class Scored(NamedTuple):
    state: Any
    schedule: tuple[Design, ...]  # Without the steps that diverged.
    score: float | None  # The first state is never scored, since an untrained model may not be able to predict.


@dataclass(frozen=True)
class _UsersScale(Scale):
    higher_is_better: bool
    name: str = "score"


@dataclass
class UsersLoop(Algorithm):
    space: DesignSpace
    first: Any
    user_step: Callable[[Any, dict[str, Any]], Any]
    user_score: Callable[[Any], Any]
    settings: ApplicationSettings
    maximise: bool
    seed: int

    @property
    def scale(self) -> Scale:
        return _UsersScale(self.maximise)

    def for_a_phase(self, fold: int) -> tuple[Algorithm, Context]:
        """The user's functions hold the data, so the phases differ only in their random streams."""
        return self, Context(self.settings, self.space, partial(self._rng, fold), self.scale)

    def start(self) -> Scored:
        return Scored(self.first, (), None)

    def step(self, state: Scored, design: Design, rng: np.random.Generator) -> Scored:
        """Candidates for the same step get the same seed, so that they differ by their designs and not by luck."""
        with globally_seeded(seed_from(self._rng("user", len(state.schedule)))):
            after = self.user_step(copy.deepcopy(state.state), copy.deepcopy(dict(design)))
            if after is None:
                raise InputError("step should return the state, and it returned None")
            score = self.user_score(after)
        try:
            score = float(score.item() if hasattr(score, "item") else score)
        except (TypeError, ValueError, RuntimeError):
            raise InputError(f"score should return one number, and it returned {score!r:.60}") from None
        if not math.isfinite(score):
            raise Diverged
        return Scored(after, (*state.schedule, design), score)

    def score(self, state: Scored) -> float:
        return self.scale.worst if state.score is None else self.scale.signed(state.score)

    def meta_features(self, state: Scored, timestep: int) -> tuple[float, ...]:
        return tuple(float(timestep) if name == "timestep" else math.nan for name in COMMON_NAMES)

    def trace_scores(self, state: Scored, clock: Clock) -> dict[str, Any]:
        return {"validation_score": self.scale.signed(self.score(state)), "test_score": math.nan}

    def _rng(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.seed, "tuner", *purpose)
