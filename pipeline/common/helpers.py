"""Forked processes that share a piece of work with their parent, and never outlive it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from .resources import available_cores, available_memory

Item = TypeVar("Item")
Result = TypeVar("Result")
_MOST_HELPERS = 4  # A login node is shared.
_BYTES_PER_HELPER = 2**30
_inherited: list[Callable[[], Any]] = []  # The work that the helpers were forked with.


def shared_out(work: Callable[[Item], Result], items: Sequence[Item], most_helpers: int) -> list[Result]:
    """The result for each item, from several cores if there are any to spare. Only the results are pickled."""
    cores = min(most_helpers, _MOST_HELPERS, len(items), available_cores(), available_memory() // _BYTES_PER_HELPER)
    if cores < 2 or sys.platform != "linux":  # On macOS, system libraries may crash in a forked process.
        return [work(item) for item in items]
    _inherited[:] = [partial(work, item) for item in items]
    results = []
    with _interrupts_delayed() as interrupts:
        helpers = helper_pool(cores)
        try:
            with signals_blocked():
                pending = helpers.map(_help, range(len(items)))
            for result in pending:
                results.append(result)
                if interrupts:
                    break
        finally:
            dismiss(helpers)
            _inherited.clear()
    return results


def helper_pool(cores: int) -> ProcessPoolExecutor:
    """The helpers are forked when they get their first work. Submit it under `signals_blocked`."""
    return ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _start_helper)


def dismiss(helpers: ProcessPoolExecutor) -> None:
    """Wait for the work that has begun, and drop the rest."""
    with _interrupts_delayed():
        helpers.shutdown(cancel_futures=True)


@contextmanager
def signals_blocked(numbers: Iterable[int] = frozenset(signal.valid_signals())) -> Iterator[None]:
    """A helper that is forked meanwhile keeps them blocked, so that its parent alone decides how to stop."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, numbers)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@contextmanager
def _interrupts_delayed() -> Iterator[list[int]]:
    """Ctrl-C is noted, and raised at the end. A pool that is interrupted in its own code can wait forever."""
    noted: list[int] = []
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not in_main_thread or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield noted
        return
    signal.signal(signal.SIGINT, lambda number, _: noted.append(number))
    try:
        yield noted
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if noted:
        raise KeyboardInterrupt


def _start_helper() -> None:
    def leave_with(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    parent = multiprocessing.parent_process()
    threading.Thread(target=leave_with, args=(parent.pid if parent else 0,), daemon=True).start()


def _help(index: int) -> Any:
    return _inherited[index]()
