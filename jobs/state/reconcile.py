"""Putting an experiment into a folder, which may hold an earlier form of it, or the remains of one."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, some
from ...pipeline.common.terminal import MESSAGES, print_warnings
from ...pipeline.config.plugins import PluginKey
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.file import core_hours_in
from ...pipeline.experiment.grid import Experiment
from ...pipeline.storage.audit import Audit, audit
from ...pipeline.storage.folder import Folder, Kind
from ...pipeline.storage.manifest import LostManifest, Manifest, read_manifest, write_manifest
from ...pipeline.storage.origin import parse_origin
from ..work.workloads import Grid
from .cell_states import take_survey
from .ledger import Ledger
from .redo import approaches_meant, cells_of, set_aside, set_checkpoints_aside
from .versions import Wishes, with_copies

_STARTED: tuple[Kind, Kind] = ("results", "checkpoints")


def install(
    ledger: Ledger,
    manifest: Manifest,
    whole: Experiment,
    wishes: Wishes,
    *,
    write: bool = True,
    trust_files: bool = False,
) -> Grid:
    """For `run` and `submit`: reconciles the folder with a file, and gives the work that it then holds."""
    merged = reconcile(ledger, manifest, whole, wishes, write=write, trust_files=trust_files)
    return Grid(ledger.folder, merged, skipped_pairs(whole, manifest))


def take_up_a_new_cap(folder: Folder) -> None:
    """For `resume`, which reads nothing else from the experiment file."""
    manifest = read_manifest(folder)
    experiment = manifest.experiment
    if not experiment.file:
        return
    try:
        cap = core_hours_in(Path(experiment.file))
    except (InputError, OSError):
        if experiment.core_hours is not None:
            unread = (
                f"{experiment.file} is gone or has an error, so the cap stays at {experiment.core_hours:g} core-hours"
            )
            print_warnings([f"{unread}. To change it, give the experiment file to `onmar submit` or `onmar run`."])
        return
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
    wishes: Wishes,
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
    redone = approaches_meant(wishes.redo, whole, stored)
    alive = _live_cells(ledger, stored) if stored else []
    if busy := [cell for cell in alive if cell.approach in redone]:
        raise InputError(f"--redo: jobs still hold {some(busy, 2)}. Let them finish, or use `onmar cancel` first")
    outdated = cells_of(folder, redone)
    if outdated and not stored:
        raise InputError(
            f"--redo needs {folder.manifest}, which is lost. Rebuild it first, by this command without --redo"
        )
    done, saved = ([cell for cell, _ in folder.listing(kind) if cell.approach not in redone] for kind in _STARTED)
    merged = manifest
    if stored:
        merged = stored.merged(_widened(manifest, whole, stored), [*alive, *done, *saved], folder.root)
    known_pairs = stored.setups if stored else {}
    found = (files or audit(folder, merged)).without(redone)
    _check_files(folder, merged, found, trusted=merged.setups if trust_files else known_pairs)

    # A plug-in whose cells have only failed may be mended.
    failed = {cell for cell, _ in folder.listing("failures")}.intersection(saved).difference(alive)
    begun = _versions(stored or merged, stored, found, {*alive, *done, *saved} - failed)
    merged = with_copies(folder, merged, begun, wishes, write=write)
    if stored and merged.redesigned and not stored.redesigned:
        MESSAGES.print(
            "warning: this changes the stopping rule after cells have started. All decisions are taken again from "
            "the scores, and the report will mention the change",
            style="yellow",
        )
    if not write:
        if outdated:
            MESSAGES.print(f"would set {count(len(outdated), 'cell')} aside and submit them too, beside what follows")
        return merged
    if stored and outdated:
        set_aside(folder, stored, outdated)
    if stored and not wishes.mix_versions:
        set_checkpoints_aside(folder, [cell for cell in failed if _has_new_code(cell, stored, merged)])
    for path, message in found.damaged.items():
        MESSAGES.print(f"warning: {message}, so its cell runs again. The file is now {folder.set_aside(path)}")
    if not stored and folder.holds_work():
        MESSAGES.print(f"rebuilding {folder.manifest} from the experiment file")
    try:
        write_manifest(folder, merged, exclusive=not has_a_manifest)
    except FileExistsError:  # Another call was first.
        return reconcile(ledger, manifest, whole, wishes, trust_files=trust_files)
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


def _live_cells(ledger: Ledger, stored: Manifest) -> list[Cell]:
    grid = Grid(ledger.folder, stored)
    claimed = grid.cells_among({name for claim in ledger.claims() for names in claim.tasks for name in names})
    return [Cell.parse(work.name) for work in take_survey(ledger, claimed).having("running", "queued")]


def _versions(known: Manifest, stored: Manifest | None, files: Audit, cells: Collection[Cell]) -> dict[PluginKey, str]:
    """Of the plug-ins that those cells began with. If the manifest was lost, their files say."""
    origins = {cell._replace(run=0): origin for cell, origin in files.labelled.values()}
    found: dict[PluginKey, str] = {}
    for cell in filter(known.defines, {each._replace(run=0) for each in cells}):
        origin = parse_origin(cell.pair, origins.get(cell, ""))
        digests = (origin.digests if origin else {}) | (stored.digests if stored else {})
        keys = known.experiment.plugin_keys(cell, known.setup_of(cell))
        found |= {key: digests[name] for name, key in keys.items() if name in digests}
    return found


def _has_new_code(cell: Cell, stored: Manifest, merged: Manifest) -> bool:
    names = merged.experiment.plugin_keys(cell, merged.setup_of(cell)) if merged.defines(cell) else ()
    return any(stored.digests.get(name) != merged.digests.get(name) for name in names)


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
