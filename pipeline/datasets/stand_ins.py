"""Noise in the shape of a named dataset. It lets `plan --estimate` time a grid before anything is downloaded."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..config.settings import DatasetSettings, Part
from .cache import Dataset, open_prepared
from .cache_writer import write_prepared
from .entries import list_entries
from .source import Batch, Source, single

_BATCH = 1000
_CLIP_FRAMES, _CLIP_HEIGHT, _CLIP_WIDTH = 120, 240, 320


class Shape(NamedTuple):
    examples: int
    classes: int
    side: int | None = None  # In pixels. Photographs have the size that their settings give.
    channels: int = 3
    has_clips: bool = False


SHAPES = {
    "mnist": Shape(70_000, 10, 28, channels=1),
    "fashion-mnist": Shape(70_000, 10, 28, channels=1),
    "cifar10": Shape(60_000, 10, 32),
    "cifar100": Shape(60_000, 100, 32),
    "mosquito": Shape(1_404, 2),
    "isic-melanoma": Shape(33_126, 2),
    "fruitsgb": Shape(12_000, 12),
    "hmdb51": Shape(6_766, 51, has_clips=True),
    "lmtd": Shape(4_021, 9, has_clips=True),
    "ucf101": Shape(13_320, 101, has_clips=True),
}


def stand_in(name: str, settings: DatasetSettings, folder: Path) -> Dataset:
    """Prepared in that folder. The classes take turns."""
    shape = SHAPES[name]
    labels = np.arange(min(shape.examples, settings.limit or shape.examples)) % shape.classes
    parts: Sequence[Part] = ()
    if settings.split == "given":
        parts = ["train" if row < 0.8 * len(labels) else "test" for row in range(len(labels))]
    if shape.has_clips:
        digests = np.random.default_rng(0).integers(256, size=(len(labels), 16), dtype=np.uint8)
        about = {"clips": [list_entries(_one_clip(folder / "clips"))] * len(labels)}
        source = Source(len(labels), lambda: [Batch(digests, single(labels))], about=about, parts=parts)
    else:
        side = shape.side or settings.image_size or settings.largest_size
        source = Source(len(labels), lambda: _images(labels, side, shape), parts=parts)
    write_prepared(f"a stand-in for {name}", source, folder / "prepared", settings.split)
    return open_prepared(folder / "prepared")


def _images(labels: np.ndarray, side: int, shape: Shape) -> Iterator[Batch]:
    """Each class has a pattern of 4 by 4 blocks, and every image adds noise to it."""
    rng = np.random.default_rng(0)
    blocks = 4 * np.arange(side) // side
    patterns = rng.integers(128, size=(shape.classes, 4, 4, shape.channels), dtype=np.uint8)[:, blocks][:, :, blocks]
    for start in range(0, len(labels), _BATCH):
        own = labels[start : start + _BATCH]
        noise = rng.integers(128, size=(len(own), *patterns.shape[1:]), dtype=np.uint8)
        yield Batch(patterns[own] + noise, single(own))


def _one_clip(folder: Path) -> Path:
    """It stands for all of them, since only its decoding is timed."""
    import av  # It is slow to import, and only clips need it.

    folder.mkdir(parents=True)
    blocks = np.random.default_rng(0).integers(256, size=(_CLIP_HEIGHT // 8, _CLIP_WIDTH // 8, 3), dtype=np.uint8)
    picture = blocks.repeat(8, axis=0).repeat(8, axis=1)
    with av.open(str(folder / "clip.avi"), "w") as container:
        stream = container.add_stream("mpeg4", rate=25)
        stream.width, stream.height = _CLIP_WIDTH, _CLIP_HEIGHT
        for frame in range(_CLIP_FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(picture, frame, axis=1), "rgb24")))
        container.mux(stream.encode())
    return folder
