"""The processes that a tuner starts if it is given workers and no executor."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

from threadpoolctl import ThreadpoolController, threadpool_limits

from ..common.helpers import helper_pool, signals_blocked

_OMP_PAUSE_HARD = 2


class _Slot(NamedTuple):
    """A pool of one process, since a pool that loses a process also fails the work of its others."""

    pool: ProcessPoolExecutor
    process: "Future[int]"
    latest: "Future[Any]"


class OwnPool:
    def __init__(self, most: int) -> None:
        self._most = most
        torch = sys.modules.get("torch")
        # A forked worker starts at once, with the user's data. CUDA and macOS's libraries do not survive a fork.
        self.forks = sys.platform == "linux" and not (torch and torch.cuda.device_count())
        self._slots: list[_Slot] = []

    def submit(self, work: Callable[[Any], Any], job: Any) -> "Future[Any]":
        """It starts a process whenever none is idle, or waits for one if it has the most."""
        if len(self._slots) >= self._most:
            wait([each.latest for each in self._slots], return_when=FIRST_COMPLETED)
        for slot in [each for each in self._slots if each.latest.done()]:
            self._slots.remove(slot)
            with suppress(RuntimeError):  # Its process has died.
                return self._give(slot.pool, slot.process, work, job)
            slot.pool.shutdown()
        if self.forks:
            _end_openmp_threads()
        with signals_blocked([signal.SIGINT]):
            pool = helper_pool(1) if self.forks else ProcessPoolExecutor(1, get_context("spawn"))
            process = pool.submit(_begin, "torch" in sys.modules)
        return self._give(pool, process, work, job)

    def close(self) -> None:
        """A step that is under way is not waited for."""
        for pool, process, latest in self._slots:
            if not latest.done() and not process.exception():
                with suppress(ProcessLookupError):
                    os.kill(process.result(), signal.SIGKILL)
            pool.shutdown()
        self._slots = []

    def _give(
        self, pool: ProcessPoolExecutor, process: "Future[int]", work: Callable[[Any], Any], job: Any
    ) -> "Future[Any]":
        self._slots.append(_Slot(pool, process, pool.submit(work, job)))
        return self._slots[-1].latest


@contextmanager
def one_thread() -> Iterator[None]:
    """As in a worker. The number of threads decides the order of a sum, and so its last digits."""
    torch = sys.modules.get("torch")
    threads = torch.get_num_threads() if torch else 1
    try:
        with threadpool_limits(1):
            if torch:
                torch.set_num_threads(1)
            yield
    finally:
        if torch:
            torch.set_num_threads(threads)


def _end_openmp_threads() -> None:
    """A forked process would wait for ever for the threads of its parent. The parent starts new ones when it needs."""
    for library in ThreadpoolController().select(user_api="openmp").lib_controllers:
        if pause := getattr(library.dynlib, "omp_pause_resource_all", None):
            pause(_OMP_PAUSE_HARD)


def _begin(with_torch: bool) -> int:
    if with_torch:  # A spawned process may not have imported it yet.
        import_module("torch").set_num_threads(1)
    threadpool_limits(1)
    return os.getpid()
