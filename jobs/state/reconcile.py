"""Putting an experiment into a folder, which may hold an earlier form of it."""

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import some
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.manifest import Manifest, read_manifest, write_manifest
from ..work.shard import is_shard
from .cell_states import take_survey
from .ledger import Ledger


def adopt(ledger: Ledger, manifest: Manifest, *, write: bool = True) -> Manifest:
    """Makes the folder hold this experiment, keeping every cell that it holds already."""
    folder = ledger.folder
    if not folder.manifest.exists():
        if any(folder.listing("results")):
            raise InputError(f"{folder.root} holds results but no manifest.json to say what they are results of")
        try:
            if write:
                write_manifest(folder, manifest, exclusive=True)
            return manifest
        except FileExistsError:
            pass  # Another call was first.
    stored = read_manifest(folder)
    if stored.is_a_model:
        raise InputError(f"{folder.root} holds a model from `onmar templates fit`; choose another --out folder")
    claimed = {Cell.parse(name) for claim in ledger.claims() for names in claim.tasks for name in names}
    alive = take_survey(ledger, [cell for cell in claimed if not is_shard(cell)]).having("running", "queued")
    saved = [cell for kind in ("checkpoints", "results") for cell, _ in folder.listing(kind)]
    merged = stored.merged(manifest, [*alive, *saved], folder.root)
    if edited := [name for name, digest in manifest.digests.items() if merged.digests[name] != digest]:
        MESSAGES.print(
            f"warning: the code of {some(edited)} has changed since cells in {folder.root} were computed with it. "
            "Those are kept; if the change alters scores, use another --out folder",
            style="yellow",
        )
    if write:
        write_manifest(folder, merged)
    return merged
