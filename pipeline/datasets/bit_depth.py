"""How many bits a dataset's 16-bit image files really use. Microscopes and scanners often fill only 10 or 12."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from statistics import median

from . import pictures
from .entries import Entry
from .source import FULL_RANGE, PixelRange

_NEARLY_BLACK = 1 / 16  # Of the way from black to white.


@dataclass(frozen=True)
class Depth:
    pixel_range: PixelRange = FULL_RANGE
    warnings: list[str] = field(default_factory=list)


def measure(images: Sequence[Entry], threads: int) -> Depth:
    """One range serves all the images, so that a dark image stays darker than a bright one.

    If the brightest value is 3,900, then 4,095 becomes white. If there are negative values, the lowest becomes black.
    """
    extremes = _extremes(images, threads)
    if not extremes:
        return Depth()
    brightest = max(extremes, key=lambda image: extremes[image].white)
    black = min(0, *(own.black for own in extremes.values()))
    bits = max(8, (extremes[brightest].white - black).bit_length())
    if bits == 15:  # No common sensor has 15 bits, so these are 16-bit images that lack a very bright pixel.
        bits = 16
    pixel_range = PixelRange(black, black + 2**bits - 1)
    warnings = []
    if _are_nearly_black(extremes, pixel_range):
        warnings.append(
            f"most of its images will be nearly black. They share one scale, and {brightest} has a pixel of "
            f"{extremes[brightest].white:,}, far above theirs. If that pixel is a fault, correct or remove the file."
        )
    return Depth(pixel_range, warnings)


def misfit_warnings(images: Sequence[Entry], pixel_range: PixelRange, threads: int) -> list[str]:
    """For new images, which are scaled by the range of the dataset that a model was trained on."""
    extremes = _extremes(images, threads)
    if not extremes:
        return []
    low = min(own.black for own in extremes.values())
    high = max(own.white for own in extremes.values())
    if pixel_range.black <= low and high <= pixel_range.white and not _are_nearly_black(extremes, pixel_range):
        return []
    return [
        f"the 16-bit images have values from {low:,} to {high:,}, but the model takes {pixel_range.black:,} for black "
        f"and {pixel_range.white:,} for white. Save them with the bit depth of its training images."
    ]


def _extremes(images: Sequence[Entry], threads: int) -> dict[Entry, PixelRange]:
    with ThreadPoolExecutor(threads) as pool:
        measured = zip(images, pool.map(pictures.deep_extremes, images), strict=True)
        return {image: extremes for image, extremes in measured if extremes is not None}


def _are_nearly_black(extremes: dict[Entry, PixelRange], pixel_range: PixelRange) -> bool:
    typical = median(own.white for own in extremes.values())
    return typical - pixel_range.black < _NEARLY_BLACK * (pixel_range.white - pixel_range.black)
