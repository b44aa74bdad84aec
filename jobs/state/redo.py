"""`--redo`: an approach's cells move to a folder of their own, which `onmar report` can still read."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from itertools import count
from typing import get_args

from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.formatting import some
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.config.tomlfile import fold_case
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Experiment
from ...pipeline.storage.folder import Folder, Kind
from ...pipeline.storage.manifest import Manifest, write_manifest

_KINDS: tuple[Kind, ...] = get_args(Kind)  # The results come first, so a cell never looks done without its tables.


def approaches_meant(names: Collection[str], experiment: Experiment, stored: Manifest | None) -> set[str]:
    """A sweep stands for its variants. So does a plug-in, even for those that have left the file."""
    bases = {name: variant.approach for name, variant in experiment.variants.items()}
    if stored:
        bases |= {name.split("/")[2]: each.variant_of for name, each in stored.setups.items() if each.variant_of}
    plugged_in = [name for name, approach in experiment.known_approaches.items() if approach.plugin]
    tables = {name: variant.table for name, variant in experiment.variants.items()}
    known = list(dict.fromkeys([*experiment.approaches, *tables.values(), *plugged_in]))
    meant = set()
    for name in map(fold_case, names):
        if name not in known:
            raise InputError(f"--redo: {unknown('approach', name, known)}")
        meant |= {name, *(variant for variant, table in tables.items() if table == name)}
        meant |= {variant for variant, base in bases.items() if base == name and name in plugged_in}
    return meant


def set_aside(folder: Folder, stored: Manifest, approaches: Collection[str]) -> None:
    places = {
        cell._replace(run=0) for kind in _KINDS for cell, _ in folder.listing(kind) if cell.approach in approaches
    }
    if not places:
        return
    aside = _new_place(folder)
    names = sorted({cell.approach for cell in places})
    write_manifest(aside, _only(stored, names))
    if folder.plugins.exists():
        shutil.copytree(folder.plugins, aside.plugins)
    for kind in _KINDS:
        for cell in places:
            source, target = (each.path(kind, cell).parent for each in (folder, aside))
            if source.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
    MESSAGES.print(f"the earlier cells of {some(names)} are now in {aside.root}")


def set_checkpoints_aside(folder: Folder, cells: Collection[Cell]) -> None:
    """Of cells that failed under an earlier version of a plug-in."""
    aside = _new_place(folder)
    for cell in cells:
        source, target = (each.path("checkpoints", cell) for each in (folder, aside))
        target.parent.mkdir(parents=True, exist_ok=True)
        for path in source.parent.glob(f"{source.stem}.*"):
            path.rename(target.with_name(path.name))


def _new_place(folder: Folder) -> Folder:
    roots = (folder.root / "set-aside" / f"version-{number}" for number in count(1))
    return Folder(next(root for root in roots if not root.exists()))


def _only(manifest: Manifest, names: Collection[str]) -> Manifest:
    """It has no reference to stop against."""
    experiment = manifest.experiment
    approaches = tuple(name for name in experiment.approaches if name in names) or experiment.approaches
    own = replace(experiment, approaches=approaches, reference=approaches[0], stop_when_decided=False, file=None)
    return replace(manifest, experiment=own)
