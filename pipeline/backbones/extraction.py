"""What the backbones make of a dataset, kept in the cache beside it: which arrays there are, and which shards are due.

A shard is a few clips or images. Whoever finishes the last one joins them all into one file for each array, which
workers then map. Nothing here imports torch.
"""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ..common.errors import InputError
from ..common.terminal import MESSAGES
from ..config.settings import DatasetSettings
from ..datasets.cache import Dataset, refuse_problems
from ..datasets.integrity import DamagedCache
from . import STAGE_WIDTHS, WIDTHS, BackboneSettings
from .array_files import ArrayFile, Layout

THUMBNAIL = 8  # The side, in pixels, of what the colour methods see of a frame.
PROBLEM_BYTES = 400  # The room for the message about a clip that could not be decoded.
_SHARD_FRAMES = 256
_HOME_PREFIX = "extracted-"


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
    def layouts(self) -> dict[str, Layout]:
        """By the name of the array, which for features is the backbone's."""
        pool = (self.frames,) if self.frames else ()
        size = self.settings.input_size
        by_stage = self.settings.pools_stages()
        widths = {name: sum(STAGE_WIDTHS[name]) if by_stage else WIDTHS[name] for name in self.weights}
        layouts = {name: Layout((*pool, width), "float16", width) for name, width in widths.items()}
        if self.frames:
            colours = 3 * THUMBNAIL**2
            layouts["colours"] = Layout((self.frames, colours), "float16", self.frames * colours)
            layouts["problems"] = Layout((), f"S{PROBLEM_BYTES}")
        if self.settings.needs_pixels():
            layouts["frames"] = Layout((*pool, size, size, 3), "uint8", 3 * size**2)
        return layouts

    @cached_property
    def _home(self) -> Path:
        key = f"{len(self.rows)}-{self.rows.sum()}-{self.frames or 0}-{self.settings.input_size}"
        return self.dataset.folder / f"{_HOME_PREFIX}{key}"

    def path(self, array: str, shard: int | None = None) -> Path:
        stem = self.weights[array].stem if array in self.weights else array
        if self.settings.resized_for(array):
            stem += f"-at-{self.settings.resized_for(array)}"
        if self.settings.pools_stages():
            stem += "-stages"
        return self._home / (f"{stem}.bin" if shard is None else f"{stem}/{shard:05d}.bin")

    def _file(self, array: str, shard: int | None = None) -> ArrayFile:
        if shard is None:
            length, used_rows = len(self.dataset.labels), self.rows
        else:
            length = len(self.shards[shard])
            used_rows = np.arange(length)
        return ArrayFile(self.path(array, shard), self.layouts[array], length, used_rows, self.dataset.fingerprint)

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

    def disk_bytes(self) -> int:
        return len(self.rows) * sum(layout.row_bytes for layout in self.layouts.values())

    def write(self, array: str, shard: int, values: np.ndarray) -> None:
        rows = values.astype(self.layouts[array].dtype).reshape(len(self.shards[shard]), -1)
        self._file(array, shard).write(row.tobytes() for row in rows)

    def join(self) -> None:
        for array in self.layouts:
            whole, parts = self._file(array), self._parts(array)
            if whole.path.exists() or not all(part.path.exists() for part in reversed(parts)):
                continue
            try:
                whole.write(_verified_rows(parts))
            except (OSError, InputError):
                if not whole.path.exists():  # Otherwise another process was first, and has removed the parts.
                    raise
            shutil.rmtree(parts[0].path.parent, ignore_errors=True)

    def _parts(self, array: str) -> list[ArrayFile]:
        return [self._file(array, shard) for shard in range(len(self.shards))]

    def verify(self) -> None:
        """Checks the arrays that have been joined. Shards are checked when they are joined."""
        for array in self.layouts:
            if self.path(array).exists():
                self._file(array).verify()

    def discard_damaged(self) -> None:
        """Their shards are then due again."""
        for array in self.layouts:
            files = [self._file(array)] if self.path(array).exists() else self._parts(array)
            for file in files:
                try:
                    if file.path.exists():
                        file.verify()
                except DamagedCache as damage:
                    MESSAGES.print(f"{damage.finding}; it will be extracted again")
                    file.path.unlink(missing_ok=True)

    def attached(self, data: DatasetSettings) -> Dataset:
        """The dataset with these arrays, and without the clips that broke off in mid-decoding."""
        for array in self.layouts:
            if not self.path(array).exists():
                raise DamagedCache(self.path(array), "has not been extracted yet, or was deleted")
        arrays = {array: self._file(array).mapped() for array in self.layouts}
        problems = np.asarray(arrays.pop("problems", np.zeros(0, "S1")))
        broken = np.flatnonzero(problems != b"")
        refuse_problems([text.decode(errors="replace") for text in problems[broken]], data, self._home / "problems.txt")
        return replace(self.dataset, weights=self.weights, extracted=arrays, undecodable=broken)

    def imitated(self) -> Dataset:
        """With noise for features, to time an evaluation before any are extracted. Examples overlap in memory."""
        count = len(self.dataset.labels)
        arrays = {}
        for name, layout in self.layouts.items():
            if name != "problems":
                width = int(np.prod(layout.shape))
                noise = np.random.default_rng(0).integers(256, size=count + width).astype(layout.dtype)
                windows = np.lib.stride_tricks.sliding_window_view(noise, width)
                arrays[name] = windows[:count].reshape(count, *layout.shape)
        return replace(self.dataset, weights=self.weights, extracted=arrays)


def combined(extractions: Iterable[Extraction]) -> list[Extraction]:
    """Fewer that write the same files, so that a clip is decoded once for several backbones."""
    found: list[Extraction] = []
    for new in sorted(extractions, key=lambda each: not each.settings.needs_pixels()):
        for index, earlier in enumerate(found):
            both = replace(earlier, weights=new.weights | earlier.weights)
            if all(array in both.layouts and both.path(array) == new.path(array) for array in new.layouts):
                found[index] = both
                break
        else:
            found.append(new)
    return found


def _verified_rows(files: list[ArrayFile]) -> Iterator[bytes]:
    for file in files:
        file.verify()
        yield from file.rows()


def share_features(older: Path, newer: Path) -> None:
    """Links what was extracted in one folder of the cache into another, which must hold the same data."""
    if any(newer.glob(f"{_HOME_PREFIX}*")):
        return
    for file in older.glob(f"{_HOME_PREFIX}*/**/[!.]*.bin"):
        link = newer / file.relative_to(older)
        with suppress(OSError):  # What cannot be linked is extracted again.
            link.parent.mkdir(parents=True, exist_ok=True)
            os.link(file, link)
