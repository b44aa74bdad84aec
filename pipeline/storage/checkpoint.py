"""A cell's progress as one NumPy archive: JSON and plain arrays, each with a checksum, and no pickle."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common import atomic, provenance
from ..common.errors import InputError
from ..engine.application import Application
from ..engine.clock import Spent
from ..engine.progress import Entry, Progress, Timestep
from ..experiment.cell import Cell

FORMAT = 1
_STATE = "state/"


class DamagedCheckpoint(Exception):
    pass


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress  # When read, its state is the arrays that `Application.save` gave.
    code: str
    cpu_model: str
    shared_cpu_seconds: float = 0.0  # The part of its time that another cell spent for it.

    @classmethod
    def here(cls, progress: Progress, earlier: "Checkpoint | None", plugins: Sequence[str] = ()) -> "Checkpoint":
        earlier = earlier or cls(progress, "", "")
        code = provenance.joined(earlier.code, provenance.code(), *plugins)
        return replace(
            earlier,
            progress=progress,
            code=code,
            cpu_model=provenance.joined(earlier.cpu_model, provenance.cpu_model()),
        )


def plain_arrays(application: Application[Any], state: Any) -> dict[str, np.ndarray]:
    """NumPy would pickle anything else, and the checkpoint could not be read."""
    arrays = {name: np.asarray(value) for name, value in application.save(state).items()}
    if objects := [name for name, array in arrays.items() if array.dtype.hasobject]:
        raise TypeError(f"save should give arrays of numbers or text, and {objects[0]!r} holds Python objects")
    return arrays


def write_checkpoint(path: Path, cell: Cell, checkpoint: Checkpoint, application: Application[Any]) -> None:
    progress = checkpoint.progress
    record = {
        "format": FORMAT,
        "cell": str(cell),
        "code": checkpoint.code,
        "cpu_model": checkpoint.cpu_model,
        "shared_cpu_seconds": checkpoint.shared_cpu_seconds,
        "trace": [row._asdict() for row in progress.trace],
        "knowledge": progress.knowledge,
        "tried": progress.tried,
        "searching": progress.searching,
    }
    arrays: dict[str, Any] = {_STATE + name: array for name, array in plain_arrays(application, progress.state).items()}
    with atomic.writing(path) as file:
        np.savez(file, record=np.frombuffer(json.dumps(record).encode(), np.uint8), **arrays)


def read_checkpoint(path: Path, cell: Cell) -> Checkpoint | None:
    """Any other OSError is left to fail the cell: a file system's hiccup is no reason to throw hours away."""
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    try:
        with file, np.load(file, allow_pickle=False) as archive:
            record = json.loads(archive["record"].tobytes())
            state = {name.removeprefix(_STATE): archive[name] for name in archive if name.startswith(_STATE)}
        if record["format"] > FORMAT:
            raise InputError(f"{path} was written by a newer onmar")
        if record["cell"] != str(cell):
            raise ValueError(f"it belongs to {record['cell']}")
        progress = Progress(
            tuple(Timestep(**row) for row in record["trace"]),
            tuple(
                Entry(t, tuple(features), design, score, tuple(map(tuple, tried)))
                for t, features, design, score, tried in record["knowledge"]
            ),
            state,
            record["tried"],
            Spent(*record["searching"]),
        )
        return Checkpoint(progress, record["code"], record["cpu_model"], record["shared_cpu_seconds"])
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError) as error:
        raise DamagedCheckpoint(f"{path} is damaged ({error})") from error
