"""Work that cells of one run have in common, done by one of them and handed on as a checkpoint.

The three OffMARs have the same first phase. The baseline and the three OnMARs have the same timesteps up to theta_t.
Such a common beginning is a stem. Any cell that computes one would write the same file, and any cell can do without it.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..approaches import APPROACHES
from ..common import atomic
from ..config.settings import ApplicationSettings
from ..engine.application import Application
from ..engine.progress import Progress
from ..experiment.cell import Cell
from .checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from .folder import Folder
from .manifest import Manifest
from .origin import DamagedFile


def stem_of(cell: Cell) -> Cell | None:
    """Named as a cell, with the stem in the place of the approach."""
    stem = APPROACHES[cell.approach].stem if cell.approach in APPROACHES else None
    return cell._replace(approach=stem) if stem else None


def can_lead(approach: str) -> bool:
    """The baseline cannot: it computes no meta-features, which the others need."""
    return approach in APPROACHES and APPROACHES[approach].learns


def followers(approaches: Iterable[str]) -> set[str]:
    """Those that take their stem from another, when all of these approaches run."""
    sharing = [name for name in approaches if name in APPROACHES and APPROACHES[name].stem]
    leaders = {APPROACHES[name].stem: name for name in reversed(sharing) if can_lead(name)}
    return {name for name in sharing if leaders.get(APPROACHES[name].stem, name) != name}


def stem_length(approach: str, settings: ApplicationSettings) -> int:
    """In timesteps."""
    return (
        min(settings.warm_up + 1, settings.timesteps) if APPROACHES[approach].stem == "warm-up" else settings.timesteps
    )


@dataclass(frozen=True)
class Stem:
    """As one cell sees it."""

    cell: Cell
    name: Cell
    path: Path
    length: int

    def furthest(self, own: Checkpoint | None) -> Checkpoint | None:
        """The cell's own checkpoint, or else the stem as if this cell had computed it."""
        if own and len(own.progress.trace) >= self.length:
            return own
        try:
            stem = read_checkpoint(self.path, self.name)
        except DamagedFile:
            self.path.unlink(missing_ok=True)
            return own
        except OSError:
            return own
        if stem is None:
            return own
        progress = stem.progress if can_lead(self.cell.approach) else _without_meta_features(stem.progress)
        return replace(stem, progress=progress, shared_cpu_seconds=progress.trace[-1].elapsed_cpu_seconds)

    def offer(self, checkpoint: Checkpoint, application: Application[Any]) -> None:
        if len(checkpoint.progress.trace) == self.length and can_lead(self.cell.approach) and not self.path.exists():
            with suppress(OSError):  # The others then compute it for themselves.
                write_checkpoint(self.path, self.name, checkpoint, application)

    def remove_if_spent(self, folder: Folder, approaches: Iterable[str]) -> None:
        relatives = (self.cell._replace(approach=approach) for approach in approaches)
        if all(folder.is_done(cell) for cell in relatives if stem_of(cell) == self.name):
            self.path.unlink(missing_ok=True)
            atomic.remove_drafts(self.path)


def find_stem(folder: Folder, cell: Cell, manifest: Manifest) -> Stem | None:
    """Its file is named by all that decides it, so that one left over from other settings is never taken up."""
    name = stem_of(cell)
    if not (manifest.experiment.share_work and name):
        return None
    setup, prepared = manifest.setups[cell.pair], manifest.prepared[cell.pair]
    record = setup.as_record()
    del record["settings"]["budget"]  # No stem reads it, and the stems of earlier formats keep their names.
    key = json.dumps([record, prepared.fingerprint, prepared.weights], sort_keys=True)
    path = folder.root / "shared" / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:10]}.npz"
    return Stem(cell, name, path, stem_length(cell.approach, setup.settings))


def _without_meta_features(progress: Progress) -> Progress:
    trace, seconds, cpu_seconds = [], 0.0, 0.0
    for row in progress.trace:
        seconds, cpu_seconds = seconds + row.meta_features_seconds, cpu_seconds + row.meta_features_cpu_seconds
        trace.append(
            row._replace(
                elapsed_seconds=row.elapsed_seconds - seconds,
                elapsed_cpu_seconds=row.elapsed_cpu_seconds - cpu_seconds,
                meta_features_seconds=0.0,
                meta_features_cpu_seconds=0.0,
            )
        )
    knowledge = tuple(entry._replace(meta_features=()) for entry in progress.knowledge)
    return replace(progress, trace=tuple(trace), knowledge=knowledge)
