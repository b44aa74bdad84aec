"""Where designs are evaluated: on this core, or on the cores that no other cell is using."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ..common.errors import Diverged
from ..common.helpers import dismiss, helper_pool, signals_blocked
from .algorithm import Algorithm
from .clock import Clock, Spent
from .lineage import Held
from .space import Design

# Helpers take time to start and to be handed a state. They pay in a search, or for one evaluation, of so many seconds.
WORTH_HELP = 1.0
_SLOW_EVALUATION = 0.03
_inherited: list["Evaluator"] = []  # What a helper was forked from.

# The method of the algorithm that is asked for. A finished trial gives only a score, and the others give a state too.
Kind = Literal["step", "trial", "begin_trial", "finish_trial"]


class Request(NamedTuple):
    key: str
    parent: Held
    design: Design
    purpose: tuple[str | int, ...]  # Names its random stream.
    kind: Kind


class Outcome(NamedTuple):
    key: str
    score: float | None  # None if the design diverged. Of a trial that has only begun, it is the negated loss.
    cost: Spent  # What it took where it ran, so that a cell's time does not depend on the help that it had.
    held: Held | None  # The state after a step or the beginning of a trial, if that did not diverge.


@dataclass
class Evaluator:
    algorithm: Algorithm
    rng: Callable[..., np.random.Generator]
    cores: Callable[[], int]  # That this cell may use just now.
    _last_seconds: float = field(default=0.0, init=False)
    _helpers: tuple[int, ProcessPoolExecutor] | None = field(default=None, init=False)

    def run(self, requests: Iterable[Request], search_seconds: float = 0.0) -> Iterator[Outcome]:
        """The outcomes, in any order. `search_seconds` is how long a timestep's search is known to take."""
        waiting = deque(requests)
        while waiting:
            is_worth_it = search_seconds >= WORTH_HELP or self._last_seconds >= _SLOW_EVALUATION
            if len(waiting) > 1 and is_worth_it and (cores := self.cores()) > 1:
                yield from self._with_helpers(waiting, cores)
                return
            outcome = self._here(waiting.popleft())
            self._last_seconds = outcome.cost.cpu_seconds
            yield outcome

    def stepped(self, request: Request, state: Any) -> Any:
        take = getattr(self.algorithm, request.kind)
        return take(state, request.design, self.rng(*request.purpose))

    def close(self) -> None:
        if self._helpers:
            dismiss(self._helpers[1])
            self._helpers = None

    def _here(self, request: Request) -> Outcome:
        parent = request.parent.get()
        clock = Clock()
        with clock.charge("search"):
            try:
                state = self.stepped(request, parent)
                is_early = request.kind == "begin_trial"
                score = -self.algorithm.early_loss(state) if is_early else self.algorithm.score(state)
            except Diverged:
                score = None
        held = Held(state) if score is not None and request.kind in ("step", "begin_trial") else None
        return Outcome(request.key, score, clock.spent["search"], held)

    def _with_helpers(self, requests: Iterable[Request], cores: int) -> Iterator[Outcome]:
        if not self._helpers or self._helpers[0] != cores:
            self.close()
            _inherited[:] = [self]
            self._helpers = cores, helper_pool(cores)
        parents = dict.fromkeys(request.parent for request in requests)
        saved = {parent: Held(self.algorithm.save(parent.get())) for parent in parents}
        with signals_blocked():
            # No list of the futures is kept, since each holds a state.
            pool = self._helpers[1]
            pending = as_completed([pool.submit(_help, each._replace(parent=saved[each.parent])) for each in requests])
        for done in pending:
            outcome = done.result()
            # Most of the new states are dropped, and need never be loaded.
            yield outcome._replace(held=outcome.held and Held(after=(outcome.held, self.algorithm.load)))


def _help(request: Request) -> Outcome:
    """The states come and go as `Algorithm.save` gives them."""
    evaluator = _inherited[0]
    algorithm = evaluator.algorithm
    outcome = evaluator._here(request._replace(parent=Held(algorithm.load(request.parent.get()))))
    return outcome._replace(held=outcome.held and Held(algorithm.save(outcome.held.get())))
