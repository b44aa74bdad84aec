"""Reading one video file with PyAV, to the frames that the ffmpeg program gives."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from PIL import Image

from . import pictures
from .entries import Entry
from .frame_pool import check_length, pool_indices

# Some of HMDB51's clips have titles that are not UTF-8. PyAV 19 accepts those by itself, and has dropped this option.
_LENIENT_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_PROBED_PACKETS = 32
# An AVI file may end in a packet or two that hold no picture, as HMDB51's do. They count as repeats of the last frame.
_AVI_PADDING = 2
_TOLERANT_TAIL = 0.05  # A recording that was broken off ends in a damaged packet, which is no reason to lose it.


class NotAVideo(Exception):
    pass


@dataclass(frozen=True)
class _Index:
    """What the container says of its video stream, before anything is decoded."""

    formats: list[str]
    packets: int
    hidden: int  # Needed to decode others, but not shown. Cutting a clip without re-encoding it leaves these.

    def allows(self, frames: int, packets: int) -> bool:
        """Whether that many frames are what that many packets should give."""
        return 0 <= packets - frames <= (_AVI_PADDING if "avi" in self.formats else 0)


def check(entry: Entry) -> bool:
    """Raises for what shows without decoding the whole clip. Returns whether the first release read it differently.

    That release took every packet for a frame, misread transport streams, and turned only MP4 files, and never
    mirrored them. The answer enters the dataset's fingerprint.
    """
    index = _read_index(entry)
    check_length(index.packets - index.hidden)
    probed = min(index.packets, _PROBED_PACKETS)
    orientations = [_orientation(frame) for frame in _decode(entry, index, limit=probed, strict=False)]
    if index.hidden or not index.allows(len(orientations), probed):
        count = sum(1 for _ in _decode(entry, index, strict=False))
        if count == 0:
            raise NotAVideo
        check_length(count)
        return True
    transposed, flip_rows, flip_columns = orientations[0]
    is_mirrored = (transposed + flip_rows + flip_columns) % 2 == 1
    is_turned = transposed or flip_rows or flip_columns
    return "mpegts" in index.formats or is_mirrored or (is_turned and "mov" not in index.formats)


def read_pool(entry: Entry, pool: int, size: int) -> np.ndarray:
    """Decodes from start to end, since seeking gives the wrong frame in many files."""
    index = _read_index(entry)
    expected = index.packets - index.hidden
    frames, count = _pick(entry, index, pool_indices(expected, pool).tolist(), size)
    if not index.allows(count, expected):
        check_length(count)
        frames, _ = _pick(entry, index, pool_indices(count, pool).tolist(), size)
    return np.stack(frames)


def _pick(entry: Entry, index: _Index, wanted: list[int], size: int) -> tuple[list[np.ndarray], int]:
    """The frames at these positions, and how many frames the clip has."""
    picked: list[np.ndarray] = []
    count = 0
    for frame in _decode(entry, index):
        if count in wanted:
            picked += [_as_pixels(frame, size)] * wanted.count(count)
        count += 1
    if count == 0:
        raise NotAVideo
    if len(picked) < len(wanted):
        picked += [_as_pixels(frame, size)] * (len(wanted) - len(picked))
    return picked, count


@contextmanager
def _open(entry: Entry) -> Iterator[tuple[InputContainer, VideoStream]]:
    with entry.open() as file:
        _check_whole(file, entry.size)
        file.seek(0)
        # With no protocol allowed, a playlist that is named like a clip cannot make FFmpeg open other files or URLs.
        options = {"protocol_whitelist": "none"}
        try:
            with av.open(file, "r", container_options=options, **_LENIENT_METADATA) as container:
                stream = container.streams.best("video")
                if not isinstance(stream, VideoStream) or stream.codec_context is None:
                    raise NotAVideo
                stream.codec_context.thread_count = 1
                yield container, stream
        except av.FFmpegError:
            raise NotAVideo from None


def _read_index(entry: Entry) -> _Index:
    with _open(entry) as (container, stream):
        hidden = [packet.is_discard for packet in container.demux(stream) if packet.size]
        return _Index(container.format.name.split(","), len(hidden), sum(hidden))


def _decode(entry: Entry, index: _Index, *, limit: int | None = None, strict: bool = True) -> Iterator[av.VideoFrame]:
    """Of the first `limit` packets. If `strict`, a damaged packet in the middle of the clip is an error.

    Those before the first frame never are: a clip that was cut between two keyframes starts with them.
    """
    tail = (index.packets - 1) * (1 - _TOLERANT_TAIL)
    has_begun = False
    with _open(entry) as (container, stream):
        packets = (packet for packet in container.demux(stream) if packet.size)
        for number, packet in enumerate(islice(packets, limit)):
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                if strict and has_begun and number < tail:
                    raise
                continue
            has_begun = has_begun or bool(frames)
            yield from frames
        yield from stream.decode(None)


def _orientation(frame: av.VideoFrame) -> tuple[bool, bool, bool]:
    """Whether to swap rows and columns, and then whether to reverse the rows and the columns. Phones ask for this."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False, False, False
    x_to_x, x_to_y, _, y_to_x, y_to_y = struct.unpack_from("5i", bytes(matrix))
    if abs(x_to_y) > abs(x_to_x):
        return True, x_to_y < 0, y_to_x < 0
    return False, y_to_y < 0, x_to_x < 0


def _as_pixels(frame: av.VideoFrame, size: int) -> np.ndarray:
    pixels = frame.reformat(format="rgb24", interpolation="BICUBIC").to_ndarray()  # As ffmpeg scales the colour planes.
    transposed, flip_rows, flip_columns = _orientation(frame)
    if transposed:
        pixels = pixels.swapaxes(0, 1)
    if flip_rows:
        pixels = pixels[::-1]
    if flip_columns:
        pixels = pixels[:, ::-1]
    return pictures.fitted(Image.fromarray(pixels), (size, size, 3))


def _check_whole(file: IO[bytes], size: int) -> None:
    """A truncated AVI decodes short with no error. AVI and MP4 are chains of blocks that each state their length."""
    head = file.read(8)
    is_avi = head.startswith(b"RIFF")
    if not is_avi and head[4:] != b"ftyp":
        return
    end = 0
    while end + 16 <= size:
        file.seek(end)
        header = file.read(16)
        length = _riff_length(header) if is_avi else _mp4_length(header)
        if length < 8:
            return
        end += length
    if end > size:
        raise ValueError(f"it is cut short, with {size:,} of its {end:,} bytes")


def _riff_length(header: bytes) -> int:
    """0 if no block starts here."""
    name, length = struct.unpack_from("<4sI", header)
    return length + 8 if name == b"RIFF" else 0


def _mp4_length(header: bytes) -> int:
    """0 if no block starts here, or if it runs to the end of the file."""
    length, name, long_length = struct.unpack(">I4sQ", header)
    if not name.isalnum():
        return 0
    return long_length if length == 1 else length
