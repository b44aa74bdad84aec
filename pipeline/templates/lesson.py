"""What is known of the training rows, beside their inputs."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Lesson:
    targets: np.ndarray  # The numbers of classes, or standardised quantities.
    seed: int
    groups: np.ndarray | None = None  # Numbers.
    weights: np.ndarray | None = None  # Positive, with a mean of 1.
    ordered: bool = False  # Whether the rows are in time order.
    seconds: float = math.inf  # For summaries of text, which learn from fewer rows if they would take longer.


def relative_weights(weights: np.ndarray | None) -> np.ndarray | None:
    """Of positive weights, only the proportions count. So equal ones are the same as none."""
    if weights is None or not np.ptp(weights):
        return None
    scaled = np.maximum(weights / weights.max(), 1e-12)  # Neither their sum nor single precision can then fail.
    return scaled / scaled.mean()
