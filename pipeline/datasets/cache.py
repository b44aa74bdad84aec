"""Prepared datasets: plain arrays that every worker on a node maps from one copy."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from ..common import atomic
from ..common.errors import InputError
from ..config.settings import DatasetSettings
from .integrity import DamagedCache, check_crc, read_cached
from .source import FULL_RANGE, PixelRange

FORMAT = 1
# Raise this when some files come to be read differently. They are then prepared again, in a new folder of the cache.
READER_VERSION = 2
LEFT_OUT = -1
PROBLEMS_SHOWN = 40
RECORD_FILE = "dataset.json"
INPUTS_FILE = "inputs.bin"
LABELS_FILE = "labels.npz"


class Record(BaseModel):
    """dataset.json. The defaults stand for what the first release did not write."""

    format: int
    reader_version: int = 1
    fingerprint: str
    shape: tuple[int, ...]
    dtype: str
    classes: tuple[str, ...]
    problems: list[str]
    warnings: list[str] = []
    pixel_range: PixelRange = FULL_RANGE
    checksums: dict[str, int] | None = None  # The CRC-32 of each other JSON file, by its name.


@dataclass(frozen=True)
class Dataset:
    folder: Path
    fingerprint: str  # Of the prepared content, so that moving or recompressing the files does not change it.
    inputs: np.ndarray
    labels: np.ndarray  # LEFT_OUT for what `skip_bad` skips. Of several labels, the rarest. Floats for regression.
    class_names: tuple[str, ...]
    groups: np.ndarray | None = None
    targets: np.ndarray | None = None  # Example by class, where an example can have several.
    problems: Sequence[str] = ()
    warnings: Sequence[str] = ()
    pixel_range: PixelRange = FULL_RANGE
    reader_version: int = READER_VERSION
    # Set for a cell whose application uses backbones: their weight files, and what was extracted with them.
    weights: dict[str, Path] = field(default_factory=dict)
    extracted: dict[str, np.ndarray] = field(default_factory=dict)
    undecodable: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # Rows that only extraction found broken.
    parts: np.ndarray | None = None  # For a given or ordered split: each example's index in PARTS, or LEFT_OUT.

    @property
    def is_regression(self) -> bool:
        return self.labels.dtype.kind == "f"


def in_use(labels: np.ndarray) -> np.ndarray:
    """Which rows are not left out. In regression all are in use, and -1 is a number like any other."""
    return np.full(len(labels), True) if labels.dtype.kind == "f" else labels != LEFT_OUT


def cache_folder() -> Path:
    return Path(os.environ.get("ONMAR_CACHE") or "~/.onmar/cache").expanduser().absolute()


def row_digest(content: bytes) -> bytes:
    return hashlib.blake2b(content, digest_size=8).digest()


def fingerprint_of(row_shape: Sequence[int], label_arrays: Mapping[str, np.ndarray], digests: Sequence[bytes]) -> str:
    """Covers the rows that are in use. `digests` has one `row_digest` for every row."""
    used = in_use(label_arrays["labels"])
    description = [row_shape, *(array[used].tolist() for array in label_arrays.values())]
    if "parts" in label_arrays:  # An example whose class was left out still counts when `limit` shrinks its part.
        description.append(label_arrays["parts"][label_arrays["parts"] != LEFT_OUT].tolist())
    digest = hashlib.sha256(json.dumps(description).encode())
    digest.update(b"".join(digests[row] for row in np.flatnonzero(used).tolist()))
    return digest.hexdigest()


def refuse_problems(problems: Sequence[str], settings: DatasetSettings, listed_in: Path) -> None:
    if not problems or settings.skip_bad:
        return
    lines = ["some of it cannot be used:", *problems[:PROBLEMS_SHOWN]]
    if len(problems) > PROBLEMS_SHOWN:
        atomic.write_text(listed_in, "\n".join(problems) + "\n")
        lines.append(f"and {len(problems) - PROBLEMS_SHOWN:,} more, all listed in {listed_in}")
    cure = "Correct these, or set skip_bad = true for this dataset to go on without them."
    raise InputError("\n  ".join(lines) + "\n" + cure)


def open_prepared(folder: Path, fingerprint: str | None = None) -> Dataset:
    """Reads no inputs, so it misses damage that leaves their size alone. `open_verified` finds that too."""
    record = _read_record(folder, fingerprint)
    arrays = read_cached(folder / LABELS_FILE, partial(_read_labels, record))
    return Dataset(
        folder=folder,
        fingerprint=record.fingerprint,
        inputs=read_cached(folder / INPUTS_FILE, partial(_map_inputs, record)),
        labels=arrays["labels"],
        class_names=record.classes,
        groups=arrays.get("groups"),
        targets=arrays.get("targets"),
        parts=arrays.get("parts"),
        problems=record.problems,
        warnings=record.warnings,
        pixel_range=record.pixel_range,
        reader_version=record.reader_version,
    )


def open_verified(folder: Path, fingerprint: str | None = None) -> Dataset:
    """Reads every file, and raises DamagedCache for the first that does not hold what was written."""
    record = _read_record(folder, fingerprint)
    arrays = read_cached(folder / LABELS_FILE, partial(_read_labels, record))
    read_cached(folder / INPUTS_FILE, partial(_check_inputs, record, arrays))
    if record.checksums is not None:
        for name, checksum in record.checksums.items():
            read_cached(folder / name, partial(check_crc, expected=checksum))
    elif len(record.shape) == 2:  # Only tables and clip files have flat rows, and each has one more JSON file.
        name = "clips.json" if record.dtype == "uint8" else "columns.json"
        read_cached(folder / name, lambda path: json.loads(path.read_bytes()))
    return open_prepared(folder, fingerprint)


def _read_record(folder: Path, fingerprint: str | None) -> Record:
    record = read_cached(folder / RECORD_FILE, lambda path: Record.model_validate(json.loads(path.read_bytes())))
    if fingerprint not in (None, record.fingerprint):
        raise DamagedCache(folder / RECORD_FILE, "describes other data than this experiment started with")
    return record


def _read_labels(record: Record, path: Path) -> dict[str, np.ndarray]:
    content = io.BytesIO(path.read_bytes())
    try:
        with np.lib.npyio.NpzFile(content) as archive:
            if archive.zip is None or archive.zip.testzip():  # NumPy would parse an array's header before its checksum.
                raise ValueError("a checksum does not match")
            arrays = dict(archive)
        if len(arrays["labels"]) != record.shape[0]:
            raise ValueError("the number of labels differs")
    except (OSError, EOFError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(error) from None
    return arrays


def _map_inputs(record: Record, path: Path) -> np.ndarray:
    return np.memmap(path, record.dtype, "r", shape=record.shape)


def _check_inputs(record: Record, label_arrays: Mapping[str, np.ndarray], path: Path) -> None:
    # The file is read, not mapped: a failing disk then gives an error and not a crash, and no memory stays in use.
    row_bytes = _map_inputs(record, path)[0].nbytes
    with path.open("rb", buffering=2**20) as file:
        digests = [row_digest(file.read(row_bytes)) for _ in range(record.shape[0])]
    if fingerprint_of(record.shape[1:], label_arrays, digests) != record.fingerprint:
        raise ValueError("the fingerprint differs")
