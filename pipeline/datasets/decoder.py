"""Decoding clips in a process of its own, so that one which hangs or crashes the decoder costs only itself."""

import ctypes
import io
import os
import pickle
import select
import signal
import struct
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np
from PIL import Image

from . import pictures
from .entries import IMAGE_SUFFIXES, READ_ERRORS, Entry
from .pictures import Unreadable

MIN_FRAMES = 10  # As many as a design can have segments.
_PATIENCE = 60  # Seconds for a clip, and ten more for each megabyte.
Clip = Sequence[Entry]  # One video file, or its frames as images.


def pool_indices(frames: int, pool: int) -> np.ndarray:
    """The middle of each of `pool` equal stretches."""
    return (2 * np.arange(pool) + 1) * frames // (2 * pool)


class Decoder:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def check(self, clip: Clip) -> None:
        """Raises Unreadable for what shows without decoding more than one frame."""
        self._ask(clip, 0, 0)

    def frames(self, clip: Clip, pool: int, size: int) -> np.ndarray:
        """The pool of frames, each scaled and cropped to a square: frame, row, column, channel."""
        return self._ask(clip, pool, size)

    def _ask(self, clip: Clip, pool: int, size: int) -> Any:
        if self._process is None:
            # In a session of its own, or a scheduler's warning to the task would look like a crash.
            command = [sys.executable, "-P", "-m", __name__]
            self._process = subprocess.Popen(
                command, stdin=-1, stdout=-1, stderr=subprocess.DEVNULL, start_new_session=True
            )
            self._receive(self._process, 600, "the video decoder", OSError)
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # It has died, which the answer shows.
            _send(self._process.stdin, (clip, pool, size))
        answer = self._receive(
            self._process, _PATIENCE + sum(entry.size for entry in clip) / 1e5, name_of(clip), Unreadable
        )
        if isinstance(answer, str):
            raise Unreadable(answer)
        return answer

    def _receive(self, process: "subprocess.Popen[bytes]", seconds: float, what: str, failure: type[Exception]) -> Any:
        assert process.stdout is not None
        cause = "it crashed the decoder"
        try:
            if select.select([process.stdout], [], [], seconds)[0]:
                return pickle.load(process.stdout)
            cause = f"the decoder was still at it after {seconds:.0f} s"
        except (EOFError, pickle.UnpicklingError):
            if process.wait() == -signal.SIGKILL:  # Not the clip's doing, so it must not be dropped for it.
                failure, cause = OSError, "the decoder was killed, most often for lack of memory"
        self.close()
        raise failure(f"{what}: {cause}")


def name_of(clip: Clip) -> str:
    return str(clip[0]) if clip[0].suffix not in IMAGE_SUFFIXES else f"the frames beside {clip[0]}"


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _decode(clip: Clip, pool: int, size: int) -> np.ndarray | None:
    shape, entry = (size, size, 3), clip[0]
    if entry.suffix in IMAGE_SUFFIXES:
        _check_length(len(clip))
        if not pool:
            pictures.decode(entry, (8, 8, 3))
            return None
        return np.stack([pictures.decode(clip[index], shape) for index in pool_indices(len(clip), pool)])
    import decord

    with open(entry.file, "rb") if entry.member is None else io.BytesIO(entry.read()) as file:  # noqa: PTH123
        _check_whole(file, entry.size)
        file.seek(0)
        reader = decord.VideoReader(entry.file if entry.member is None else file, num_threads=1)
    _check_length(len(reader))
    if not pool:
        reader.next()
        return None
    # In sequence: on many clips, decord's seeking silently gives other frames than those asked for.
    wanted, frames = pool_indices(len(reader), pool).tolist(), []
    for index in range(wanted[-1] + 1):
        frame = reader.next()
        if index in wanted:
            frames += [pictures.fitted(Image.fromarray(frame.asnumpy()), shape)] * wanted.count(index)
    return np.stack(frames)


def _check_length(frames: int) -> None:
    if frames < MIN_FRAMES:
        raise ValueError(f"it is too short, with {frames} of the {MIN_FRAMES} frames needed")


def _check_whole(file: IO[bytes], size: int) -> None:
    """A truncated AVI decodes short with no error. AVI and MP4 are chains of blocks that each state their length."""
    head, end = file.read(8), 0
    avi = head.startswith(b"RIFF")
    while (avi or head[4:] == b"ftyp") and end + 16 <= size:
        file.seek(end)
        block = file.read(16)
        length = struct.unpack("<I", block[4:8])[0] + 8 if avi else struct.unpack(">I", block[:4])[0]
        length = struct.unpack(">Q", block[8:])[0] if length == 1 else length
        if length < 8 or not (block.startswith(b"RIFF") if avi else block[4:8].isalnum()):
            return
        end += length
    if end > size:
        raise ValueError(f"it is cut short, with {size:,} of its {end:,} bytes")


def _serve() -> None:
    for number in (signal.SIGTERM, signal.SIGUSR2):  # It ends with its parent, which may first want to finish a clip.
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG, for a decoder that hangs.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever the decoder prints must not get into the answers.
    import decord

    _send(answers, None)
    while True:
        clip, pool, size = pickle.load(sys.stdin.buffer)
        try:
            _send(answers, _decode(clip, pool, size))
        except Unreadable as problem:
            _send(answers, str(problem))
        except ValueError as error:
            _send(answers, f"{name_of(clip)}: {error}")
        except (*READ_ERRORS, StopIteration, decord.DECORDError):
            _send(answers, f"{name_of(clip)}: it is damaged, or is not a video")


if __name__ == "__main__":
    _serve()
