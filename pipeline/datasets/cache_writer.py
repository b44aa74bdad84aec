"""Writing a prepared dataset into the cache, or repairing one that other jobs may be reading."""

import filecmp
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import progress_bar
from ..config.settings import Split
from .cache import (
    FORMAT,
    INPUTS_FILE,
    LABELS_FILE,
    PROBLEMS_SHOWN,
    READER_VERSION,
    RECORD_FILE,
    Record,
    fingerprint_of,
    row_digest,
)
from .label_arrays import label_arrays
from .source import Source


def write_prepared(name: str, source: Source, folder: Path, split: Split = "folds") -> None:
    """If the folder exists, only the files that differ are replaced, each in one step. Nothing is ever deleted."""
    is_repair = folder.is_dir()
    with atomic.writing_folder(folder) as draft:
        _write(name, source, draft, split)
        if is_repair:
            _replace_differing_files(draft, folder)


def _replace_differing_files(draft: Path, folder: Path) -> None:
    filecmp.clear_cache()
    for file in sorted(draft.iterdir(), key=lambda file: file.name == RECORD_FILE):
        target = folder / file.name
        if not (target.is_file() and filecmp.cmp(file, target, shallow=False)):
            file.replace(target)


def _write(name: str, source: Source, folder: Path, split: Split) -> None:
    labels: list[Sequence[str]] = []
    digests: list[bytes] = []
    problems = list(source.problems)
    given = list(source.parts)
    row_types = set()
    with atomic.writing(folder / INPUTS_FILE) as file, progress_bar(f"preparing {name}", source.size) as advance:
        for batch in source.batches():
            for row in batch.inputs:
                content = row.tobytes()
                file.write(content)
                digests.append(row_digest(content))
            labels += batch.labels
            problems += batch.problems
            if batch.part:
                given += [batch.part] * len(batch.labels)
            row_types.add((batch.inputs.shape[1:], batch.inputs.dtype.name))
            advance(len(batch.labels))
    if len(row_types) > 1:
        raise InputError(f"its files hold images of different sizes: {sorted(shape for shape, _ in row_types)}")
    if source.numbers is None and not any(labels):
        raise InputError("\n  ".join(["nothing in it can be used", *problems[:PROBLEMS_SHOWN], *source.warnings]))
    shape, dtype = row_types.pop()
    if len(shape) == 3 and min(shape[:2]) < 4:
        raise InputError("its images are smaller than 4 by 4 pixels")

    found = label_arrays(labels, source.numbers, source.groups, given, split)
    arrays: dict[str, Any] = found.arrays
    with atomic.writing(folder / LABELS_FILE) as file:
        np.savez(file, **arrays)
    record = Record(
        format=FORMAT,
        reader_version=READER_VERSION,
        fingerprint=fingerprint_of(shape, arrays, digests),
        shape=(len(labels), *shape),
        dtype=dtype,
        classes=found.classes,
        problems=[*found.problems, *problems],
        warnings=[*source.warnings, *found.warnings],
        pixel_range=source.pixel_range,
        checksums=_write_about(source, folder),
    )
    atomic.write_text(folder / RECORD_FILE, json.dumps(record.model_dump(), indent=1))


def _write_about(source: Source, folder: Path) -> dict[str, int]:
    """Returns the checksum of each file."""
    checksums = {}
    for topic, facts in source.about.items():
        text = json.dumps(facts)
        atomic.write_text(folder / f"{topic}.json", text)
        checksums[f"{topic}.json"] = zlib.crc32(text.encode())
    return checksums
