"""Work that cells of one run have in common, done by one of them and handed on as a checkpoint.

The three OffMARs have the same first phase. The baseline and the three OnMARs have the same timesteps up to theta_t.
Such a common beginning is a stem. Any cell that computes one would write the same file, and any cell can do without it.
Variants share a stem too, wherever the settings that decide it agree.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..common import atomic
from ..config.settings import RIVALS_KEYS, ApplicationSettings
from ..engine.application import Application
from ..engine.approach import Approach
from ..engine.progress import Progress
from ..experiment.cell import Cell
from .checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from .folder import Folder
from .manifest import Manifest
from .origin import DamagedFile
from .stops import read_stops

# The settings that a stem does not depend on.
_OF_LATER_TIMESTEPS = frozenset({"theta_p", "theta_p_relative", "search_share", "budget", "policy", *RIVALS_KEYS})
_UNREAD = {"warm-up": _OF_LATER_TIMESTEPS, "first-phase": _OF_LATER_TIMESTEPS | {"theta_t"}}


def stem_key(manifest: Manifest, cell: Cell) -> str | None:
    """The same for the cells of one pair and run that share a stem. It is made of all that decides the stem.

    What does not decide it is taken from the pair's own settings. So a stem keeps the name that it has in format 1.
    """
    kind = manifest.approach_of(cell).stem
    prepared = manifest.prepared.get(manifest.setup_name(cell))
    if not (kind and prepared and manifest.experiment.share_work):
        return None
    record = replace(manifest.setup_of(cell), variant_of=None).as_record()
    of_the_pair = manifest.setups[cell.pair].as_record()["settings"]
    settings = {key: value for key, value in record["settings"].items() if key not in _UNREAD[kind]}
    settings |= {key: value for key, value in of_the_pair.items() if key in _UNREAD[kind]}
    del settings["budget"]  # Format 1 had none.
    text = json.dumps([record | {"settings": settings}, prepared.fingerprint, prepared.weights], sort_keys=True)
    return f"{kind}/{hashlib.sha256(text.encode()).hexdigest()[:10]}"


def can_lead(approach: Approach) -> bool:
    """The baseline cannot: it computes no meta-features, which the others need."""
    return approach.learns


def relatives(manifest: Manifest, cell: Cell) -> list[Cell]:
    """The experiment's cells that have the same stem as this one."""
    experiment, key = manifest.experiment, stem_key(manifest, cell)
    if key is None or cell.pair not in experiment.setups:
        return []
    cells = [cell._replace(approach=name) for name in experiment.approaches]
    return [each for each in cells if each.run < experiment.runs_of(each) and stem_key(manifest, each) == key]


def follows(manifest: Manifest, cell: Cell) -> bool:
    """Whether it takes its stem from another, when the whole experiment runs."""
    leaders = [each for each in relatives(manifest, cell) if can_lead(manifest.approach_of(each))]
    return bool(leaders) and cell != max(leaders, key=manifest.experiment.runs_of)


def stem_length(approach: Approach, settings: ApplicationSettings) -> int:
    """In timesteps."""
    return min(settings.warm_up + 1, settings.timesteps) if approach.stem == "warm-up" else settings.timesteps


@dataclass(frozen=True)
class Stem:
    """As one cell sees it."""

    cell: Cell
    name: Cell  # With the kind of stem in the place of the approach.
    path: Path
    length: int
    can_lead: bool
    settings: ApplicationSettings

    def furthest(self, own: Checkpoint | None) -> Checkpoint | None:
        """The cell's own checkpoint, or else the stem as if this cell had computed it."""
        if own and len(own.progress.trace) >= self.length:
            return own
        try:
            stem = read_checkpoint(self.path, self.name, self.settings)
        except DamagedFile:
            self.path.unlink(missing_ok=True)
            return own
        except OSError:
            return own
        if stem is None:
            return own
        progress = stem.progress if self.can_lead else _without_meta_features(stem.progress)
        return replace(stem, progress=progress, shared_cpu_seconds=progress.trace[-1].elapsed_cpu_seconds)

    def offer(self, checkpoint: Checkpoint, application: Application[Any]) -> None:
        if len(checkpoint.progress.trace) == self.length and self.can_lead and not self.path.exists():
            with suppress(OSError):  # The others then compute it for themselves.
                write_checkpoint(self.path, self.name, checkpoint, application)

    def remove_if_spent(self, folder: Folder, manifest: Manifest) -> None:
        stops = read_stops(folder, manifest.experiment)
        if all(stops.is_stopped(each) or folder.is_done(each) for each in relatives(manifest, self.cell)):
            self.path.unlink(missing_ok=True)
            atomic.remove_drafts(self.path)


def find_stem(folder: Folder, cell: Cell, manifest: Manifest) -> Stem | None:
    """Its file is named by all that decides it, so that one left over from other settings is never taken up."""
    key = stem_key(manifest, cell)
    if key is None:
        return None
    kind, digest = key.split("/")
    name, approach = cell._replace(approach=kind), manifest.approach_of(cell)
    settings = manifest.setup_of(cell).settings
    path = folder.root / "shared" / f"{name}-{digest}.npz"
    return Stem(cell, name, path, stem_length(approach, settings), can_lead(approach), settings)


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
