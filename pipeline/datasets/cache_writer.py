"""Writing a prepared dataset into the cache, or repairing one that other jobs may be reading."""

import filecmp
import json
import zlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import progress_bar
from .cache import (
    FORMAT,
    INPUTS_FILE,
    LABELS_FILE,
    LEFT_OUT,
    MIN_CLASS_GROUPS,
    MIN_CLASS_SIZE,
    PROBLEMS_SHOWN,
    READER_VERSION,
    RECORD_FILE,
    Record,
    fingerprint_of,
    row_digest,
)
from .source import Source


def write_prepared(name: str, source: Source, folder: Path) -> None:
    """If the folder exists, only the files that differ are replaced, each in one step. Nothing is ever deleted."""
    is_repair = folder.is_dir()
    with atomic.writing_folder(folder) as draft:
        _write(name, source, draft)
        if is_repair:
            _replace_differing_files(draft, folder)


def _replace_differing_files(draft: Path, folder: Path) -> None:
    filecmp.clear_cache()
    for file in sorted(draft.iterdir(), key=lambda file: file.name == RECORD_FILE):
        target = folder / file.name
        if not (target.is_file() and filecmp.cmp(file, target, shallow=False)):
            file.replace(target)


def _write(name: str, source: Source, folder: Path) -> None:
    labels: list[Sequence[str]] = []
    digests: list[bytes] = []
    problems = list(source.problems)
    row_types = set()
    with atomic.writing(folder / INPUTS_FILE) as file, progress_bar(f"preparing {name}", source.size) as advance:
        for batch in source.batches():
            for row in batch.inputs:
                content = row.tobytes()
                file.write(content)
                digests.append(row_digest(content))
            labels += batch.labels
            problems += batch.problems
            row_types.add((batch.inputs.shape[1:], batch.inputs.dtype.name))
            advance(len(batch.labels))
    if len(row_types) > 1:
        raise InputError(f"its files hold images of different sizes: {sorted(shape for shape, _ in row_types)}")
    if not any(labels):
        raise InputError("\n  ".join(["nothing in it can be used", *problems[:PROBLEMS_SHOWN], *source.warnings]))
    shape, dtype = row_types.pop()
    if len(shape) == 3 and min(shape[:2]) < 4:
        raise InputError("its images are smaller than 4 by 4 pixels")

    small_classes = _small_classes(labels, source.groups)
    kept_labels = [[label for label in own if label not in small_classes] for own in labels]
    classes, arrays = _label_arrays(kept_labels, source.groups)
    with atomic.writing(folder / LABELS_FILE) as file:
        np.savez(file, **arrays)
    record = Record(
        format=FORMAT,
        reader_version=READER_VERSION,
        fingerprint=fingerprint_of(shape, arrays, digests),
        shape=(len(labels), *shape),
        dtype=dtype,
        classes=classes,
        problems=[*small_classes.values(), *problems],
        warnings=list(source.warnings),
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


def _small_classes(labels: Sequence[Sequence[str]], groups: Sequence[str] | None) -> dict[str, str]:
    """The classes that cannot fill every split, each with a message that says why."""
    sizes = Counter(label for own in labels for label in own)
    memberships = {(label, group) for own, group in zip(labels, groups or (), strict=False) for label in own}
    group_counts = Counter(label for label, _ in memberships)
    messages = {}
    for label, size in sorted(sizes.items()):
        if size < MIN_CLASS_SIZE:
            shortfall = f"{size} of {MIN_CLASS_SIZE} examples"
        elif groups and group_counts[label] < MIN_CLASS_GROUPS:
            shortfall = f"{group_counts[label]} of {MIN_CLASS_GROUPS} groups"
        else:
            continue
        messages[label] = f"the class {label!r} is too small to split: it has {shortfall}"
    return messages


def _label_arrays(labels: list[list[str]], groups: Sequence[str] | None) -> tuple[tuple[str, ...], dict[str, Any]]:
    sizes = Counter(label for own in labels for label in own)
    classes = tuple(sorted(sizes, key=lambda label: (label.casefold(), label)))
    class_numbers = {label: index for index, label in enumerate(classes)}
    rarest = [class_numbers[min(own, key=sizes.__getitem__)] if own else LEFT_OUT for own in labels]
    arrays = {"labels": np.array(rarest)}
    if groups:
        group_numbers: dict[str, int] = {}  # By first use, so that renaming the groups changes nothing.
        numbered = [
            group_numbers.setdefault(group, len(group_numbers)) if own else LEFT_OUT
            for own, group in zip(labels, groups, strict=True)
        ]
        arrays["groups"] = np.array(numbered)
    if any(len(own) > 1 for own in labels):
        arrays["targets"] = np.array([[label in own for label in classes] for own in labels])
    return classes, arrays
