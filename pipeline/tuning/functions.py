"""One call of the user's `step` and `score`. Workers import this module, so it imports little."""

import copy
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..common.errors import Diverged, InputError
from .seeding import Seeding


class Order(NamedTuple):
    """What a step needs, besides its state."""

    design: dict[str, Any]
    seed: int
    build_seed: int | None  # Only for a run's first step.
    seeding: Seeding = Seeding()


class Done(NamedTuple):
    saved: Any  # The new state, as `save` gave it. It is None if the step failed.
    score: float  # NaN if it failed.
    metrics: dict[str, float]
    error: str | None  # Why it failed.
    seconds: float = math.nan
    cpu_seconds: float = 0.0
    drew: bool = False  # Whether it may have drawn from a global generator.


def failed(reason: str) -> Done:
    return Done(None, math.nan, {}, reason)


@dataclass(frozen=True)
class Functions:
    step: Callable[[Any, dict[str, Any]], Any]
    score: Callable[[Any], Any]
    build: Callable[[dict[str, Any]], Any] | None = None
    save: Callable[[Any], Any] | None = None
    load: Callable[[Any], Any] | None = None
    catch: tuple[type[BaseException], ...] = ()

    def saved(self, state: Any) -> Any:
        return _returned("save", "what `load` needs", self.save(state)) if self.save else state

    def loaded(self, saved: Any) -> Any:
        return _returned("load", "the state", self.load(saved)) if self.load else saved

    def take(self, own_copy: Callable[[], Any], order: Order) -> Done:
        """`own_copy` gives a saved state that may be changed. It is asked again if the step must be repeated."""
        start, cpu_start = time.perf_counter(), time.process_time()
        done, drew = order.seeding.run(lambda seeded: self._attempt(own_copy, order, seeded))
        return done._replace(
            seconds=time.perf_counter() - start, cpu_seconds=time.process_time() - cpu_start, drew=drew
        )

    def _attempt(self, own_copy: Callable[[], Any], order: Order, seeded: Callable[[int], Any]) -> Done:
        caught: tuple[type[BaseException], ...] = (Diverged, *self.catch)
        try:
            if self.build and order.build_seed is not None:
                with seeded(order.build_seed):
                    state = _returned("build", "the first state", self.build(copy.deepcopy(order.design)))
            else:
                with seeded(order.seed):  # `load` may make a model with random weights, before it fills them in.
                    state = self.loaded(own_copy())
            with seeded(order.seed):
                state = _returned("step", "the state", self.step(state, copy.deepcopy(order.design)))
                scores = self.score(state)
        except InputError:
            raise
        except caught as error:
            return failed(type(error).__name__ + (f": {error}" if str(error) else ""))
        score, metrics = _as_numbers(scores)
        if not math.isfinite(score):
            return Done(None, math.nan, metrics, f"the score is {score}")
        return Done(self.saved(state), score, metrics, None)


def copied(saved: Any) -> Any:
    try:
        return copy.deepcopy(saved)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"the state cannot be copied ({error}); give Tuner the functions save and load") from error


def _returned(function: str, what: str, value: Any) -> Any:
    if value is None:
        raise InputError(f"{function} should return {what}, and it returned None")
    return value


def _as_numbers(scores: Any) -> tuple[float, dict[str, float]]:
    """Of a dictionary, the entry "score" is the score, or else the first."""
    if not isinstance(scores, Mapping) or not scores:
        return _as_number(scores), {}
    metrics = {str(name): _as_number(value) for name, value in scores.items()}
    score = metrics.pop("score") if "score" in metrics else next(iter(metrics.values()))
    return score, metrics


def _as_number(score: Any) -> float:
    try:
        return float(score.item() if hasattr(score, "item") else score)
    except (TypeError, ValueError, RuntimeError):
        message = f"score should return one number, or a dictionary of numbers, and it returned {score!r:.60}"
        raise InputError(message) from None
