"""The modern CNN's designs, and the one that every search starts from."""

import numpy as np

from ....engine.space import Neighbourhood
from .network import multiply_adds

_WIDTHS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384)
_DEPTHS = (0, 1, 2)
_MOST_ASYMMETRY = 0.15


def space_for(image: tuple[int, ...], most_multiply_adds: int, flip: bool) -> Neighbourhood:
    """It has the three largest widths within the limit, and starts from the middle one."""
    allowed = sum(multiply_adds(image, width, max(_DEPTHS)) <= most_multiply_adds for width in _WIDTHS)
    widths = _WIDTHS[: max(3, allowed)][-3:]
    shift = min(2, min(image[:2]) // 12)
    genes = {
        "width": widths,
        "depth": _DEPTHS,
        "pooling": ("max", "average"),
        "learning_rate_factor": (0.5, 0.7, 1.0, 1.4, 2.0),
        "weight_decay": (0.0, 0.05, 0.2),
        "label_smoothing": (0.0, 0.1, 0.2),
        "shift": range(shift + 3),
        "flip": (False, True),
    }
    start = {
        "width": widths[1],
        "depth": 1,
        "pooling": "max",
        "learning_rate_factor": 1.0,
        "weight_decay": 0.05,
        "label_smoothing": 0.1,
        "shift": shift,
        "flip": flip,
    }
    return Neighbourhood(genes, start=start)


def looks_alike_in_a_mirror(images: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the classes' mean images are about symmetric. Those of digits or letters are not.

    The means of two halves of each class are multiplied with each other, since their noise then cancels.
    """
    centred = images - images.mean(axis=0, dtype=np.float32)
    lopsided = whole = 0.0
    for label in np.flatnonzero(np.bincount(labels) > 1):
        own = centred[labels == label]
        first, second = own[::2].mean(axis=0), own[1::2].mean(axis=0)
        lopsided += np.sum((first - first[:, ::-1]) * (second - second[:, ::-1])) / 4
        whole += np.sum(first * second)
    return bool(lopsided <= _MOST_ASYMMETRY * abs(whole))
