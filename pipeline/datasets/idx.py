"""IDX files, plain or gzipped: MNIST, Fashion-MNIST and their relatives."""

import gzip
import io
import math
import re
import struct
from collections.abc import Iterator, Sequence

import numpy as np

from ..common.errors import InputError
from ..config.settings import DatasetSettings, Part
from .entries import READ_ERRORS, Entry
from .parts import part_named
from .source import Batch, Source, single

_NAME = re.compile(r"(?P<part>.*)(?P<kind>images|labels)[-._]idx[13][-._]ubyte(\.gz)?", re.IGNORECASE)
_MAX_BYTES = 2**32


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    """Every pair of an image file and a label file."""
    found: dict[tuple[str, str], Entry] = {}
    for file in entries:
        if match := _NAME.fullmatch(file.path.name):
            kind = match["kind"].lower()
            first = found.setdefault((match["part"].lower(), kind), file)
            # torchvision keeps a plain copy beside each archive, and Kaggle's copy has each file in two places.
            if first != file and not np.array_equal(_read(first, kind), _read(file, kind)):
                raise InputError(f"{first} and {file} differ; point the dataset's path at the folder of one of them")
    if not found:
        return None
    parts = sorted({part for part, _ in found}, key=lambda part: ("train" not in part, part))
    for part in parts:
        for kind in ("images", "labels"):
            if (part, kind) not in found:
                raise InputError(f"the IDX file {part}{kind}-idx{3 if kind == 'images' else 1}-ubyte is missing")
    given = {part: _given_part(part, found[part, "images"]) for part in parts if settings.split == "given"}

    def batches() -> Iterator[Batch]:
        for part in parts:
            images, labels = _read(found[part, "images"], "images"), _read(found[part, "labels"], "labels")
            if len(images) != len(labels):
                raise InputError(
                    f"{found[part, 'images']} holds {len(images):,} images, "
                    f"but {found[part, 'labels']} holds {len(labels):,} labels"
                )
            yield Batch(images[..., None], single(labels), part=given.get(part))

    return Source(None, batches)


def _given_part(prefix: str, file: Entry) -> Part:
    """The prefix may have other words too, as EMNIST's "emnist-digits-train-" has."""
    words = re.split(r"[-._ ]", prefix.replace("t10k", "test"))
    named = {part for part in map(part_named, words) if part}
    if len(named) != 1:
        raise InputError(f'split = "given" needs one of train, val, test or t10k in the name of {file}')
    return named.pop()


def _read(path: Entry, kind: str) -> np.ndarray:
    axes = 3 if kind == "images" else 1
    try:
        content = io.BytesIO(path.read())
        with gzip.open(content) if path.suffix == ".gz" else content as file:
            magic, *shape = struct.unpack(f">{1 + axes}I", file.read(4 + 4 * axes))
            if magic != 0x800 + axes:
                raise InputError(f"{path} is not an IDX file of {kind} (if it is gzipped, its name must end in .gz)")
            size = math.prod(shape)
            if size > _MAX_BYTES:
                raise InputError(f"{path} claims to hold {size:,} bytes, and the limit is {_MAX_BYTES:,}")
            pixels = file.read(size + 1)
    except (*READ_ERRORS, struct.error) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None
    if len(pixels) != size:
        raise InputError(f"{path} is damaged or cut short: it does not hold the {size:,} bytes that its header gives")
    return np.frombuffer(pixels, np.uint8).reshape(shape)
