"""Reading every result and checkpoint in a folder, before more work is built on them."""

from dataclasses import dataclass, field
from pathlib import Path

from ..experiment.cell import Cell
from .checkpoint import read_origin
from .folder import Folder, Kind
from .manifest import Manifest
from .origin import DamagedFile
from .parquet import read_parquet

_KINDS: tuple[Kind, ...] = ("results", "checkpoints")


@dataclass
class Audit:
    damaged: dict[Path, str] = field(default_factory=dict)  # Results files, each with a message.
    foreign: dict[Path, list[str]] = field(default_factory=dict)  # Files from other settings, with the differences.
    unlabelled: dict[Path, Cell] = field(default_factory=dict)  # Files of format 1, which do not say.


def audit(folder: Folder, manifest: Manifest) -> Audit:
    found = Audit()
    for kind in _KINDS:
        for cell, name in folder.listing(kind):
            if cell.pair not in manifest.setups:
                continue
            path = Path(name)
            try:
                origin = read_parquet(path, cell)[1] if kind == "results" else read_origin(path, cell)
            except FileNotFoundError:
                continue  # Its cell has just finished.
            except DamagedFile as error:
                if kind == "results":  # A cell sees to its own checkpoint.
                    found.damaged[path] = str(error)
                continue
            if not origin:
                found.unlabelled[path] = cell
            elif changes := manifest.changes_since(cell, origin):
                found.foreign[path] = changes
    return found
