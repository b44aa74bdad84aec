"""A cell's progress as one NumPy archive: JSON and plain arrays, each with a checksum, and no pickle.

The record of evaluations only grows, so a running cell does not write it again and again. Each full page of it goes
once into a folder beside the archive, under the digest of its content.
"""

import io
import json
import shutil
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
from ..config.settings import Method
from ..engine.application import Application
from ..engine.lineage import Lineage, best_of
from ..engine.progress import Progress
from ..engine.record import Page, Record
from ..experiment.cell import Cell
from .checkpoint_upgrades import upgraded
from .origin import DamagedFile, parse_origin
from .plain_progress import as_plain, from_plain

FORMAT = 5
_STATE = "state/"
_PAGE = "page/"
_LATEST = "page/latest"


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


def write_checkpoint(
    path: Path, cell: Cell, checkpoint: Checkpoint, application: Application[Any], *, pages_beside: bool = False
) -> None:
    """A file that is written only once holds the record's pages itself."""
    progress = checkpoint.progress
    states = {_STATE: progress.state} | {_prefix(each, progress.lineages): each.state for each in progress.lineages}
    arrays: dict[str, Any] = {
        prefix + name: array
        for prefix, state in states.items()
        for name, array in plain_arrays(application, state).items()
    }
    arrays[_LATEST] = np.frombuffer(Page.of(progress.record.latest).packed, np.uint8)
    for page in progress.record.pages:
        if not pages_beside:
            arrays[_PAGE + page.digest] = np.frombuffer(page.packed, np.uint8)
        elif not (_pages(path) / page.digest).exists():
            with atomic.writing(_pages(path) / page.digest) as file:
                file.write(page.packed)
    record = as_plain(progress) | {
        "format": FORMAT,
        "cell": str(cell),
        "origin": checkpoint.origin,
        "code": checkpoint.code,
        "cpu_model": checkpoint.cpu_model,
        "shared_cpu_seconds": checkpoint.shared_cpu_seconds,
        "pages": [page.digest for page in progress.record.pages],
        "arrays": sorted(name.removeprefix(_STATE) for name in arrays),
    }
    with atomic.writing(path) as file:
        np.savez(file, record=np.frombuffer(json.dumps(record).encode(), np.uint8), **arrays)


def read_checkpoint(path: Path, cell: Cell, method: Method) -> Checkpoint | None:
    """Any other OSError is left to fail the cell: a file system's hiccup is no reason to throw hours away."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    with _opened(content, path, cell) as (stored, archive):
        names = sorted(name.removeprefix(_STATE) for name in archive if name != "record")
        if stored.get("arrays", names) != names:
            raise ValueError("some of its arrays are missing")
        record = upgraded(stored, method)
        stateless = from_plain(record, None, [None] * len(record["lineages"]), Record()).lineages
        prefixes = [_prefix(each, stateless) for each in stateless]
        states = {prefix: _arrays(archive, prefix) for prefix in {_STATE, *prefixes}}
        evaluations = _evaluations(path, archive, record["pages"])
        progress = from_plain(record, states[_STATE], [states[prefix] for prefix in prefixes], evaluations)
        return Checkpoint(progress, record["code"], record["cpu_model"], record["shared_cpu_seconds"], record["origin"])


def remove_checkpoint(path: Path) -> None:
    path.unlink(missing_ok=True)
    shutil.rmtree(_pages(path), ignore_errors=True)


def _pages(path: Path) -> Path:
    return path.with_suffix(".pages")


def _evaluations(path: Path, archive: Any, digests: Sequence[str]) -> Record:
    pages = []
    for digest in digests:
        if _PAGE + digest in archive:
            pages.append(Page(archive[_PAGE + digest].tobytes()))
            continue
        try:
            pages.append(Page((_pages(path) / digest).read_bytes()))
        except FileNotFoundError:
            raise ValueError(f"{_pages(path) / digest} is missing") from None
        if pages[-1].digest != digest:
            raise ValueError(f"{_pages(path) / digest} has changed")
    latest = Page(archive[_LATEST].tobytes()).unpacked() if _LATEST in archive else ()
    return Record(tuple(pages), latest)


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
