"""One task of a claim: runs its cells and keeps the books. SLURM, PBS and `onmar run` all come through here."""

import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...pipeline.backbones.extraction import Extraction
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.problem import extraction_of
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest, read_manifest
from ..schedulers import SCHEDULERS
from ..schedulers.sites import Site
from ..state.failures import read_failure, write_failure
from ..state.ledger import HEARTBEAT_SECONDS, Claim, Ledger, kind_of
from ..work.shard import is_shard
from .events import Advanced, Event, Failed, Finished, Stopped, Warned
from .pool import Pool, stop_signals

_NO_PROGRESS = "the time limit came before any progress was made; try `resume --time`"


def timesteps_of(cell: Cell, manifest: Manifest) -> int:
    if is_shard(cell) or manifest.is_a_model:
        return 1
    return len(manifest.experiment.approach(cell.approach).phases) * manifest.setups[cell.pair].settings.timesteps


@dataclass
class Task:
    ledger: Ledger
    claim: Claim
    index: int
    where: str  # For the record of a failure.
    outcomes: dict[Cell, Finished | Stopped | Failed] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.manifest = read_manifest(self.ledger.folder)
        self.cells = [Cell.parse(name) for name in self.claim.tasks[self.index]]
        self._notes = self.ledger.notes(self.claim, self.index)
        self._notes.running, self._notes.ended = {}, False
        self._due = 0.0
        self._last_claim = self.claim.number
        self._taken_over: set[str] = set()
        self._extractions: dict[str, Extraction | None] = {}

    def run(self, workers: int, memory: int, signals: list[int], show: Callable[[Cell, Event], None]) -> None:
        self._notes.memory = self.claim.memory | self._notes.memory
        pool = Pool(self.ledger.folder, self.manifest, workers, memory, self._notes.memory, signals)
        for news in pool.run(self.cells, self._begin):
            if news:
                self._record(*news)
                show(*news)
            elif time.monotonic() >= self._due:
                self._write_notes()
        self._write_notes()

    def end(self) -> None:
        self._notes.ended = True
        self._write_notes()

    def is_left(self, cell: Cell) -> bool:
        """Whether it is still this task's to run. The failure is read first, since a later claim removes it."""
        failure = read_failure(self.ledger.folder, cell)
        for later in self.ledger.claims(after=self._last_claim):
            self._taken_over.update(name for names in later.tasks for name in names)
            self._last_claim = later.number
        failed_here = failure is not None and failure.claim == self.claim.number
        return not (failed_here or str(cell) in self._taken_over or self._is_done(cell))

    def _is_done(self, cell: Cell) -> bool:
        if not is_shard(cell):
            return self.ledger.folder.is_done(cell)
        if cell.pair not in self._extractions:
            self._extractions[cell.pair] = extraction_of(
                self.manifest.setups[cell.pair], self.manifest.prepared[cell.pair]
            )
        extraction = self._extractions[cell.pair]
        return not (extraction and extraction.is_due(cell.run))

    def fail(self, cell: Cell, failed: Failed) -> None:
        self.outcomes[cell] = failed
        with suppress(OSError):  # On a full disk the task's own output has to do.
            write_failure(self.ledger.folder, cell, self.claim.number, failed, self.where)

    def _begin(self, cell: Cell) -> bool:
        if not self.is_left(cell):
            return False
        self.ledger.folder.path("failures", cell).unlink(missing_ok=True)
        self._notes.running[str(cell)], self._due = 0.0, 0.0
        return True

    def _record(self, cell: Cell, event: Event) -> None:
        notes = self._notes
        if isinstance(event, Advanced):
            notes.running[str(cell)] = event.timesteps / timesteps_of(cell, self.manifest)
            return
        self._due = 0.0
        if isinstance(event, Warned):
            notes.warnings = [*notes.warnings[-19:], f"{cell}: {event.message}"]
            return
        del notes.running[str(cell)]
        self.outcomes[cell] = event
        if isinstance(event, Failed):
            self.fail(cell, event)
        elif isinstance(event, Finished):
            count, seconds = notes.finished.get(kind_of(cell), (0, 0.0))
            notes.finished[kind_of(cell)] = count + 1, seconds + event.seconds

    def _write_notes(self) -> None:
        self._due = time.monotonic() + HEARTBEAT_SECONDS
        with suppress(OSError):  # They only inform `status`, and are not worth a cell.
            self.ledger.write_notes(self.claim, self.index, self._notes)


def run_scheduled(root: str, number: int, index: int) -> None:
    """What a scheduler starts. Exits with status 1 if a cell failed or is left, so that the job shows as failed."""
    with stop_signals() as signals:  # These replace submitit's, which ignore SIGTERM and give up after three requeues.
        ledger = Ledger(Folder(Path(root)))
        claim = ledger.claim(number)
        site = Site.model_validate(claim.site)
        scheduler = SCHEDULERS[site.scheduler]
        task = Task(ledger, claim, index, f"{socket.gethostname()}, task {index}, logs in {ledger.home(number)}")
        task.run(site.cores, site.memory_bytes, signals, _log)
        left = [cell for cell in task.cells if task.is_left(cell)]
        if left and signal.SIGUSR2 in signals and signal.SIGTERM not in signals:
            if any(outcome != Stopped(saved_progress=False) for outcome in task.outcomes.values()):
                _say(f"near the time limit with {len(left)} cells left; requeueing")
                scheduler.requeue_self()
                return
            _say(_NO_PROGRESS)
            for cell in task.outcomes:
                task.fail(cell, Failed(_NO_PROGRESS))
        task.end()
    if left or any(isinstance(outcome, Failed) for outcome in task.outcomes.values()):
        raise SystemExit(1)


def _log(cell: Cell, event: Event) -> None:
    match event:
        case Finished(seconds):
            _say(f"{cell}: done in {seconds:.1f} s")
        case Stopped(saved_progress):
            _say(f"{cell}: stopped{' at a checkpoint' if saved_progress else ''}")
        case Failed(cause, traceback):
            _say(f"{cell}: FAILED: {cause}\n{traceback}")
        case Warned(message):
            _say(f"{cell}: warning: {message}")


def _say(message: str) -> None:
    with suppress(OSError):  # The log may be on the disk that is full.
        print(time.strftime("%Y-%m-%d %H:%M:%S"), message, flush=True)
