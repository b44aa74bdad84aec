"""The processes that compute: one thread each, forked from a server that has done the slow imports once."""

import multiprocessing
import os
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import forkserver, resource_tracker, util
from multiprocessing.context import ForkServerContext

import psutil
from threadpoolctl import threadpool_limits

from ...pipeline.common.helpers import signals_blocked

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR2)
# torch, XGBoost and scikit-learn follow OpenMP's. One thread also keeps sums in one order, and so scores exact.
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_LONGEST_TMPDIR = 70  # A socket's path may have about 104 bytes, and the server adds 32.


def use_one_thread() -> None:
    """Here and in child processes."""
    threadpool_limits(1)  # NumPy has read the environment already.
    os.environ.update(dict.fromkeys(_THREAD_LIMITS, "1"))


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Collects them, in place of dying of them."""
    received: list[int] = []
    before = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    for number, handler in before.items():
        if not (number == signal.SIGHUP and handler is signal.SIG_IGN):  # Under nohup.
            signal.signal(number, lambda number, _: received.append(number))
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def worker_context(modules: Iterable[str]) -> ForkServerContext:
    """Its processes start with STOP_SIGNALS blocked, and unblock them when they are ready for them."""
    use_one_thread()
    _choose_socket_folder()
    context = multiprocessing.get_context("forkserver")
    # multiprocessing runs the main script again in each worker, which would import these for every cell.
    started_by = [name for name in ("onmar.jobs.cli", "submitit.core.submission") if name in sys.modules]
    context.set_forkserver_preload([f"{__package__}.worker", *started_by, *dict.fromkeys(modules)])
    # A scheduler signals every process of a task. These two helpers must outlive that, or the workers' exits go unseen.
    for start in (resource_tracker.ensure_running, forkserver.ensure_running):
        with signals_blocked(STOP_SIGNALS):
            start()
    return context


def kill_descendants(pid: int | None) -> None:
    """Helpers and commands that are deep in a native call would outlive the process that started them."""
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def describe_exit(code: int) -> str:
    return str(signal.strsignal(-code)) if code < 0 else f"exit status {code}"


def _choose_socket_folder() -> None:
    """multiprocessing makes its folder once, so other temporary files still go to TMPDIR."""
    usual = tempfile.gettempdir()
    if len(os.fsencode(usual)) > _LONGEST_TMPDIR:
        tempfile.tempdir = "/tmp"
        try:
            util.get_temp_dir()
        finally:
            tempfile.tempdir = usual
