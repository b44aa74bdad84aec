"""The process that runs one piece of work, and lets it save when it is told to stop."""

import errno
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from ctypes import c_int
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path

from ...pipeline.common.errors import InputError
from ...pipeline.common.resources import WORKER_NUMBER, peak_memory
from ..work.base import Work
from .events import Advanced, Event, Failed, Finished, Outcome, Saved, Stopped, Warned
from .processes import STOP_SIGNALS, kill_descendants


@dataclass(frozen=True)
class Anchor:
    """Tells whether a folder is still where it was. Writing to its old path would make a second, stray folder."""

    path: Path
    inode: int

    @classmethod
    def at(cls, path: Path) -> "Anchor":
        return cls(path, path.stat().st_ino)

    def holds(self) -> bool:
        try:
            return self.path.stat().st_ino == self.inode
        except FileNotFoundError:
            return False
        except OSError:
            return True  # A file system's hiccup is no move.


def run_in_worker(work: Work, anchor: Anchor, number: int, cores: c_int, pipe: Connection) -> None:
    """`cores` lies in memory that the pool shares, and changes as other work starts and ends."""
    os.environ[WORKER_NUMBER] = str(number)
    worker = _Worker(anchor, cores, pipe)
    worker.watch_for_a_stop()
    try:
        work.run(worker)
        worker.advanced(work.steps)
    except (Exception, SystemExit) as error:
        worker.leave(Stopped() if worker.told_to_stop else failure_of(error))
    worker.leave(Finished(worker.seconds()))


def failure_of(error: BaseException) -> Failed:
    details = "".join(traceback.format_exception(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return Failed("the disk or its quota is full", details, disk_full=True)
    if isinstance(error, InputError):
        return Failed(" ".join(str(error).split()), details)
    return Failed(f"{type(error).__name__}: {error}".strip().splitlines()[0], details)


def _restore_signals() -> None:
    """A signal to a process that a plug-in has forked must end that process, and not stop this one."""
    signal.set_wakeup_fd(-1)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)


class _Worker:
    def __init__(self, anchor: Anchor, cores: c_int, pipe: Connection) -> None:
        self.told_to_stop = False
        self._anchor = anchor
        self._cores = cores
        self._pipe = pipe
        self._lock = threading.RLock()
        self._save: Callable[[], None] | None = None
        self._started = time.monotonic()
        self._counted = 0.0

    def watch_for_a_stop(self) -> None:
        """In a thread, since a signal handler cannot run while the main thread is in a long native call.

        The thread also stops the work if the pool is killed outright, and so cannot pass a signal on.
        """
        signalled, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in STOP_SIGNALS:
            signal.signal(number, self._note_signal)
        os.register_at_fork(after_in_child=_restore_signals)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)  # First, so that the thread can receive them too.
        threading.Thread(target=self._stop_when_told, args=(signalled,), daemon=True).start()

    def _note_signal(self, *_: object) -> None:
        self.told_to_stop = True

    def _stop_when_told(self, signalled: int) -> None:
        parent = multiprocessing.parent_process()
        assert parent
        while parent.sentinel not in wait([signalled, parent.sentinel]):
            if os.read(signalled, 1)[0] in STOP_SIGNALS:  # A plug-in may have handlers for other signals.
                break
        self.leave(Stopped())

    def leave(self, outcome: Outcome) -> None:
        """Saves and exits without unwinding: an exception could be swallowed by a library."""
        with self._lock:
            save, self._save = self._save, None
            if save and not isinstance(outcome, Finished):
                with suppress(Exception):  # It may be the application's `save` that failed.
                    save()
            if not isinstance(outcome, Finished):
                kill_descendants(os.getpid())
            self._tell(outcome)
            os._exit(0)

    def seconds(self) -> float:
        return max(self._counted, time.monotonic() - self._started)

    def cores(self) -> int:
        return self._cores.value

    def advanced(self, steps: int) -> None:
        self._tell(Advanced(steps, peak_memory()))

    def saved(self) -> None:
        self._tell(Saved())

    def warn(self, message: str) -> None:
        self._tell(Warned(message))

    def count_as(self, seconds: float) -> None:
        self._counted = seconds

    def on_stop(self, save: Callable[[], None]) -> None:
        self._save = save

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        with self._lock:
            yield

    @contextmanager
    def writing(self) -> Iterator[None]:
        with self._lock:
            if not self._anchor.holds():
                self._save = None
                self.leave(Stopped())
            yield

    def _tell(self, event: Event) -> None:
        with self._lock, suppress(BrokenPipeError):  # The pool was killed.
            self._pipe.send(event)
