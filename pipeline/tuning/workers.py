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
from .packing import FOR_A_POOL, FOR_ANYONE, Picklers, packed, unpacked
from .seeding import Seeding
from .states import Kept, States

_TRIES = 3
_UNGUARDED = (
    "the tuner's workers cannot start. On macOS, or where torch sees a GPU, each of them imports your script, "
    'so put the code that makes and runs the tuner under `if __name__ == "__main__":`'
)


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
        self._packed: dict[Picklers, bytes] = {}  # The functions.
        self._broken: Executor | None = None  # The user's pool, if the tuner's own stands in for it.
        self._unanswered: dict[str, Any] = {}  # The future of each job.
        self._drew: bool | None = None  # Whether any step has drawn from a global generator.

    @property
    def are_own_processes(self) -> bool:
        return self.count > 1 if self.executor is None else self.executor is self._broken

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
        """After an error or Ctrl-C, the round's other jobs need not go on."""
        try:
            if self._own:
                self._own.close()
        finally:
            for future in self._unanswered.values():
                with suppress(Exception):  # An executor need not be able to cancel.
                    future.cancel()
            self._own, self._packed, self._unanswered = None, {}, {}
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
            if self.are_own_processes:
                cause = "the tuner's workers run no job" if self._own_pool().forks else _UNGUARDED
                raise InputError(f"{cause} ({lost})") from lost.__cause__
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
        executor: Any = self._own_pool() if self.are_own_processes else self.executor
        is_shared = isinstance(executor, ThreadPoolExecutor)
        job = self._job(executor, parent and self._states.peek(parent), order)
        try:
            future = executor.submit(remote.run_in_a_thread if is_shared else remote.run_in_a_process, job)
        except Exception as error:
            if isinstance(error, BrokenExecutor) and executor is not self._own:  # Such a pool never recovers.
                self._stand_in(error)
                return self._submit(parent, order)
            return partial(_lose, error)
        self._unanswered[job.name] = future
        return partial(self._wait, job.name, is_shared)

    def _own_pool(self) -> OwnPool:
        if self._own is None:
            self._own = OwnPool(self.count if self.executor is None else min(self.count, _plain_size(self.executor)))
            remote.inherited[self._name] = self._functions
        return self._own

    def _stand_in(self, error: BrokenExecutor) -> None:
        if not (size := min(self.count, _plain_size(self.executor))):
            raise InputError(
                f"the executor is broken, and the tuner cannot set up workers as it did ({error}). Only this timestep "
                "is lost: set tuner.executor to a new one and run again, or repeat the call with the same folder"
            ) from error
        warnings.warn(f"the executor is broken, so the tuner goes on with processes of its own: {size}", stacklevel=2)
        self._broken = self.executor

    def _job(self, executor: object, saved: Any, order: Order | None) -> remote.Job:
        name = uuid.uuid4().hex
        order = order and order._replace(seeding=Seeding("torch" in sys.modules, True, self._drew is False))
        if isinstance(executor, ThreadPoolExecutor):
            return remote.Job(name, self._functions, saved, order)
        if isinstance(executor, OwnPool) and executor.forks:
            return remote.Job(name, self._name, packed(saved), order)
        picklers = FOR_A_POOL if isinstance(executor, ProcessPoolExecutor) else FOR_ANYONE
        if picklers not in self._packed:
            self._packed[picklers] = packed(self._functions, picklers)
        return remote.Job(name, self._packed[picklers], packed(saved, picklers), order)

    def _wait(self, name: str, is_shared: bool) -> Any:
        try:
            answer = self._unanswered[name].result()
        except Exception as error:
            del self._unanswered[name]
            _lose(error)
        del self._unanswered[name]
        return answer if is_shared else unpacked(answer)


def _plain_size(executor: object) -> int:
    """The processes of a standard pool that has no initializer. It is 0 for any other executor.

    Python has no public way to ask for either. If it renames these attributes, no pool counts as plain.
    """
    is_plain = type(executor) is ProcessPoolExecutor and getattr(executor, "_initializer", True) is None
    return getattr(executor, "_max_workers", 0) if is_plain else 0


def _lose(error: Exception) -> NoReturn:
    raise _Lost(f"{type(error).__name__}: {str(error).strip():.300}") from error
