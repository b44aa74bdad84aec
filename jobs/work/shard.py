"""Shards of feature extraction, named like cells so that they are claimed, packed, run and resumed like them."""

from collections.abc import Iterable

from ...pipeline.experiment.cell import Cell
from ...pipeline.experiment.grid import EXTRACTION
from ...pipeline.experiment.problem import extraction_of
from ...pipeline.storage.manifest import Manifest


def is_shard(cell: Cell) -> bool:
    """The shard's number stands in the place of a run."""
    return cell.approach == EXTRACTION


def due_shards(manifest: Manifest, cells: Iterable[Cell]) -> list[Cell]:
    """Those that these cells are waiting for."""
    found = []
    for pair in dict.fromkeys(cell.pair for cell in cells):
        setup = manifest.setups[pair]
        if extraction := extraction_of(setup, manifest.prepared[pair]):
            found += [Cell(setup.application, setup.dataset, EXTRACTION, shard) for shard in extraction.due()]
    return found
