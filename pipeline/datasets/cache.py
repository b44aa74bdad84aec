"""Prepared datasets: plain arrays that every worker on a node maps from one copy."""

import hashlib
import json
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .. import atomic
from ..errors import InputError
from ..settings import DatasetSettings
from .locate import locate
from .source import Source

FORMAT = 1


@dataclass(frozen=True)
class Dataset:
    folder: Path
    fingerprint: str  # Of the prepared content, so that moving or recompressing the files does not change it.
    images: np.ndarray
    labels: np.ndarray
    class_names: tuple[str, ...]


def cache_folder() -> Path:
    return Path(os.environ.get("ONMAR_CACHE") or "~/.onmar/cache").expanduser().absolute()


def prepare(name: str, settings: DatasetSettings) -> Dataset:
    source = locate(name, settings)
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in source.files]
    folder = cache_folder() / f"{name}-{hashlib.sha256(json.dumps([FORMAT, stamps]).encode()).hexdigest()[:12]}"
    if folder.exists():
        try:
            return open_prepared(folder)
        except InputError:
            shutil.rmtree(folder)  # Scratch file systems purge old files one by one.
    draft = atomic.hidden_beside(folder)
    try:
        _write(name, source, draft)
        atomic.publish_folder(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return open_prepared(folder)


def open_prepared(folder: Path, fingerprint: str | None = None) -> Dataset:
    try:
        about = json.loads((folder / "dataset.json").read_text())
        images = np.memmap(folder / "images.u8", np.uint8, "r", shape=tuple(about["shape"]))
        labels = np.load(folder / "labels.npy")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"the prepared data in {folder} is missing or damaged ({error}); "
            "ONMAR_CACHE must be on a file system that the compute nodes share"
        ) from None
    if fingerprint not in (None, about["fingerprint"]):
        raise InputError(f"the prepared data in {folder} is not the data that this experiment started with")
    return Dataset(folder, about["fingerprint"], images, labels, tuple(about["classes"]))


def _write(name: str, source: Source, folder: Path) -> None:
    digest, names, shapes = hashlib.sha256(), list[str](), set()
    with atomic.writing(folder / "images.u8") as file:
        for batch in source.batches():
            content = batch.images.tobytes()
            file.write(content)
            digest.update(content)
            names.extend(batch.labels)
            shapes.add(batch.images.shape[1:])
    if len(shapes) > 1:
        raise InputError(f"dataset {name}: its files hold images of different sizes: {sorted(shapes)}")
    shape = (len(names), *shapes.pop())
    if not math.prod(shape) or min(shape[1:3]) < 4:
        raise InputError(f"dataset {name}: it holds no images of at least 4 by 4 pixels")
    classes, labels = np.unique(names, return_inverse=True)
    digest.update(json.dumps([shape, labels.tolist()]).encode())
    with atomic.writing(folder / "labels.npy") as file:
        np.save(file, labels)
    about = {"format": FORMAT, "fingerprint": digest.hexdigest(), "shape": shape, "classes": classes.tolist()}
    atomic.write_text(folder / "dataset.json", json.dumps(about))
