"""What the backbones make of a dataset, kept in the cache beside it: which arrays there are, and which shards are due.

A shard is a few clips or images. Whoever finishes the last one joins them all into one file for each array, which
workers then map. Nothing here imports torch.
"""

import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..common import atomic
from ..common.errors import InputError
from ..config.settings import DatasetSettings
from ..datasets.cache import Dataset, refuse_problems
from . import WIDTHS, BackboneSettings

THUMBNAIL = 8  # The side, in pixels, of what the colour methods see of a frame.
_SHARD_FRAMES = 256


@dataclass(frozen=True)
class Extraction:
    dataset: Dataset
    settings: BackboneSettings
    weights: dict[str, Path]
    rows: np.ndarray  # Those of the dataset that the experiment's `limit` leaves.

    @property
    def frames(self) -> int | None:
        """In a clip's pool; None for images."""
        return self.settings.frames_per_clip()

    @cached_property
    def layouts(self) -> dict[str, tuple[tuple[int, ...], str]]:
        """The shape and type of one example's part of each array."""
        pool, size = (self.frames,) if self.frames else (), self.settings.input_size
        found = {name: ((*pool, WIDTHS[name]), "float16") for name in self.weights}
        if self.frames:
            found |= {"colours": ((*pool, 3 * THUMBNAIL**2), "float16"), "problems": ((), "S400")}
        if self.settings.needs_pixels():
            found["frames"] = (*pool, size, size, 3), "uint8"
        return found

    @cached_property
    def _home(self) -> Path:
        return (
            self.dataset.folder
            / f"extracted-{len(self.rows)}-{self.rows.sum()}-{self.frames or 0}-{self.settings.input_size}"
        )

    def path(self, array: str, shard: int | None = None) -> Path:
        whole = self._home / (self.weights[array].stem if array in self.weights else array)
        return whole.with_suffix(".bin") if shard is None else whole / f"{shard:05d}.bin"

    @cached_property
    def shards(self) -> list[np.ndarray]:
        """Each one's rows."""
        size = max(1, _SHARD_FRAMES // (self.frames or 1))
        return [self.rows[start : start + size] for start in range(0, len(self.rows), size)]

    def lacking(self, shard: int) -> list[str]:
        return [array for array in self.layouts if not (self.path(array, shard).exists() or self.path(array).exists())]

    def due(self) -> list[int]:
        """If only the joining is left, the first shard stands for that."""
        if all(self.path(array).exists() for array in self.layouts):
            return []
        return [shard for shard in range(len(self.shards)) if self.lacking(shard)] or [0]

    def is_due(self, shard: int) -> bool:
        return bool(self.lacking(shard)) or (shard == 0 and self.due() == [0])

    def write(self, array: str, shard: int, values: np.ndarray) -> None:
        with atomic.writing(self.path(array, shard)) as file:
            file.write(values.astype(self.layouts[array][1]).tobytes())

    def disk_bytes(self) -> int:
        return len(self.rows) * sum(map(self._row_bytes, self.layouts))

    def _row_bytes(self, array: str) -> int:
        shape, dtype = self.layouts[array]
        return int(np.prod(shape)) * np.dtype(dtype).itemsize

    def join(self) -> None:
        """Rows outside the sample are holes in the file, which take no room."""
        for array in self.layouts:
            parts, whole = [self.path(array, shard) for shard in range(len(self.shards))], self.path(array)
            if whole.exists() or not all(part.exists() for part in reversed(parts)):
                continue
            size = self._row_bytes(array)
            try:
                with atomic.writing(whole) as file:
                    file.truncate(size * len(self.dataset.labels))
                    for rows, part in zip(self.shards, parts, strict=True):
                        for row, values in zip(rows, np.fromfile(part, np.uint8).reshape(len(rows), size), strict=True):
                            file.seek(row * size)
                            file.write(values.tobytes())
            except OSError:
                if not whole.exists():  # Otherwise another process was first, and has removed the parts.
                    raise
            shutil.rmtree(parts[0].parent, ignore_errors=True)

    def attached(self, data: DatasetSettings) -> Dataset:
        """The dataset with these arrays, and without the clips that broke off in mid-decoding."""
        if self.due():
            raise InputError("its features have not been extracted yet; `onmar resume` does that first")
        count = len(self.dataset.labels)
        arrays = {
            name: np.memmap(self.path(name), dtype, "r", shape=(count, *shape))
            for name, (shape, dtype) in self.layouts.items()
        }
        problems = np.asarray(arrays.pop("problems", np.zeros(count, "S1")))
        broken = problems != b""
        refuse_problems([text.decode(errors="replace") for text in problems[broken]], data, self._home / "problems.txt")
        return replace(self.dataset, weights=self.weights, extracted=dict(arrays), undecodable=np.flatnonzero(broken))

    def imitated(self) -> Dataset:
        """With noise for features, to time an evaluation before any are extracted. Examples overlap in memory."""
        count, arrays = len(self.dataset.labels), {}
        for name, (shape, dtype) in self.layouts.items():
            if name != "problems":
                noise = np.random.default_rng(0).integers(256, size=count + int(np.prod(shape))).astype(dtype)
                arrays[name] = np.lib.stride_tricks.sliding_window_view(noise, int(np.prod(shape)))[:count].reshape(
                    count, *shape
                )
        return replace(self.dataset, weights=self.weights, extracted=arrays)
