"""What a reader hands to the cache."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..config.settings import Part


class PixelRange(NamedTuple):
    """The values that stand for black and for white in image files of more than 8 bits."""

    black: int
    white: int


FULL_RANGE = PixelRange(0, 2**16 - 1)


@dataclass(frozen=True)
class Batch:
    inputs: np.ndarray  # A row for each example. Images are uint8: image, row, column, channel.
    labels: Sequence[Sequence[str]]  # Each example's classes: one as a rule, and none if it could not be read.
    problems: Sequence[str] = ()
    part: Part | None = None  # For a given split, where a reader learns the size of a part only by reading it.


@dataclass(frozen=True)
class Source:
    size: int | None  # In examples, where that is known before they are read.
    batches: Callable[[], Iterable[Batch]]
    groups: Sequence[str] | None = None  # Examples of one group never straddle a split.
    problems: Sequence[str] = ()  # What `skip_bad` would go on without.
    about: dict[str, Any] = field(default_factory=dict)  # Each is kept beside the prepared data, as <name>.json.
    warnings: Sequence[str] = ()  # Shown whenever an experiment with this dataset is prepared.
    pixel_range: PixelRange = FULL_RANGE
    numbers: np.ndarray | None = None  # What regression predicts, a float for each example. None then has a class.
    parts: Sequence[Part] = ()  # Each example's, for a given split.


def single(labels: Iterable[object]) -> list[tuple[str]]:
    return [(str(label),) for label in labels]
