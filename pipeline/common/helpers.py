"""Forked processes that share a piece of work with their parent, and never outlive it."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager


def helper_pool(cores: int) -> ProcessPoolExecutor:
    """The helpers are forked when they get their first work. Submit it under `signals_blocked`."""
    return ProcessPoolExecutor(cores, multiprocessing.get_context("fork"), _start_helper)


@contextmanager
def signals_blocked() -> Iterator[None]:
    """A helper that is forked meanwhile keeps them blocked, so that its parent alone decides how to stop."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start_helper() -> None:
    def leave_with(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(0)

    parent = multiprocessing.parent_process()
    threading.Thread(target=leave_with, args=(parent.pid if parent else 0,), daemon=True).start()
