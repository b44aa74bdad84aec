"""Image files in class folders, or with a CSV file of labels."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain

import numpy as np

from ..common.errors import InputError
from ..config.settings import DatasetSettings
from . import pictures
from .entries import IMAGE_SUFFIXES, Entry
from .label_files import by_label_files
from .labelling import by_folder, groups_by_name, joined
from .source import Batch, Source

DEFAULT_SIZE = 64
_BATCH = 128
_COPY = r"(.*)_add\d+$"  # How the Mosquito set names the augmented copies of a photograph.
THREADS = min(os.cpu_count() or 1, 8)  # Pillow decodes without Python's lock. A login node is shared.


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    images = [entry for entry in entries if entry.suffix in IMAGE_SUFFIXES]
    if not images:
        return None
    listed = by_label_files(images, entries, settings)
    labelled = listed or by_folder(images, settings)
    if not listed and len(set(labelled.labels)) < 2:
        raise InputError(
            "its images lie in no class folders, and no CSV file labels them. If one does, name it with `labels`, "
            "and its columns with image_column and label_column"
        )
    groups = labelled.groups
    if any(re.search(_COPY, entry.path.stem) for entry in labelled.entries):
        groups = joined(groups, groups_by_name(labelled.entries, _COPY))
    if settings.group_pattern and labelled.entries:
        groups = joined(groups, groups_by_name(labelled.entries, settings.group_pattern))

    def batches() -> Iterator[Batch]:
        chunks = [slice(start, start + _BATCH) for start in range(0, len(labelled.entries), _BATCH)]
        with ThreadPoolExecutor(THREADS) as pool:
            shapes = chain.from_iterable(pool.map(pictures.shape_of, labelled.entries[chunk]) for chunk in chunks)
            shape = _common_shape(set(filter(None, shapes)), settings.image_size)
            for chunk in chunks:
                decoded, problems = zip(*pool.map(partial(_decode, shape=shape), labelled.entries[chunk]), strict=True)
                labels = [
                    () if problem else label for label, problem in zip(labelled.labels[chunk], problems, strict=True)
                ]
                yield Batch(np.stack(decoded), labels, list(filter(None, problems)))

    return Source(len(labelled.entries), batches, groups, labelled.problems)


def _common_shape(shapes: set[tuple[int, int, int]], size: int | None) -> tuple[int, int, int]:
    """Small images of one size keep it. Images stay grey only if all are."""
    sides, channels = {shape[:2] for shape in shapes}, max((shape[2] for shape in shapes), default=3)
    if size is None and len(sides) == 1 and max(*sides) <= DEFAULT_SIZE:
        return (*sides.pop(), channels)
    return size or DEFAULT_SIZE, size or DEFAULT_SIZE, channels


def _decode(entry: Entry, shape: tuple[int, int, int]) -> tuple[np.ndarray, str | None]:
    try:
        return pictures.decode(entry, shape), None
    except pictures.Unreadable as problem:
        return np.zeros(shape, np.uint8), str(problem)
