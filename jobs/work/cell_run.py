"""One cell in one process: from its checkpoint, if it has one, to its results or its next checkpoint."""

import time
from dataclasses import replace
from importlib import import_module
from typing import Any

from ...pipeline.common import atomic, provenance
from ...pipeline.common.errors import InputError
from ...pipeline.engine.application import Application
from ...pipeline.engine.loop import run_cell
from ...pipeline.engine.meta_features import feature_names
from ...pipeline.engine.progress import Progress, Result
from ...pipeline.engine.record import Record
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.problem import Problem, open_problem
from ...pipeline.storage.checkpoint import Checkpoint, read_checkpoint, remove_checkpoint, write_checkpoint
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import Manifest
from ...pipeline.storage.origin import DamagedFile
from ...pipeline.storage.sharing import find_stem
from ...pipeline.storage.tables import TableWriter, summarise
from .base import Worker

provenance.code()  # Now, while the files on disk are the code that is loaded. A `git pull` may come before a cell ends.

# After an evaluation this long, the cell saves at once. It may get no chance to save during the next one.
_SLOW_SECONDS = 30


class CellRun:
    def __init__(self, folder: Folder, manifest: Manifest, cell: Cell, worker: Worker) -> None:
        self._folder = folder
        self._manifest = manifest
        self._cell = cell
        self._worker = worker
        self._origin = manifest.origin_of(cell).text()
        self._tables = TableWriter(folder, cell, self._origin, manifest.setup_of(cell).metric)
        self._stem = find_stem(folder, cell, manifest)
        self._path = folder.path("checkpoints", cell)
        plugins = manifest.experiment.plugins_of(cell, manifest.setup_of(cell))
        for name, plugin in plugins.items():  # One that is installed as a library has no copy in the folder.
            if plugin.digest() != manifest.digests.get(name, plugin.digest()):
                raise InputError(f"the code of {name} has changed since this cell was submitted; use `onmar resume`")
        self._plugins = [f"{name}@{plugin.digest()}" for name, plugin in plugins.items()]
        policy = manifest.prepared_for(cell).policy
        if policy and policy.model and manifest.approach_of(cell).uses_a_policy:
            self._plugins.append(f"policy-{cell.pair}/{cell.approach}@{policy.fingerprint}")
        self._earlier: Checkpoint | None = None
        self._unsaved: tuple[Progress, Application[Any]] | None = None
        self._timesteps = -1
        self._last_saved = self._last_observed = time.monotonic()

    def run(self) -> None:
        cell, manifest = self._cell, self._manifest
        problem = open_problem(manifest.setup_of(cell), manifest.prepared_for(cell), cell.run)
        self._clear_leftovers()
        self._earlier = self._furthest_checkpoint()
        self._worker.on_stop(self._save)
        start = self._earlier.progress if self._earlier else None
        approach = manifest.approach_of(cell)
        if approach.extra:
            import_module(approach.extra)  # Before the cell's clock starts.
        progress, application = run_cell(problem, approach, self._observe, start, self._worker.cores)
        self._finish(problem, progress, application)

    def _clear_leftovers(self) -> None:
        for kind in ("checkpoints", "models", "predictions", "knowledge", "evaluations", "traces", "results"):
            atomic.remove_drafts(self._folder.path(kind, self._cell))
        if not self._folder.is_done(self._cell):
            # A file that was cut short would break the whole table.
            self._folder.path("results", self._cell).unlink(missing_ok=True)

    def _furthest_checkpoint(self) -> Checkpoint | None:
        try:
            own = read_checkpoint(self._path, self._cell, self._manifest.setup_of(self._cell).settings)
            changes = self._manifest.changes_since(self._cell, own.origin) if own else []
            if changes:
                raise DamagedFile(f"{self._path} is from other settings ({changes[0]})")
        except DamagedFile as error:
            self._worker.warn(f"{error}, so the cell starts again")
            with self._worker.writing():
                remove_checkpoint(self._path)
            own = None
        return self._stem.furthest(own) if self._stem else own

    def _checkpoint(self, progress: Progress) -> Checkpoint:
        return Checkpoint.here(progress, self._earlier, self._plugins, self._origin)

    def _observe(self, progress: Progress, application: Application[Any]) -> None:
        with self._worker.undisturbed():
            self._unsaved = progress, application
            if len(progress.trace) != self._timesteps:
                self._timesteps = len(progress.trace)
                if self._timesteps == 1 and type(application).save is Application.save:
                    application.save(progress.state)  # A state that cannot be saved should fail now, not in an hour.
                if self._stem and not progress.tried and self._timesteps == self._stem.length:
                    with self._worker.writing():
                        self._stem.offer(self._checkpoint(progress), application)
                self._worker.advanced(self._timesteps)
            now = time.monotonic()
            is_due = now - self._last_saved >= 60 * self._manifest.experiment.checkpoint_minutes
            if is_due or now - self._last_observed >= _SLOW_SECONDS:
                self._save()
            self._last_observed = time.monotonic()

    def _save(self) -> None:
        """A checkpoint that cannot be written costs nothing yet, so the cell goes on."""
        if self._unsaved and not self._folder.is_done(self._cell):
            progress, application = self._unsaved
            try:
                with self._worker.writing():
                    checkpoint = self._checkpoint(progress)
                    write_checkpoint(self._path, self._cell, checkpoint, application, pages_beside=True)
                    self._unsaved = None
                    self._worker.saved()
                    self._tables.write_knowledge(progress.knowledge, feature_names(application))
            except OSError as error:
                self._worker.warn(f"could not write a checkpoint: {error}")
        self._last_saved = time.monotonic()

    def _finish(self, problem: Problem, progress: Progress, application: Application[Any]) -> None:
        folder, cell, experiment = self._folder, self._cell, self._manifest.experiment
        final = self._checkpoint(progress)
        result = summarise(problem, self._manifest.approach_of(cell), final)
        self._worker.count_as(_own_seconds(result))
        with self._worker.writing():
            if not folder.is_done(cell):
                if experiment.keep_models:
                    model = replace(final, progress=replace(progress, record=Record()))
                    write_checkpoint(folder.path("models", cell), cell, model, application)
                    self._tables.write_predictions(application, progress.state)
                self._tables.write_knowledge(progress.knowledge, feature_names(application))
                self._write_evaluations(progress, problem)
                self._tables.write_trace(progress.trace)
                self._tables.write_result(result)
            remove_checkpoint(self._path)
            if self._stem:
                self._stem.remove_if_spent(folder, self._manifest)

    def _write_evaluations(self, progress: Progress, problem: Problem) -> None:
        """A cell that an earlier version began has no record of its beginning, and gets no table."""
        is_whole = len(progress.record) == progress.evaluations
        if is_whole and self._manifest.experiment.keeps_evaluations_of(self._cell):
            self._tables.write_evaluations(progress.record, problem.settings.select_on)
        else:
            self._folder.path("evaluations", self._cell).unlink(missing_ok=True)  # Of a result that was deleted.


def _own_seconds(result: Result) -> float:
    """Less the share that another cell spent for it."""
    shared = result.shared_cpu_seconds / result.cpu_seconds if result.cpu_seconds else 0.0
    return result.seconds * (1 - shared)
