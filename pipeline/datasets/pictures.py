"""Decoding one image as people have them, to plain bytes of one size."""

import io
import warnings

import numpy as np
from PIL import Image, ImageOps

from .entries import READ_ERRORS, Entry

MAX_PIXELS = 100_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_GREY = frozenset({"1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F"})
_ERRORS = (*READ_ERRORS, ValueError, SyntaxError, Image.DecompressionBombError)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit.


class Unreadable(Exception):
    pass


def _open(entry: Entry) -> Image.Image:
    image = Image.open(entry.file if entry.member is None else io.BytesIO(entry.read()), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise ValueError(f"it has {image.width:,} by {image.height:,} pixels, and the limit is {MAX_PIXELS:,}")
    return image


def shape_of(entry: Entry) -> tuple[int, int, int] | None:
    """Height, width and channels, from the header alone."""
    try:
        with _open(entry) as image:
            return image.height, image.width, 1 if image.mode in _GREY else 3
    except _ERRORS:
        return None


def decode(entry: Entry, shape: tuple[int, int, int]) -> np.ndarray:
    try:
        with _open(entry) as opened:
            opened.draft(
                None, (2 * max(shape[:2]),) * 2
            )  # A JPEG decodes several times faster at a fraction of its size.
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):  # Pillow's own conversion would clip 16 bits to 8, and whiten the image.
                image = Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
            elif image.mode == "F":
                raise ValueError("its pixels are real numbers, whose range is not known; save it with 8 or 16 bits")
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return fitted(image, shape)
    except _ERRORS as error:
        cause = "it is not an image in a known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise Unreadable(f"{entry}: {cause}") from None


def fitted(image: Image.Image, shape: tuple[int, int, int]) -> np.ndarray:
    """Scaled to cover the shape, and cropped to its centre."""
    image = image.convert("L" if shape[2] == 1 else "RGB")
    return np.asarray(ImageOps.fit(image, (shape[1], shape[0]), Image.Resampling.BILINEAR)).reshape(shape)
