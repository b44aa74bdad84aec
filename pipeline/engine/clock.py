"""Time spent, by what it was spent on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

Stage = Literal["setup", "search", "step", "meta_features", "learner"]
STAGES: tuple[Stage, ...] = ("setup", "search", "step", "meta_features", "learner")


class Spent(NamedTuple):
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def plus(self, other: "Spent") -> "Spent":
        return Spent(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)

    def minus(self, other: "Spent") -> "Spent":
        return Spent(self.seconds - other.seconds, self.cpu_seconds - other.cpu_seconds)


class Clock:
    """Charges each moment to the innermost open stage. The stage None is free."""

    def __init__(self) -> None:
        self.spent: dict[Stage, Spent] = dict.fromkeys(STAGES, Spent())
        self._stage: Stage | None = None
        self._since = Spent()

    @contextmanager
    def charge(self, stage: Stage | None) -> Iterator[None]:
        outer = self._stage
        self._switch(stage)
        try:
            yield
        finally:
            self._switch(outer)

    def add(self, stage: Stage, spent: Spent) -> None:
        self.spent[stage] = self.spent[stage].plus(spent)

    def _switch(self, stage: Stage | None) -> None:
        now = Spent(time.perf_counter(), time.process_time())
        if self._stage is not None:
            self.add(self._stage, now.minus(self._since))
        self._stage = stage
        self._since = now
