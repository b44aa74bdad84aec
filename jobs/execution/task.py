"""One task of a claim: runs its work and keeps the books. SLURM, PBS and `onmar run` all come through here."""

import time
from collections.abc import Callable
from contextlib import suppress

from ...pipeline.common.errors import InputError
from ..schedulers.base import Allocation
from ..state.failures import forget_failure, read_failure, write_failure
from ..state.ledger import HEARTBEAT_SECONDS, Claim, DamagedClaim, Ledger
from ..work.base import Listing, Work
from ..work.workloads import Workload
from .admission import Admission
from .events import Advanced, Event, Failed, Finished, Outcome, Saved, Warned
from .pool import Pool
from .worker import Anchor, failure_of

GRACE_SECONDS = 20.0  # For a worker to save, unless the scheduler leaves less.
_NOTES_SECONDS = 1.0  # Between two writes, however quickly cells end.
_KEPT_WARNINGS = 20

Show = Callable[[Work, Event], None]


class Task:
    def __init__(
        self, ledger: Ledger, workload: Workload, claim: Claim, index: int, where: str, allocation: Allocation
    ) -> None:
        """`where` goes into the record of a failure."""
        self._ledger = ledger
        self._claim = claim
        self._index = index
        self._where = where
        self._allocation = allocation
        self.work = _in_turn(workload, claim, index)
        self._admission = Admission(ledger, claim, index, self.work, allocation.started)
        self.anchor = Anchor.at(ledger.folder.root)
        self.outcomes: dict[Work, Outcome] = {}
        self.made_progress = False
        self.notes = ledger.notes(claim, index)
        self.notes.running = {}
        self.notes.ended = self.notes.out_of_time = False
        self._earlier_core_seconds = self.notes.core_seconds
        self.notes.memory = claim.memory | self.notes.memory
        self._last_claim = claim.number
        self._taken_over: set[str] = set()
        self.write_notes()

    def run(
        self,
        workers: int,
        memory: int,
        signals: list[int],
        show: Show,
        grace: Callable[[], float] = lambda: GRACE_SECONDS,
    ) -> None:
        pool = Pool(self.anchor, workers, memory, self.notes.memory, signals, grace)
        for news in pool.run(self.work, lambda work: self._begin(work, show)):
            if news:
                self._record(*news)
                show(*news)
            elif time.monotonic() - self._written >= (_NOTES_SECONDS if self._has_news else HEARTBEAT_SECONDS):
                self.write_notes()
        self.write_notes()

    def end(self) -> None:
        self.notes.ended = True
        self.write_notes()

    def failed(self) -> bool:
        return any(isinstance(outcome, Failed) for outcome in self.outcomes.values())

    def left(self) -> list[Work]:
        exists = Listing()
        return [work for work in self.work if not self._admission.is_shut_out(work, exists) and self._is_left(work)]

    def fail(self, work: Work, failed: Failed) -> None:
        self.outcomes[work] = failed
        if self.anchor.holds():
            with suppress(OSError):  # On a full disk the task's own output has to do.
                write_failure(self._ledger.folder, work, self._claim, failed.cause, self._where, failed.details)

    def write_notes(self) -> None:
        self._written = time.monotonic()
        self._has_news = False
        cores, started = self._allocation
        self.notes.core_seconds = self._earlier_core_seconds + cores * max(0, time.time() - started)
        self.notes.closed = self._admission.closed
        if self.anchor.holds():
            with suppress(OSError):  # They only inform `status`, and are not worth a cell.
                self._ledger.write_notes(self._claim, self._index, self.notes)

    def _is_left(self, work: Work) -> bool:
        """Whether it is still this task's to run. The failure is read first, since a later claim removes it."""
        if isinstance(self.outcomes.get(work), Finished | Failed):
            return False
        failure = read_failure(self._ledger.folder, work)
        with suppress(DamagedClaim, FileNotFoundError):  # At worst, two tasks compute the same result.
            for later in self._ledger.claims(after=self._last_claim):
                self._taken_over.update(name for names in later.tasks for name in names)
                self._last_claim = later.number
        failed_here = failure is not None and failure.claim == self._claim.label
        return not (failed_here or work.name in self._taken_over or work.is_done())

    def _begin(self, work: Work, show: Show) -> bool:
        if self._admission.is_shut_out(work) or not self._is_left(work):
            return False
        if time.monotonic() - self._written >= _NOTES_SECONDS:
            self.write_notes()  # The cap is held against them.
        if not self._admission.admits(work):
            return False
        forget_failure(self._ledger.folder, work)
        try:
            work.check_inputs()
        except (InputError, OSError) as error:
            self.fail(work, failure_of(error))
            show(work, self.outcomes[work])
            return False
        self.notes.running[work.name] = 0.0
        self._has_news = True
        return True

    def _record(self, work: Work, event: Event) -> None:
        notes = self.notes
        if isinstance(event, Advanced):
            notes.running[work.name] = event.steps / work.steps
        elif isinstance(event, Saved):
            self.made_progress = True
        elif isinstance(event, Warned):
            notes.warnings = [*notes.warnings, f"{work.name}: {event.message}"][-_KEPT_WARNINGS:]
            self._has_news = True
        else:
            self._record_outcome(work, event)

    def _record_outcome(self, work: Work, outcome: Outcome) -> None:
        del self.notes.running[work.name]
        self.outcomes[work] = outcome
        self._has_news = True
        if isinstance(outcome, Failed):
            self.made_progress = True
            self.fail(work, outcome)
        elif isinstance(outcome, Finished):
            self.made_progress = True
            finished, seconds = self.notes.finished.get(work.kind, (0, 0.0))
            self.notes.finished[work.kind] = finished + 1, seconds + outcome.seconds


def _in_turn(workload: Workload, claim: Claim, index: int) -> list[Work]:
    """The task's own work, and the cells of all tasks, in an order on which they all agree."""
    placed = []
    for task, names in enumerate(claim.tasks):
        places: dict[str, int] = {}
        for work in filter(None, map(workload.named, names)):
            if task == index or work.round is not None:
                place = places.setdefault(work.family, len(places))
                placed.append(((work.round or 0, place, task), work))
    return [work for _, work in sorted(placed, key=lambda each: each[0])]
