"""The files that hold extracted arrays: rows of raw bytes, and then a checksum of the rows in use.

The checksum is in the file itself, so that the two can only ever be replaced together.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common import atomic
from ..datasets.integrity import read_cached

_TRAILER = struct.Struct("<4sI")
_MAGIC = b"CRC1"


@dataclass(frozen=True)
class Layout:
    """The shape and type of one example's part of an array."""

    shape: tuple[int, ...]
    dtype: str
    # For a file of the first release, which has no checksum: this many zero bytes in a row are taken for damage.
    # If they are not, the mistake costs one more extraction. None where zeros are normal.
    suspicious_zeros: int | None = None

    @property
    def row_bytes(self) -> int:
        return int(np.prod(self.shape)) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class ArrayFile:
    path: Path
    layout: Layout
    length: int  # In rows.
    used_rows: np.ndarray  # The others are holes in the file, which take no room.
    fingerprint: str  # Of the dataset. It enters the checksum, so that the features of other data never pass.

    def write(self, rows: Iterable[bytes]) -> None:
        checksum = zlib.crc32(self.fingerprint.encode())
        with atomic.writing(self.path) as file:
            for position, content in zip(self.used_rows, rows, strict=True):
                file.seek(position * self.layout.row_bytes)
                file.write(content)
                checksum = zlib.crc32(content, checksum)
            file.seek(self.length * self.layout.row_bytes)
            file.write(_TRAILER.pack(_MAGIC, checksum))

    def rows(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            for position in self.used_rows:
                file.seek(position * self.layout.row_bytes)
                yield file.read(self.layout.row_bytes)

    def mapped(self) -> np.ndarray:
        shape = (self.length, *self.layout.shape)
        return read_cached(self.path, lambda path: np.memmap(path, self.layout.dtype, "r", shape=shape))

    def verify(self) -> None:
        read_cached(self.path, self._check)

    def _check(self, path: Path) -> None:
        size = self.length * self.layout.row_bytes
        if path.stat().st_size == size:
            self._check_for_zeros()
            return
        checksum = zlib.crc32(self.fingerprint.encode())
        for content in self.rows():
            checksum = zlib.crc32(content, checksum)
        with path.open("rb") as file:
            file.seek(size)
            if file.read(_TRAILER.size + 1) != _TRAILER.pack(_MAGIC, checksum):
                raise ValueError("the checksum differs")

    def _check_for_zeros(self) -> None:
        if self.layout.suspicious_zeros is not None:
            zeros = bytes(self.layout.suspicious_zeros)
            if any(zeros in content for content in self.rows()):
                raise ValueError("it is partly zeroed")
