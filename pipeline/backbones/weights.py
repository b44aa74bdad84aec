"""The cache of backbones' weights. Each file is named by its content, and checking one does not import torch."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from ..common import atomic
from ..common.errors import InputError
from ..common.terminal import MESSAGES
from ..datasets.cache import cache_folder
from ..datasets.integrity import DamagedCache, read_cached
from . import RANDOM, is_weights_file, weights_advice

_DIGEST_LENGTH = 12
_SUSPICIOUS_ZEROS = bytes(64)


def are_random(file: str | Path) -> bool:
    return f"-{RANDOM}-" in Path(file).name


def needs_download(backbone: str, source: str | None) -> bool:
    """Raises InputError if the source cannot give these weights at all."""
    cached = _cached_file(backbone, source)
    if is_weights_file(source) or _is_random(source):
        return False
    return cached is None or not are_intact(cached)


def cached_weights(backbone: str, source: str | None) -> Path:
    """`source` is a file, a Hugging Face name, "random", or None for torchvision's."""
    cached = _cached_file(backbone, source)
    if cached is None:
        return _store(backbone, source)
    try:
        verify_weights(cached)
    except DamagedCache as damage:
        MESSAGES.print(f"weights of {backbone}: {damage.finding}; making it again")
        return _store(backbone, source)
    return cached


def verify_weights(path: Path) -> None:
    read_cached(path, _check_random if are_random(path) else _check_digest)


def are_intact(path: Path) -> bool:
    try:
        verify_weights(path)
    except DamagedCache:
        return False
    return True


def _is_random(source: str | None) -> bool:
    return source is not None and source.lower() == RANDOM


def _pointer(backbone: str, source: str | None) -> Path:
    """The small file that names the cached weights from this source."""
    if source is None and backbone == "bn_inception":
        raise InputError(f"torchvision has no weights for bn_inception. {weights_advice(backbone)}")
    modified = None
    if source and is_weights_file(source):
        if not Path(source).is_file():
            raise InputError(f"weights.{backbone}: {source} is not a file")
        modified = Path(source).stat().st_mtime_ns
    key = hashlib.sha256(json.dumps([source, modified]).encode()).hexdigest()[:_DIGEST_LENGTH]
    return cache_folder() / "weights" / f"{backbone}-{key}.txt"


def _cached_file(backbone: str, source: str | None) -> Path | None:
    pointer = _pointer(backbone, source)
    try:
        path = pointer.parent / read_cached(pointer, Path.read_text)
    except DamagedCache:
        return None
    return path if path.is_file() else None


def _store(backbone: str, source: str | None) -> Path:
    from .weight_sources import random_weights, read_weights  # These need torch.

    pointer = _pointer(backbone, source)
    if _is_random(source):
        # Their last bits differ between CPUs, which must not count as a change. So the checksum is not in the name.
        tensors = random_weights(backbone)
        content = save(tensors, metadata={"crc32": _crc(tensors)})
        name = f"{backbone}-{RANDOM}-0.safetensors"
    else:
        content = save(read_weights(backbone, source, pointer.parent))
        name = f"{backbone}-{hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]}.safetensors"
    path = pointer.parent / name
    if not are_intact(path):  # Jobs may be reading it, if only the pointer was lost.
        with atomic.writing(path) as file:
            file.write(content)
    atomic.write_text(pointer, name)
    return path


def _check_digest(path: Path) -> None:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if not path.stem.endswith(digest[:_DIGEST_LENGTH]):
        raise ValueError("the checksum differs")


def _check_random(path: Path) -> None:
    try:
        tensors = load_file(path)
        with safe_open(path, "numpy") as file:
            checksum = (file.metadata() or {}).get("crc32")
    except SafetensorError as error:
        raise ValueError(error) from None
    if checksum is not None:
        if checksum != _crc(tensors):
            raise ValueError("the checksum differs")
        return
    # The first release stored no checksum. Random weights have no stretches of zeros, though their biases may.
    for name, tensor in tensors.items():
        if name.endswith(("weight", "running_var")) and _SUSPICIOUS_ZEROS in tensor.tobytes():
            raise ValueError(f"{name} is partly zeroed")


def _crc(tensors: Mapping[str, np.ndarray]) -> str:
    checksum = 0
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].tobytes(), checksum)
    return str(checksum)
