"""What a reader hands to the cache."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class Batch:
    images: np.ndarray  # uint8: image, row, column, channel
    labels: Sequence[str]


@dataclass(frozen=True)
class Source:
    files: Sequence[Path]  # The cache is renewed when one of them changes.
    batches: Callable[[], Iterable[Batch]]
