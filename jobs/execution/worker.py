"""One cell in one process: from its checkpoint, if it has one, to its results or its next checkpoint."""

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
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

from ...pipeline.backbones.extraction import Extraction
from ...pipeline.common import atomic, provenance
from ...pipeline.engine.application import Application
from ...pipeline.engine.loop import run_cell
from ...pipeline.engine.meta_features import feature_names
from ...pipeline.engine.progress import Progress
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.problem import Problem, extraction_of, open_problem
from ...pipeline.storage import sharing, tables
from ...pipeline.storage.checkpoint import Checkpoint, DamagedCheckpoint, read_checkpoint, write_checkpoint
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ..work.shard import is_shard
from .events import Advanced, Event, Failed, Finished, Stopped, Warned
from .processes import STOP_SIGNALS, peak_memory

provenance.code()  # Now, while the files on disk are the code that is loaded. A `git pull` may come before a cell ends.


def work(folder: Folder, cell: Cell, manifest: Manifest, cores: c_int, pipe: Connection) -> None:
    """`cores` lies in memory that the pool shares, and changes as other cells start and end."""
    setup, prepared = manifest.setups[cell.pair], manifest.prepared[cell.pair]
    worker = _Worker(folder, cell, manifest, pipe)
    for number in STOP_SIGNALS:
        signal.signal(number, worker.stop)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    try:
        if is_shard(cell) and (extraction := extraction_of(setup, prepared)):
            worker.run_whole(partial(_extract, extraction, cell.run))
        elif manifest.is_a_model:
            worker.run_whole(partial(_train, folder, cell))
        else:
            worker.run(open_problem(setup, prepared, cell.run), lambda: cores.value)
    except Exception as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        cause = "the disk or its quota is full" if full else f"{type(error).__name__}: {error}".strip().splitlines()[0]
        failure = Failed(cause, traceback.format_exc(), full)
        with worker.undisturbed():
            with suppress(Exception):  # It may be the application's `save` that failed.
                worker.save()
            worker.leave(failure)


def _extract(extraction: Extraction, shard: int) -> None:
    from ...pipeline.backbones.extractor import extract_shards  # Only some experiments need torch.

    extract_shards(extraction, [shard])


def _train(folder: Folder, cell: Cell) -> None:
    from ...pipeline.table_model.members import train_member  # skops takes seconds to import.

    train_member(folder, cell.run, peak_memory)


def _stop_with_parent() -> None:
    """A pool that is killed outright cannot pass the signal on."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


class _Worker:
    def __init__(self, folder: Folder, cell: Cell, manifest: Manifest, pipe: Connection) -> None:
        self._folder, self._cell, self._manifest, self._pipe = folder, cell, manifest, pipe
        self._interval, self._started = 60 * manifest.experiment.checkpoint_minutes, time.monotonic()
        self._stem = sharing.find_stem(folder, cell, manifest)
        self._path = folder.path("checkpoints", cell)
        self._earlier: Checkpoint | None = None
        self._plugins: list[str] = []
        self._unsaved: tuple[Progress, Application[Any]] | None = None
        self._saved_progress = self._busy = self._stopping = False
        self._timesteps = -1
        self._due = self._started + self._interval

    def run(self, problem: Problem, cores: Callable[[], int]) -> None:
        folder, cell, experiment = self._folder, self._cell, self._manifest.experiment
        self._plugins = [f"{name}@{plugin.digest()}" for name, plugin in experiment.plugins_of(cell).items()]
        for kind in ("checkpoints", "models", "knowledge", "traces", "results"):
            atomic.remove_drafts(folder.path(kind, cell))
        if not folder.is_done(cell):
            folder.path("results", cell).unlink(missing_ok=True)  # One that was cut short breaks the whole table.
        try:
            self._earlier = read_checkpoint(self._path, cell)
        except DamagedCheckpoint as error:
            with self.undisturbed():
                self._tell(Warned(f"{error}, so the cell starts again"))
        if self._stem:
            self._earlier = self._stem.furthest(self._earlier)
        start = self._earlier.progress if self._earlier else None
        progress, application = run_cell(problem, experiment.approach(cell.approach), self._observe, start, cores)
        result = tables.summarise(problem, final := self._checkpoint(progress))
        with self.undisturbed():
            if not folder.is_done(cell):
                if experiment.keep_models:
                    write_checkpoint(folder.path("models", cell), cell, final, application)
                tables.write_knowledge(folder, cell, progress.knowledge, feature_names(application))
                tables.write_trace(folder, cell, progress.trace)
                tables.write_result(folder, cell, result)
            self._path.unlink(missing_ok=True)
            if self._stem:
                self._stem.remove_if_spent(folder, experiment.approaches)
            self.leave(Finished(time.monotonic() - self._started))

    def run_whole(self, job: Callable[[], None]) -> None:
        """A shard of features, or a member of a model, is its own checkpoint."""
        job()
        with self.undisturbed():
            self._tell(Advanced(1, peak_memory()))
            self.leave(Finished(time.monotonic() - self._started))

    def _checkpoint(self, progress: Progress) -> Checkpoint:
        return Checkpoint.here(progress, self._earlier, self._plugins)

    def _observe(self, progress: Progress, application: Application[Any]) -> None:
        with self.undisturbed():
            self._unsaved = progress, application
            if len(progress.trace) != self._timesteps:
                self._timesteps = len(progress.trace)
                if self._stem and not progress.tried:
                    self._stem.offer(self._checkpoint(progress), application)
                self._tell(Advanced(self._timesteps, peak_memory()))
            if time.monotonic() >= self._due:
                self.save()

    def save(self) -> None:
        """A checkpoint that cannot be written costs nothing yet, so the cell goes on."""
        if self._unsaved and not self._folder.is_done(self._cell):
            progress, application = self._unsaved
            try:
                write_checkpoint(self._path, self._cell, self._checkpoint(progress), application)
                self._unsaved, self._saved_progress = None, True
                tables.write_knowledge(self._folder, self._cell, progress.knowledge, feature_names(application))
            except OSError as error:
                self._tell(Warned(f"could not write a checkpoint: {error}"))
        self._due = time.monotonic() + self._interval

    def stop(self, *_: object) -> None:
        """Saves and exits within the signal handler.

        The evaluation under way may outlast the scheduler's grace, and an exception could be swallowed by a library.
        """
        self._stopping = True
        if not self._busy:
            self._busy = True
            self.save()
            self.leave(Stopped(self._saved_progress))

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Puts a stop off until a write or a message is complete."""
        self._busy = True
        try:
            yield
        finally:
            self._busy = False
        if self._stopping:
            self.stop()

    def leave(self, outcome: Event) -> None:
        self._tell(outcome)
        os._exit(0)

    def _tell(self, event: Event) -> None:
        with suppress(BrokenPipeError):  # The pool was killed.
            self._pipe.send(event)
