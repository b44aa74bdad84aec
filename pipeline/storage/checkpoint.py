"""A cell's progress as one NumPy archive: JSON and plain arrays, each with a checksum, and no pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common import atomic, provenance
from ..common.errors import InputError
from ..engine.application import Application
from ..engine.clock import Spent
from ..engine.lineage import Held, Lineage, best_of
from ..engine.progress import DivergedEntry, Entry, Progress, Timestep
from ..engine.space import Design
from ..experiment.cell import Cell
from .origin import DamagedFile, parse_origin

FORMAT = 3
_STATE = "state/"


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress  # When read, its states are the arrays that `Application.save` gave.
    code: str
    cpu_model: str
    shared_cpu_seconds: float = 0.0  # The part of its time that another cell spent for it.
    origin: str = ""  # As `Origin.text` gives it. Format 1 has none.

    @classmethod
    def here(
        cls, progress: Progress, earlier: "Checkpoint | None", plugins: Sequence[str] = (), origin: str = ""
    ) -> "Checkpoint":
        earlier = earlier or cls(progress, "", "")
        code = provenance.joined(earlier.code, provenance.code(), *plugins)
        return replace(
            earlier,
            progress=progress,
            code=code,
            cpu_model=provenance.joined(earlier.cpu_model, provenance.cpu_model()),
            origin=origin,
        )


def plain_arrays(application: Application[Any], state: Any) -> dict[str, np.ndarray]:
    """NumPy would pickle anything else, and the checkpoint could not be read."""
    arrays = {name: np.asarray(value) for name, value in application.save(state).items()}
    if objects := [name for name, array in arrays.items() if array.dtype.hasobject]:
        raise TypeError(f"save should give arrays of numbers or text, and {objects[0]!r} holds Python objects")
    return arrays


def write_checkpoint(path: Path, cell: Cell, checkpoint: Checkpoint, application: Application[Any]) -> None:
    progress = checkpoint.progress
    states = {_STATE: progress.state} | {_prefix(each, progress.lineages): each.state for each in progress.lineages}
    arrays: dict[str, Any] = {
        prefix + name: array
        for prefix, state in states.items()
        for name, array in plain_arrays(application, state).items()
    }
    record = {
        "format": FORMAT,
        "cell": str(cell),
        "origin": checkpoint.origin,
        "code": checkpoint.code,
        "cpu_model": checkpoint.cpu_model,
        "shared_cpu_seconds": checkpoint.shared_cpu_seconds,
        "trace": [row._asdict() for row in progress.trace],
        "knowledge": [[*entry, entry.state_score] if entry.diverged else entry for entry in progress.knowledge],
        "tried": progress.tried,
        "searching": progress.searching,
        "lineages": [[each.key, each.schedule, each.score, each.diverged] for each in progress.lineages],
        "notes": progress.notes,
        "stopped": progress.stopped,
        "arrays": sorted(name.removeprefix(_STATE) for name in arrays),
    }
    with atomic.writing(path) as file:
        np.savez(file, record=np.frombuffer(json.dumps(record).encode(), np.uint8), **arrays)


def read_checkpoint(path: Path, cell: Cell) -> Checkpoint | None:
    """Any other OSError is left to fail the cell: a file system's hiccup is no reason to throw hours away."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    with _opened(content, path, cell) as (record, archive):
        names = sorted(name.removeprefix(_STATE) for name in archive if name != "record")
        if record.get("arrays", names) != names:
            raise ValueError("some of its arrays are missing")
        lineages = [
            Lineage(key, tuple(schedule), score, diverged, Held())
            for key, schedule, score, diverged in record.get("lineages", ())
        ]
        prefixes = [_prefix(each, lineages) for each in lineages]
        states = {prefix: _arrays(archive, prefix) for prefix in {_STATE, *prefixes}}
        trace = tuple(Timestep(**row) for row in record["trace"])
        progress = Progress(
            trace=trace,
            knowledge=tuple(_entry(*row) for row in record["knowledge"]),
            state=states[_STATE],
            tried=record["tried"],
            searching=Spent(*record["searching"]),
            lineages=tuple(replace(each, held=Held(states[at])) for each, at in zip(lineages, prefixes, strict=True)),
            notes=record.get("notes"),
            stopped=record.get("stopped"),
            evaluations=sum(row.evaluations for row in trace),
        )
        return Checkpoint(
            progress, record["code"], record["cpu_model"], record["shared_cpu_seconds"], record.get("origin", "")
        )


def _prefix(lineage: Lineage, lineages: Sequence[Lineage]) -> str:
    """Of the names of its arrays."""
    return _STATE if lineage == best_of(lineages) else f"lineage-{lineage.key}/"


def _arrays(archive: Any, prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}


def read_origin(path: Path, cell: Cell) -> str:
    with _opened(path.read_bytes(), path, cell) as (record, _):
        return record.get("origin", "")


@contextmanager
def _opened(content: bytes, path: Path, cell: Cell) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as archive:
            if archive.zip is None or archive.zip.testzip():  # NumPy would parse an array's header before its checksum.
                raise ValueError("a checksum does not match")
            record = json.loads(archive["record"].tobytes())
            if record["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer onmar")
            if record["cell"] != str(cell):
                raise ValueError(f"it belongs to {record['cell']}")
            parse_origin(cell.pair, record.get("origin", ""))
            yield record, archive
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, TypeError) as error:
        raise DamagedFile(f"{path} is damaged ({error})") from error


def _entry(
    timestep: int, features: list[float], design: Design, score: float, tried: list[Any], kept: float | None = None
) -> Entry:
    entry = Entry(timestep, tuple(features), design, score, tuple(map(tuple, tried)))
    return entry if kept is None else DivergedEntry.of(entry, kept)
