"""`onmar task`: what a scheduler starts, and what it does as its time runs out."""

import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...pipeline.common.resources import available_memory
from ..schedulers import SCHEDULERS
from ..schedulers.base import SchedulerError
from ..schedulers.sites import Site
from ..state.ledger import Ledger
from ..work.base import Work
from ..work.workloads import open_workload
from .events import Event, Failed, Finished, Stopped, Warned
from .processes import stop_signals
from .task import GRACE_SECONDS, Task

_NO_PROGRESS = "the time limit came twice before any progress was saved; try `resume --time`"
_CLOSED = {
    "cap": "the cap on core-hours is spent, so this task began no more cells",
    "handed over": "the time limit is too near for more cells, so they are left to the tasks in the queue",
}
_EXIT_SECONDS = 2  # For the task to end its workers and write its notes, before the scheduler kills it.


def run_scheduled(ledger: Ledger, number: int, index: int) -> bool:
    """False if work failed or is left and the task is not requeued, so that the job shows as failed."""
    with stop_signals() as signals:  # These replace submitit's, which ignore SIGTERM and give up after three requeues.
        claim = ledger.claim(number)
        site = Site.model_validate(claim.site)
        where = f"{socket.gethostname()}, task {index}, logs in {ledger.home(number)}"
        scheduler = SCHEDULERS[site.scheduler]
        task = Task(ledger, open_workload(ledger.folder), claim, index, where, scheduler.allocation(site))

        def grace() -> float:
            usual = min(GRACE_SECONDS, site.warning_seconds / 2)
            return min(usual, scheduler.kill_seconds - _EXIT_SECONDS) if signal.SIGTERM in signals else usual

        with _warning_at(scheduler.warning_time(), signals):
            task.run(site.cores, site.memory_bytes or available_memory(), signals, _log, grace)
        if not task.anchor.holds():
            _say(f"{ledger.folder.root} has been moved; use `onmar resume` on it in its new place")
            return False
        if task.notes.closed:
            _say(_CLOSED[task.notes.closed])
        left = task.left()
        out_of_time = signal.SIGUSR2 in signals and signal.SIGTERM not in signals
        if left and out_of_time and _deserves_more_time(task):
            _say(f"near the time limit with {len(left)} left; requeueing")
            try:
                scheduler.requeue_self()
            except SchedulerError as error:
                _say(f"not requeued ({error}); use `onmar resume`")
                task.notes.out_of_time = True
            else:
                return True
        task.end()
    return not (left or task.failed())


@contextmanager
def _warning_at(moment: float | None, signals: list[int]) -> Iterator[None]:
    """Stands in for the signal by which SLURM says that the time limit is near."""
    if moment is None:
        yield
        return
    timer = threading.Timer(moment - time.time(), signals.append, [signal.SIGUSR2])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _deserves_more_time(task: Task) -> bool:
    """One attempt without progress may be a slow node's fault. After a second, the work that was under way fails."""
    if task.notes.stalled and not task.made_progress:
        _say(_NO_PROGRESS)
        for work in list(task.outcomes):
            task.fail(work, Failed(_NO_PROGRESS))
        return False
    task.notes.stalled = not task.made_progress
    task.write_notes()
    return True


def _log(work: Work, event: Event) -> None:
    match event:
        case Finished(seconds):
            _say(f"{work.name}: done in {seconds:.1f} s")
        case Stopped(killed=True):
            _say(f"{work.name}: did not stop in time and was killed; it goes on from its last checkpoint")
        case Stopped():
            _say(f"{work.name}: stopped")
        case Failed(cause, details):
            _say(f"{work.name}: FAILED: {cause}\n{details}")
        case Warned(message):
            _say(f"{work.name}: warning: {message}")


def _say(message: str) -> None:
    with suppress(OSError):  # The log may be on the disk that is full.
        print(time.strftime("%Y-%m-%d %H:%M:%S"), message, flush=True)
