"""Steps that run side by side. Their results come back in the order in which they were asked for."""

import sys
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, Protocol

from ..common.errors import InputError
from . import remote
from .functions import Done, Functions, Order, failed
from .own_pool import OwnPool
from .packing import packed, unpacked
from .seeding import Seeding
from .states import Kept, States

_TRIES = 3


class Executor(Protocol):
    def submit(self, function: Callable[[Any], Any], argument: Any, /) -> Any:
        """It returns an object whose `result()` waits for what the function returned."""


class _Lost(Exception):
    """The executor gave no answer."""


class Workers:
    def __init__(self, functions: Functions, states: States, count: int, executor: Executor | None) -> None:
        self.count = count
        self.executor = executor
        self._functions = functions
        self._states = states
        self._name = uuid.uuid4().hex
        self._own: OwnPool | None = None
        self._packed: dict[bool, bytes] = {}  # The functions, by value and by name.
        self._drew: bool | None = None  # Whether any step has drawn from a global generator.

    def run(self, steps: Iterable[tuple[Kept, Order]]) -> Iterator[Done]:
        if self.count == 1 and self.executor is None:
            for parent, order in steps:
                self._states.make_room(1)
                yield self._functions.take(partial(self._states.own_copy, parent), order)
            return
        under_way: deque[tuple[Kept, Order, Callable[[], Any]]] = deque()
        for parent, order in steps:
            if len(under_way) == self.count:
                yield self._finish(*under_way.popleft())
            self._states.make_room(len(under_way) + 1)
            under_way.append((parent, order, self._submit(parent, order)))
        while under_way:
            yield self._finish(*under_way.popleft())

    def close(self) -> None:
        if self._own:
            self._own.close()
        self._own, self._packed = None, {}
        remote.inherited.pop(self._name, None)

    def _finish(self, parent: Kept, order: Order, wait: Callable[[], Any]) -> Done:
        """A step is seeded, so taking it again gives what the lost worker would have given."""
        for tries_left in reversed(range(_TRIES)):
            try:
                return self._accepted(wait())
            except _Lost as lost:
                reason = str(lost)
            if tries_left:
                warnings.warn(f"a worker was lost, so its step is taken again: {reason}", stacklevel=2)
                wait = self._submit(parent, order)
        try:
            answer = self._submit(None, None)()
        except _Lost as lost:
            raise InputError(f"the executor runs no job, not even an empty one: {lost}") from lost.__cause__
        if isinstance(answer, remote.Raised):
            self._accepted(answer)
        warnings.warn(f"the design {order.design} lost {_TRIES} workers, and counts as failed: {reason}", stacklevel=2)
        return failed(f"it lost {_TRIES} workers: {reason}")

    def _accepted(self, answer: Done | remote.Raised) -> Done:
        if isinstance(answer, Done):
            self._drew = self._drew or answer.drew
            return answer
        error = answer.error or RuntimeError("a step raised an exception that cannot be pickled")
        if answer.text:
            error.add_note(f"In the worker:\n{answer.text}")
        raise error

    def _submit(self, parent: Kept | None, order: Order | None) -> Callable[[], Any]:
        """It gives the function that waits for the answer."""
        if self.executor is None and self._own is None:
            self._own = OwnPool()
            remote.inherited[self._name] = self._functions
        executor: Any = self._own if self.executor is None else self.executor
        is_shared = isinstance(executor, ThreadPoolExecutor)
        job = self._job(executor, parent and self._states.peek(parent), order)
        try:
            future = executor.submit(remote.run_in_a_thread if is_shared else remote.run_in_a_process, job)
        except Exception as error:
            if isinstance(error, BrokenExecutor) and executor is not self._own:  # Such a pool never recovers.
                warnings.warn("the executor is broken, so the tuner goes on with processes of its own", stacklevel=2)
                self.executor = None
                return self._submit(parent, order)
            return partial(_lose, error)
        return partial(_wait, future, is_shared)

    def _job(self, executor: object, saved: Any, order: Order | None) -> remote.Job:
        name = uuid.uuid4().hex
        order = order and order._replace(seeding=Seeding("torch" in sys.modules, True, self._drew is False))
        if isinstance(executor, ThreadPoolExecutor):
            return remote.Job(name, self._functions, saved, order, by_value=False)
        if isinstance(executor, OwnPool) and executor.forks:
            return remote.Job(name, self._name, packed(saved, by_value=False), order, by_value=False)
        by_value = not isinstance(executor, ProcessPoolExecutor)
        if by_value not in self._packed:
            self._packed[by_value] = packed(self._functions, by_value=by_value)
        return remote.Job(name, self._packed[by_value], packed(saved, by_value=by_value), order, by_value)


def _wait(future: Any, is_shared: bool) -> Any:
    try:
        answer = future.result()
    except Exception as error:
        _lose(error)
    except BaseException:  # After Ctrl-C, the job need not go on.
        with suppress(Exception):
            future.cancel()
        raise
    return answer if is_shared else unpacked(answer)


def _lose(error: Exception) -> NoReturn:
    raise _Lost(f"{type(error).__name__}: {str(error).strip():.300}") from error
