"""Reading every result and checkpoint in a folder, before more work is built on them."""

import sys
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from ..experiment.cell import Cell
from .folder import Folder, Kind
from .manifest import Manifest
from .origin import DamagedFile, parse_origin

_KINDS: tuple[Kind, ...] = ("results", "checkpoints")


@dataclass
class Audit:
    """What the files say of themselves. It can be held against several manifests, with no need to read them again."""

    damaged: dict[Path, str] = field(default_factory=dict)  # Results files, each with a message.
    labelled: dict[Path, tuple[Cell, str]] = field(default_factory=dict)  # Each with its origin.
    unlabelled: dict[Path, Cell] = field(default_factory=dict)  # Files of format 1, which do not say.

    def without(self, approaches: Collection[str]) -> "Audit":
        return Audit(
            {path: text for path, text in self.damaged.items() if path.parent.name not in approaches},
            {path: each for path, each in self.labelled.items() if each[0].approach not in approaches},
            {path: cell for path, cell in self.unlabelled.items() if cell.approach not in approaches},
        )

    def foreign_to(self, manifest: Manifest) -> dict[Path, list[str]]:
        """The files from other settings, with the differences."""
        changes: dict[tuple[Cell, str], list[str]] = {}
        found = {}
        for path, (cell, origin) in self.labelled.items():
            kind = cell._replace(run=0), origin
            if kind not in changes:
                changes[kind] = manifest.changes_since(cell, origin)
            if changes[kind]:
                found[path] = changes[kind]
        return found


def audit(folder: Folder, manifest: Manifest) -> Audit:
    from .checkpoint import read_origin
    from .parquet import read_parquet  # `status` must not wait for pyarrow.

    found = Audit()
    for kind in _KINDS:
        for cell, name in folder.listing(kind):
            if not manifest.defines(cell):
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
            found.labelled[path] = cell, sys.intern(origin)  # Thousands of files have the same one.
    return found
