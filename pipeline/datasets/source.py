"""What a reader hands to the cache."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Batch:
    inputs: np.ndarray  # A row for each example. Images are uint8: image, row, column, channel.
    labels: Sequence[Sequence[str]]  # Each example's classes: one as a rule, and none if it could not be read.
    problems: Sequence[str] = ()


@dataclass(frozen=True)
class Source:
    size: int | None  # In examples, where that is known before they are read.
    batches: Callable[[], Iterable[Batch]]
    groups: Sequence[str] | None = None  # Examples of one group never straddle a split.
    problems: Sequence[str] = ()  # What `skip_bad` would go on without.
    about: dict[str, Any] = field(default_factory=dict)  # Each is kept beside the prepared data, as <name>.json.


def single(labels: Iterable[object]) -> list[tuple[str]]:
    return [(str(label),) for label in labels]
