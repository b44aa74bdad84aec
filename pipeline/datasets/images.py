"""Image files in class folders, or with a CSV file of labels."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from ..common.errors import InputError
from ..config.settings import DatasetSettings
from . import bit_depth, pictures
from .entries import IMAGE_SUFFIXES, Entry
from .given_parts import images_in_parts
from .label_files import by_label_files
from .labelling import Labelled, by_folder, groups_by_name, joined
from .left_out import left_out_warnings
from .source import Batch, PixelRange, Source

_BATCH = 128
_COPY = r"(.*)_add\d+$"  # How the Mosquito set names the augmented copies of a photograph.
THREADS = min(os.cpu_count() or 1, 8)  # Pillow decodes without Python's lock. A login node is shared.


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    images = [entry for entry in entries if entry.suffix in IMAGE_SUFFIXES]
    if not images:
        return None
    listed = by_label_files(images, entries, settings)
    labelled = listed or by_folder(images, settings)
    left_out = left_out_warnings(entries, labelled.entries, IMAGE_SUFFIXES)
    if not listed and len(set(labelled.labels)) < 2:
        message = (
            "its images lie in no class folders, and no CSV file labels them. If one does, name it with `labels`, "
            "and its columns with image_column and label_column"
        )
        raise InputError("\n  ".join([message, *left_out]))
    if settings.split == "given":
        labelled = images_in_parts(labelled)
    groups = labelled.groups
    if any(re.search(_COPY, entry.path.stem) for entry in labelled.entries):
        groups = joined(groups, groups_by_name(labelled.entries, _COPY))
    if settings.group_pattern and labelled.entries:
        groups = joined(groups, groups_by_name(labelled.entries, settings.group_pattern))

    shapes, deep_images = _read_headers(labelled.entries)
    shape = _common_shape(shapes, settings.image_size, settings.largest_size)
    depth = bit_depth.measure(deep_images, THREADS)
    return Source(
        size=len(labelled.entries),
        batches=lambda: _batches(labelled, shape, depth.pixel_range),
        groups=groups,
        problems=labelled.problems,
        warnings=[*labelled.warnings, *depth.warnings, *left_out],
        pixel_range=depth.pixel_range,
        parts=list(labelled.parts.values()),
    )


def _read_headers(images: Sequence[Entry]) -> tuple[set[tuple[int, int, int]], list[Entry]]:
    """The shapes that occur, and the images that have more than 8 bits."""
    shapes = set()
    deep_images = []
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(images), _BATCH):
            batch = images[start : start + _BATCH]
            for image, header in zip(batch, pool.map(pictures.read_header, batch), strict=True):
                if header:
                    shapes.add(header.shape)
                if header and header.is_deep:
                    deep_images.append(image)
    return shapes, deep_images


def _common_shape(shapes: set[tuple[int, int, int]], size: int | None, largest: int) -> tuple[int, int, int]:
    """Small images of one size keep it. Images stay grey only if all are."""
    sides = {shape[:2] for shape in shapes}
    channels = max((shape[2] for shape in shapes), default=3)
    if size is None and len(sides) == 1:
        height, width = sides.pop()
        if max(height, width) <= largest:
            return height, width, channels
    side = size or largest
    return side, side, channels


def _batches(labelled: Labelled, shape: tuple[int, int, int], pixel_range: PixelRange) -> Iterator[Batch]:
    with ThreadPoolExecutor(THREADS) as pool:
        for start in range(0, len(labelled.entries), _BATCH):
            batch = labelled.entries[start : start + _BATCH]
            futures = [pool.submit(pictures.decode, image, shape, pixel_range) for image in batch]
            yield gather_batch(futures, shape, labelled.labels[start : start + _BATCH])


def gather_batch(
    futures: Sequence[Future[np.ndarray]], shape: tuple[int, ...], labels: Sequence[Sequence[str]]
) -> Batch:
    """An example that cannot be read keeps its row, filled with zeros, and loses its labels."""
    inputs = np.zeros((len(futures), *shape), np.uint8)
    kept_labels = list(labels)
    problems = []
    for row, future in enumerate(futures):
        try:
            inputs[row] = future.result()
        except pictures.Unreadable as problem:
            kept_labels[row] = ()
            problems.append(str(problem))
    return Batch(inputs, kept_labels, problems)
