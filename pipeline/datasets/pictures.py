"""Decoding one image as people have them, to plain bytes of one size."""

import io
import warnings
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from .entries import READ_ERRORS, Entry
from .source import FULL_RANGE, PixelRange

MAX_PIXELS = 100_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_GREY = frozenset({"1", "L", "LA", "I", "I;16", "I;16B", "I;16L", "F"})
_ERRORS = (*READ_ERRORS, ValueError, SyntaxError, Image.DecompressionBombError)

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit.


class Unreadable(Exception):
    pass


class Header(NamedTuple):
    shape: tuple[int, int, int]  # Height, width and channels.
    is_deep: bool  # Whether it has more than 8 bits a channel.


def _open(entry: Entry) -> ImageFile.ImageFile:
    image = Image.open(entry.file if entry.member is None else io.BytesIO(entry.read()), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise ValueError(f"it has {image.width:,} by {image.height:,} pixels, and the limit is {MAX_PIXELS:,}")
    return image


def read_header(entry: Entry) -> Header | None:
    """None if it cannot be read, which `decode` then explains."""
    try:
        with _open(entry) as image:
            channels = 1 if image.mode in _GREY else 3
            return Header((image.height, image.width, channels), _is_deep_grey(image) or _is_deep_colour(image))
    except _ERRORS:
        return None


def deep_extremes(entry: Entry) -> PixelRange | None:
    """The lowest and the highest value, if the image has more than 8 bits and can be read."""
    try:
        with _open(entry) as image:
            if _is_deep_grey(image):
                values = np.asarray(image)
                return PixelRange(int(values.min()), int(values.max()))
            if _is_deep_colour(image) and image.format == "PPM":
                return PixelRange(0, int(_deep_colour_values(entry, image).max()))
            if _is_deep_colour(image):  # Of these Pillow gives the upper byte, which is enough to tell the bit depth.
                return PixelRange(0, int(np.asarray(image)[..., :3].max()) * 256 + 255)
    except _ERRORS:
        pass
    return None


def decode(entry: Entry, shape: tuple[int, int, int], pixel_range: PixelRange = FULL_RANGE) -> np.ndarray:
    try:
        with _open(entry) as opened:
            if opened.mode == "F":
                raise ValueError("its pixels are real numbers, whose range is not known; save it with 8 or 16 bits")
            least_side = 2 * max(shape[:2])
            opened.draft(None, (least_side, least_side))  # A JPEG decodes several times faster at a smaller size.
            if pixel_range != FULL_RANGE and _is_deep_colour(opened):
                image = ImageOps.exif_transpose(_read_deep_colour(entry, opened, pixel_range))
            else:
                image = ImageOps.exif_transpose(opened)
            if _is_deep_grey(image):  # Pillow's own conversion would clip 16 bits to 8, and whiten the image.
                image = Image.fromarray(_to_bytes(np.asarray(image), pixel_range))
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
            return fitted(image, shape)
    except _ERRORS as error:
        cause = "it is not an image in a known format" if isinstance(error, Image.UnidentifiedImageError) else error
        raise Unreadable(f"{entry}: {cause}") from None


def _is_deep_grey(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def _is_deep_colour(image: ImageFile.ImageFile) -> bool:
    """Pillow opens these as if they had 8 bits. Only the arguments for its decoder tell, until the image is loaded."""
    if image.mode not in ("RGB", "RGBA") or image.format not in ("PNG", "TIFF", "PPM") or not image.tile:
        return False
    arguments = str(image.tile[0][3])
    return ";16" in arguments or (image.format == "PPM" and "65535" in arguments)


def _deep_colour_values(entry: Entry, opened: Image.Image) -> np.ndarray:
    import av  # Few datasets need it here.

    try:
        with av.open(io.BytesIO(entry.read()), "r", format=f"{opened.format}_pipe".lower()) as container:
            frame = next(container.decode(video=0))
            return frame.to_ndarray(format="rgba64le" if opened.mode == "RGBA" else "rgb48le")
    except (av.FFmpegError, StopIteration):
        raise ValueError("its 16-bit colours cannot be decoded; save it as a PNG file") from None


def _read_deep_colour(entry: Entry, opened: Image.Image, pixel_range: PixelRange) -> Image.Image:
    values = _deep_colour_values(entry, opened)
    image = Image.fromarray(_to_bytes(values[..., :3], pixel_range))
    if opened.mode == "RGBA":
        image.putalpha(Image.fromarray(_to_bytes(values[..., 3], FULL_RANGE)))
    image.getexif()[ExifTags.Base.Orientation] = opened.getexif().get(ExifTags.Base.Orientation, 1)
    return image


def _to_bytes(values: np.ndarray, pixel_range: PixelRange) -> np.ndarray:
    step = (pixel_range.white - pixel_range.black) / 255
    return ((values.astype(float) - pixel_range.black) / step).round().clip(0, 255).astype(np.uint8)


def fitted(image: Image.Image, shape: tuple[int, int, int]) -> np.ndarray:
    """Scaled to cover the shape, and cropped to its centre."""
    image = image.convert("L" if shape[2] == 1 else "RGB")
    return np.asarray(ImageOps.fit(image, (shape[1], shape[0]), Image.Resampling.BILINEAR)).reshape(shape)
