"""Time spent, by what it was spent on."""

import builtins
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

Stage = Literal["setup", "search", "step", "meta_features", "learner"]
STAGES: tuple[Stage, ...] = ("setup", "search", "step", "meta_features", "learner")


class Spent(NamedTuple):
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    def plus(self, other: "Spent") -> "Spent":
        return Spent(self.seconds + other.seconds, self.cpu_seconds + other.cpu_seconds)

    def minus(self, other: "Spent") -> "Spent":
        return Spent(self.seconds - other.seconds, self.cpu_seconds - other.cpu_seconds)


def _now() -> Spent:
    return Spent(time.perf_counter(), time.process_time())


class _Imports(threading.local):
    spent = Spent()
    under_way = False


_imports = _Imports()


@contextmanager
def imports_off_the_clock() -> Iterator[None]:
    """A library that a plug-in imports on first use is no cost of the cell that happens to use it first."""
    usual = builtins.__import__

    def untimed(*arguments: Any, **options: Any) -> Any:
        if _imports.under_way:
            return usual(*arguments, **options)
        _imports.under_way = True
        start = _now()
        try:
            return usual(*arguments, **options)
        finally:
            _imports.spent = _imports.spent.plus(_now().minus(start))
            _imports.under_way = False

    builtins.__import__ = untimed
    try:
        yield
    finally:
        if builtins.__import__ is untimed:  # A library may have put a hook of its own on top.
            builtins.__import__ = usual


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
        now = _now().minus(_imports.spent)
        if self._stage is not None:
            self.add(self._stage, now.minus(self._since))
        self._stage = stage
        self._since = now
