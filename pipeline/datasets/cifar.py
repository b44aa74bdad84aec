"""CIFAR-10 and CIFAR-100 as their makers publish them: Python 2 pickles, in a .tar.gz archive or unpacked."""

import io
import pickle
import re
import tarfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..config.settings import DatasetSettings
from .entries import MAX_MEMBER_BYTES, READ_ERRORS, Entry, checked_path
from .source import Batch, Source, single

_PART = re.compile(r"data_batch_\d|test_batch|train|test|batches\.meta|meta")
_ARCHIVE = re.compile(r"cifar.*\.(tar\.gz|tgz|tar)$")
_ALLOWED = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.numeric", "_frombuffer"),
    ("_codecs", "encode"),
}


class _ArraysOnly(pickle.Unpickler):
    """A pickle can call any function. These may only build arrays."""

    def find_class(self, module: str, name: str) -> Any:
        module = module.replace("numpy.core", "numpy._core")
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it would call {module}.{name}, which CIFAR's files never do")
        return super().find_class(module, name)


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    parts = [entry for entry in entries if _PART.fullmatch(entry.path.name)]
    archives = [entry for entry in entries if _ARCHIVE.search(entry.path.name.lower())]
    is_unpacked = any(part.path.name.endswith("meta") for part in parts)
    places = {part.path.parent for part in parts} if is_unpacked else set(archives)
    if not places:
        return None
    if len(places) > 1:
        raise InputError("it holds several CIFAR sets; point the dataset's path at one of them")
    place = places.pop()

    def batches() -> Iterator[Batch]:
        try:
            contents = ((part.path.name, part.read()) for part in parts) if is_unpacked else _unpack(archives[0])
            files = {name: _ArraysOnly(io.BytesIO(content), encoding="latin1").load() for name, content in contents}
            yield from _batches(files)
        except KeyError as error:
            raise InputError(f"{place} lacks {error}; onmar reads the whole of CIFAR's Python version") from None
        except (*READ_ERRORS, tarfile.TarError, pickle.UnpicklingError, ValueError, TypeError, IndexError) as error:
            raise InputError(f"{place} is damaged, or is not CIFAR's: {error}") from None

    return Source(None, batches)


def _batches(files: dict[str, Any]) -> Iterator[Batch]:
    if "batches.meta" in files:  # CIFAR-10
        class_names, label_key = files["batches.meta"]["label_names"], "labels"
        parts = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    else:
        class_names, label_key = files["meta"]["fine_label_names"], "fine_labels"
        parts = ["train", "test"]
    for part in parts:
        labels = files[part][label_key]
        images = np.asarray(files[part]["data"], np.uint8).reshape(len(labels), 3, 32, 32)
        names = single(class_names[label] for label in labels)
        yield Batch(images.transpose(0, 2, 3, 1), names, part="test" if part.startswith("test") else "train")


def _unpack(archive: Entry) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(archive.read())) as opened:
        for member in opened:
            name = checked_path(member.name, archive).name
            if member.size > MAX_MEMBER_BYTES:
                raise ValueError(f"{member.name} holds more than {MAX_MEMBER_BYTES:,} bytes")
            file = opened.extractfile(member) if member.isfile() and _PART.fullmatch(name) else None
            if file:
                yield name, file.read()
