"""A failed cell's record: a log for people, whose first two lines `status` reads."""

from pathlib import Path
from typing import NamedTuple

from ...pipeline.common import atomic
from ...pipeline.experiment.cell import Cell
from ...pipeline.storage.folder import Folder
from ..execution.events import Failed


class Failure(NamedTuple):
    cause: str
    claim: int  # The one under which it happened.
    log: Path


def write_failure(folder: Folder, cell: Cell, claim: int, failed: Failed, where: str) -> None:
    text = f"cause: {failed.cause}\nclaim: {claim}\ncell: {cell}\nwhere: {where}\n\n{failed.traceback}"
    atomic.write_text(folder.path("failures", cell), text)


def read_failure(folder: Folder, cell: Cell) -> Failure | None:
    log = folder.path("failures", cell)
    try:
        cause, claim = (line.partition(": ")[2] for line in log.read_text().splitlines()[:2])
        return Failure(cause, int(claim), log)
    except (FileNotFoundError, ValueError):
        return None
