"""Prepared datasets: plain arrays that every worker on a node maps from one copy."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import progress_bar
from ..config.settings import DatasetSettings
from .source import Source

FORMAT = 1
MIN_CLASS_SIZE = 10
MIN_CLASS_GROUPS = 6  # Two folds of three parts.
LEFT_OUT = -1
_SHOWN = 40


@dataclass(frozen=True)
class Dataset:
    folder: Path
    fingerprint: str  # Of the prepared content, so that moving or recompressing the files does not change it.
    inputs: np.ndarray
    labels: np.ndarray  # LEFT_OUT for what `skip_bad` skips. Of several labels, the rarest.
    class_names: tuple[str, ...]
    groups: np.ndarray | None = None
    targets: np.ndarray | None = None  # Example by class, where an example can have several.
    problems: Sequence[str] = ()
    # Set for a cell whose application uses backbones: their weight files, and what was extracted with them.
    weights: dict[str, Path] = field(default_factory=dict)
    extracted: dict[str, np.ndarray] = field(default_factory=dict)
    undecodable: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # Rows that only extraction found broken.


def cache_folder() -> Path:
    return Path(os.environ.get("ONMAR_CACHE") or "~/.onmar/cache").expanduser().absolute()


def refuse_problems(problems: Sequence[str], settings: DatasetSettings, listed_in: Path) -> None:
    if problems and not settings.skip_bad:
        if len(problems) > _SHOWN:
            atomic.write_text(listed_in, "\n".join(problems) + "\n")
        more = [f"and {len(problems) - _SHOWN:,} more, all listed in {listed_in}"] * (len(problems) > _SHOWN)
        raise InputError(
            "\n  ".join(["some of it cannot be used:", *problems[:_SHOWN], *more])
            + "\nPut these right, or set skip_bad = true for this dataset to go on without them."
        )


def open_prepared(folder: Path, fingerprint: str | None = None) -> Dataset:
    try:
        record = json.loads((folder / "dataset.json").read_text())
        inputs = np.memmap(folder / "inputs.bin", record["dtype"], "r", shape=tuple(record["shape"]))
        with np.load(folder / "labels.npz") as archive:
            arrays = dict(archive)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"the prepared data in {folder} is missing or damaged ({error}); "
            "ONMAR_CACHE must be on a file system that the compute nodes share"
        ) from None
    if fingerprint not in (None, record["fingerprint"]):
        raise InputError(f"the prepared data in {folder} is not the data that this experiment started with")
    return Dataset(
        folder, record["fingerprint"], inputs, class_names=tuple(record["classes"]), problems=record["problems"],
        **arrays,
    )  # fmt: skip


def write_prepared(name: str, source: Source, folder: Path) -> None:
    with atomic.writing_folder(folder) as draft:
        _write(name, source, draft)


def _write(name: str, source: Source, folder: Path) -> None:
    names: list[Sequence[str]] = []
    digests, problems, kinds = list[bytes](), list(source.problems), set()
    with atomic.writing(folder / "inputs.bin") as file, progress_bar(f"preparing {name}", source.size) as advance:
        for batch in source.batches():
            for row in batch.inputs:
                content = row.tobytes()
                file.write(content)
                digests.append(hashlib.blake2b(content, digest_size=8).digest())
            names += batch.labels
            problems += batch.problems
            kinds.add((batch.inputs.shape[1:], batch.inputs.dtype.name))
            advance(len(batch.labels))
    if len(kinds) > 1:
        raise InputError(f"its files hold images of different sizes: {sorted(shape for shape, _ in kinds)}")
    if not any(names):
        raise InputError("\n  ".join(["nothing in it can be used", *problems[:_SHOWN]]))
    shape, dtype = kinds.pop()
    if len(shape) == 3 and min(shape[:2]) < 4:
        raise InputError("its images are smaller than 4 by 4 pixels")

    small = dict(_too_small(names, source.groups))
    classes, arrays = _label_arrays([[label for label in own if label not in small] for own in names], source.groups)
    used = arrays["labels"] != LEFT_OUT
    digest = hashlib.sha256(json.dumps([shape, *(array[used].tolist() for array in arrays.values())]).encode())
    digest.update(b"".join(digests[row] for row in np.flatnonzero(used)))
    with atomic.writing(folder / "labels.npz") as file:
        np.savez(file, **arrays)
    for topic, facts in source.about.items():
        atomic.write_text(folder / f"{topic}.json", json.dumps(facts))
    record = {
        "format": FORMAT,
        "fingerprint": digest.hexdigest(),
        "shape": (len(names), *shape),
        "dtype": dtype,
        "classes": classes,
        "problems": [*small.values(), *problems],
    }
    atomic.write_text(folder / "dataset.json", json.dumps(record, indent=1))


def _too_small(names: Sequence[Sequence[str]], groups: Sequence[str] | None) -> Iterator[tuple[str, str]]:
    sizes = Counter(label for own in names for label in own)
    spread = Counter(
        label for label, _ in {(label, group) for own, group in zip(names, groups or (), strict=False) for label in own}
    )
    for label, size in sorted(sizes.items()):
        if size < MIN_CLASS_SIZE:
            yield (
                label,
                f"the class {label!r} is too small to split: it has {size} of {MIN_CLASS_SIZE} examples",
            )
        elif groups and spread[label] < MIN_CLASS_GROUPS:
            yield (
                label,
                f"the class {label!r} is too small to split: it has {spread[label]} of {MIN_CLASS_GROUPS} groups",
            )


def _label_arrays(names: list[list[str]], groups: Sequence[str] | None) -> tuple[list[str], dict[str, Any]]:
    sizes = Counter(label for own in names for label in own)
    classes = sorted(sizes, key=str.casefold)
    number = {label: index for index, label in enumerate(classes)}
    arrays = {"labels": np.array([number[min(own, key=sizes.__getitem__)] if own else LEFT_OUT for own in names])}
    if groups:
        order: dict[str, int] = {}  # By first use, so that renaming the groups changes nothing.
        arrays["groups"] = np.array(
            [order.setdefault(group, len(order)) if own else LEFT_OUT for own, group in zip(names, groups, strict=True)]
        )
    if any(len(own) > 1 for own in names):
        arrays["targets"] = np.array([[label in own for label in classes] for own in names])
    return classes, arrays
