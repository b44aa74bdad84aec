"""Seeding the global generators for a step, also where threads share them.

A step that draws from them must have them to itself. Steps that draw nothing may run side by side. If one of those
turns out to have drawn after all, it is taken again, alone.
"""

import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib import import_module
from typing import NamedTuple, TypeVar

import numpy as np

from ..common.global_random import globally_seeded

Result = TypeVar("Result")
Seeded = Callable[[int], AbstractContextManager[None]]


class _Turns:
    """A lock that several may share, or one may have alone."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._sharing = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._condition:
            self._sharing += 1
        try:
            yield
        finally:
            with self._condition:
                self._sharing -= 1
                self._condition.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._condition:
            self._condition.wait_for(lambda: not self._sharing)
            yield


_turns = _Turns()


class Seeding(NamedTuple):
    with_torch: bool = False  # A new worker must import it before the step does, or it would go unseeded.
    may_be_in_a_thread: bool = False
    may_share: bool = False  # No step has drawn so far.

    def run(self, work: Callable[[Seeded], Result]) -> tuple[Result, bool]:
        """It also says whether the work may have drawn."""
        if self.with_torch:
            import_module("torch")
        if not self.may_be_in_a_thread or threading.current_thread() is threading.main_thread():
            return work(globally_seeded), True
        if self.may_share:
            with _turns.shared():
                before = _generators()
                result = work(lambda _: nullcontext())
                if _generators() == before:
                    return result, False
        drew = self.may_share

        @contextmanager
        def watched(seed: int) -> Iterator[None]:
            nonlocal drew
            with globally_seeded(seed):
                before = _generators()
                try:
                    yield
                finally:
                    drew |= _generators() != before

        with _turns.alone():
            return work(watched), drew


def _generators() -> object:
    states = [random.getstate(), np.random.get_state()]  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        if torch.cuda.is_initialized():
            return object()  # It equals nothing.
        states.append(torch.get_rng_state().numpy().tobytes())
    return pickle.dumps(states)
