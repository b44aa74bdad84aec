"""`--redo`: an approach's cells move to a folder of their own, which `onmar report` can still read."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import count
from typing import get_args

from ...pipeline.common.errors import InputError, unknown
from ...pipeline.common.formatting import some
from ...pipeline.common.terminal import MESSAGES
from ...pipeline.config.tomlfile import fold_case
from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import Experiment, Variant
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


def cells_of(folder: Folder, approaches: Collection[str]) -> set[Cell]:
    """Those of which the folder has any file."""
    kinds = _KINDS if approaches else ()
    return {cell for kind in kinds for cell, _ in folder.listing(kind) if cell.approach in approaches}


def set_aside(folder: Folder, stored: Manifest, cells: Collection[Cell]) -> None:
    aside = _new_place(folder)
    places = {cell._replace(run=0) for cell in cells}
    names = sorted({cell.approach for cell in places})
    write_manifest(aside, _of_only(stored, [cell for cell in sorted(cells) if stored.defines(cell)]))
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


def _of_only(manifest: Manifest, cells: Sequence[Cell]) -> Manifest:
    """Some of their pairs and variants may have left the experiment. No reference is left to stop against."""
    if not cells:
        return manifest
    experiment = manifest.experiment
    pairs = {cell.pair: manifest.setups[cell.pair] for cell in cells}
    examples = {cell.approach: manifest.setup_of(cell) for cell in cells}
    variants = {
        name: experiment.variants.get(name, Variant(setup.variant_of, name, {}))
        for name, setup in examples.items()
        if setup.variant_of
    }
    varied = {
        f"{pair}/{name}": manifest.setups.get(f"{pair}/{name}", replace(setup, variant_of=variant.approach))
        for pair, setup in pairs.items()
        for name, variant in variants.items()
    }
    own = replace(experiment, approaches=tuple(examples), setups=pairs, variants=variants, varied=varied)
    own = replace(own, reference=cells[0].approach, stop_when_decided=False, file=None)
    own = replace(own, runs=max(cell.run for cell in cells) + 1, own_runs={})
    return replace(manifest, experiment=own, setups=manifest.setups | varied)
