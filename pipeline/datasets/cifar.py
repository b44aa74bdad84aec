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
    archives = [entry for entry in entries if re.search(r"cifar.*\.(tar\.gz|tgz|tar)$", entry.path.name.lower())]
    if not any(part.path.name.endswith("meta") for part in parts):
        parts = []
    if not parts and not archives:
        return None
    if len({part.path.parent for part in parts} or archives) > 1:
        raise InputError("it holds several CIFAR sets; point the dataset's path at one of them")

    def batches() -> Iterator[Batch]:
        source = parts[0].path.parent if parts else archives[0]
        try:
            contents = ((part.path.name, part.read()) for part in parts) if parts else _unpack(archives[0])
            files = {name: _ArraysOnly(io.BytesIO(content), encoding="latin1").load() for name, content in contents}
            ten = "batches.meta" in files
            names = files["batches.meta"]["label_names"] if ten else files["meta"]["fine_label_names"]
            for part in (
                [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"] if ten else ["train", "test"]
            ):
                labels = files[part]["labels" if ten else "fine_labels"]
                images = np.asarray(files[part]["data"], np.uint8).reshape(len(labels), 3, 32, 32)
                yield Batch(images.transpose(0, 2, 3, 1), single(names[label] for label in labels))
        except KeyError as error:
            raise InputError(f"{source} lacks {error}; onmar reads the whole of CIFAR's Python version") from None
        except (*READ_ERRORS, tarfile.TarError, pickle.UnpicklingError, ValueError, TypeError, IndexError) as error:
            raise InputError(f"{source} is damaged, or is not CIFAR's: {error}") from None

    return Source(None, batches)


def _unpack(archive: Entry) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(archive.read())) as opened:
        for member in opened:
            name = checked_path(member.name, archive).name
            if member.size > MAX_MEMBER_BYTES:
                raise ValueError(f"{member.name} holds more than {MAX_MEMBER_BYTES:,} bytes")
            if member.isfile() and _PART.fullmatch(name) and (file := opened.extractfile(member)):
                yield name, file.read()
