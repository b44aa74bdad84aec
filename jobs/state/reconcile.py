"""Putting an experiment into a folder, which may hold an earlier form of it, or the remains of one."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, some
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.file import core_hours_in
from ...pipeline.experiment.grid import Experiment
from ...pipeline.storage.audit import Audit, audit
from ...pipeline.storage.folder import Folder
from ...pipeline.storage.manifest import LostManifest, Manifest, read_manifest, write_manifest
from ..work.workloads import Grid
from .cell_states import take_survey
from .ledger import Ledger


def install(
    ledger: Ledger, manifest: Manifest, whole: Experiment, *, write: bool = True, trust_files: bool = False
) -> Grid:
    """For `run` and `submit`: reconciles the folder with a file, and gives the work that it then holds."""
    merged = reconcile(ledger, manifest, whole, write=write, trust_files=trust_files)
    return Grid(ledger.folder, merged, skipped_pairs(whole, manifest))


def take_up_a_new_cap(folder: Folder) -> None:
    """For `resume`, which reads nothing else from the experiment file. Only a folder that has a cap looks."""
    manifest = read_manifest(folder)
    experiment = manifest.experiment
    if experiment.core_hours is None or not (experiment.file and Path(experiment.file).is_file()):
        return
    cap = core_hours_in(Path(experiment.file))
    if cap != experiment.core_hours:
        MESSAGES.print(f"{experiment.file} now has {'no cap' if cap is None else f'core_hours = {cap:g}'}")
        write_manifest(folder, replace(manifest, experiment=replace(experiment, core_hours=cap)))


def skipped_pairs(wanted: Experiment, prepared: Manifest) -> frozenset[str]:
    """Those that --skip-unavailable left out."""
    return frozenset(wanted.setups.keys() - prepared.experiment.setups.keys())


def reconcile(
    ledger: Ledger,
    manifest: Manifest,
    whole: Experiment,
    *,
    write: bool = True,
    trust_files: bool = False,
    files: Audit | None = None,
) -> Manifest:
    """Makes the folder hold this experiment, keeping every cell that it holds already.

    The manifest may cover only some pairs of the `whole` experiment. The others stay if the folder knows their data.
    `files` is the folder's audit, if the caller has made one.
    """
    folder = ledger.folder
    if folder.holds_a_model():
        raise InputError(f"{folder.root} holds a model from `onmar templates fit`; choose another --out folder")
    has_a_manifest = folder.manifest.exists()
    stored = _readable_manifest(folder) if has_a_manifest else None
    merged = manifest
    if stored:
        merged = stored.merged(_widened(manifest, whole, stored), _started_cells(ledger, stored), folder.root)
    known_pairs = stored.setups if stored else {}
    found = files or audit(folder, merged)
    _check_files(folder, merged, found, trusted=merged.setups if trust_files else known_pairs)
    merged = replace(merged, digests=merged.digests | found.digests)
    _warn_of_edited_plugins(folder, manifest, merged)
    if stored and merged.redesigned and not stored.redesigned:
        MESSAGES.print(
            "warning: this changes the stopping rule after cells have started. All decisions are taken again from "
            "the scores, and the report will mention the change",
            style="yellow",
        )
    if not write:
        return merged
    for path, message in found.damaged.items():
        MESSAGES.print(f"warning: {message}, so its cell runs again. The file is now {folder.set_aside(path)}")
    if not stored and folder.holds_work():
        MESSAGES.print(f"rebuilding {folder.manifest} from the experiment file")
    try:
        write_manifest(folder, merged, exclusive=not has_a_manifest)
    except FileExistsError:  # Another call was first.
        return reconcile(ledger, manifest, whole, trust_files=trust_files)
    return merged


def _widened(manifest: Manifest, whole: Experiment, stored: Manifest) -> Manifest:
    """Finished cells must stay in the report even when their data can no longer be had."""
    with_data = {stored.setups[name].pair for name in stored.prepared}
    experiment = whole.only(with_data | manifest.experiment.setups.keys())
    return replace(manifest, experiment=experiment, setups=experiment.all_setups())


def _readable_manifest(folder: Folder) -> Manifest | None:
    try:
        return read_manifest(folder)
    except LostManifest:
        return None


def _started_cells(ledger: Ledger, stored: Manifest) -> list[Cell]:
    """Those that have a result or a checkpoint, and those that a job is about to give one."""
    grid = Grid(ledger.folder, stored)
    claimed = grid.cells_among({name for claim in ledger.claims() for names in claim.tasks for name in names})
    alive = [Cell.parse(work.name) for work in take_survey(ledger, claimed).having("running", "queued")]
    saved = [cell for kind in ("checkpoints", "results") for cell, _ in ledger.folder.listing(kind)]
    return [*alive, *saved]


def _check_files(folder: Folder, manifest: Manifest, found: Audit, trusted: Collection[str]) -> None:
    """Refuses files from other settings.

    A file of format 1 does not say what it belongs to, and is taken on trust only for the `trusted` pairs.
    """
    foreign = found.foreign_to(manifest)
    if foreign:
        changes = sorted({change for theirs in foreign.values() for change in theirs})
        raise InputError(
            f"{folder.root} holds {count(len(foreign), 'file')} from other settings: {some([*foreign])}\n  "
            + "\n  ".join(changes)
            + "\nUndo the change, give this experiment another --out folder, or delete those files."
        )
    unknown = [path for path, cell in found.unlabelled.items() if cell.pair not in trusted]
    if unknown:
        raise InputError(
            f"{folder.manifest} was lost, and an earlier onmar wrote {some(unknown, 2)} without saying under which "
            "settings. If they are from this very experiment file, add --trust-files. If not, choose another --out "
            "folder."
        )


def _warn_of_edited_plugins(folder: Folder, manifest: Manifest, merged: Manifest) -> None:
    edited = [name for name, digest in manifest.digests.items() if merged.digests[name] != digest]
    if edited:
        MESSAGES.print(
            f"warning: the code of {some(edited)} has changed since cells in {folder.root} were computed with it. "
            "Those are kept; if the change alters scores, use another --out folder",
            style="yellow",
        )
