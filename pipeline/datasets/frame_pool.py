"""A clip's pool: the evenly spaced frames from which a design picks its keyframes."""

import numpy as np

MIN_FRAMES = 10  # As many as a design can have segments.


def pool_indices(frames: int, pool: int) -> np.ndarray:
    """The middle of each of `pool` equal stretches."""
    return (2 * np.arange(pool) + 1) * frames // (2 * pool)


def check_length(frames: int) -> None:
    if frames < MIN_FRAMES:
        raise ValueError(f"it is too short, with {frames} of the {MIN_FRAMES} frames needed")
