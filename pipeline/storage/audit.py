"""Reading every result and checkpoint in a folder, before more work is built on them."""

from dataclasses import dataclass, field
from pathlib import Path

from ..experiment.cell import Cell
from .folder import Folder, Kind
from .manifest import Manifest
from .origin import DamagedFile, parse_origin

_KINDS: tuple[Kind, ...] = ("results", "checkpoints")


@dataclass
class Audit:
    damaged: dict[Path, str] = field(default_factory=dict)  # Results files, each with a message.
    foreign: dict[Path, list[str]] = field(default_factory=dict)  # Files from other settings, with the differences.
    unlabelled: dict[Path, Cell] = field(default_factory=dict)  # Files of format 1, which do not say.
    digests: dict[str, str] = field(default_factory=dict)  # Of the plug-ins that the files were computed with.


def audit(folder: Folder, manifest: Manifest) -> Audit:
    from .checkpoint import read_origin
    from .parquet import read_parquet  # `status` must not wait for pyarrow.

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
            parsed = parse_origin(cell.pair, origin)
            if parsed is None:
                found.unlabelled[path] = cell
                continue
            changes = manifest.changes_since(cell, origin)
            if changes:
                found.foreign[path] = changes
            for plugin in parsed.digests.keys() & {cell.application, cell.approach}:
                found.digests.setdefault(plugin, parsed.digests[plugin])
    return found
