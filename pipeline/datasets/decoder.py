"""Decoding clips in a process of its own, so that one which hangs or crashes the decoder costs only itself."""

import ctypes
import os
import pickle
import select
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import numpy as np

from . import pictures
from .entries import IMAGE_SUFFIXES, READ_ERRORS, Entry
from .frame_pool import check_length, pool_indices
from .pictures import Unreadable
from .source import FULL_RANGE, PixelRange

_PATIENCE = 60  # Seconds for a clip.
_PATIENCE_PER_MEGABYTE = 10
_START_SECONDS = 600
Clip = Sequence[Entry]  # One video file, or its frames as images.


class _NoAnswer(Exception):
    pass


class Decoder:
    def __init__(self, pixel_range: PixelRange = FULL_RANGE) -> None:
        self._pixel_range = pixel_range
        self._process: subprocess.Popen[bytes] | None = None

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def check(self, clip: Clip) -> bool:
        """Raises Unreadable for what shows at a glance. Returns whether the first release gave it other frames."""
        return self._ask(clip, 0, 0)

    def frames(self, clip: Clip, pool: int, size: int) -> np.ndarray:
        """The pool of frames, each scaled and cropped to a square: frame, row, column, channel."""
        return self._ask(clip, pool, size)

    def _ask(self, clip: Clip, pool: int, size: int) -> Any:
        process = self._process or self._start()
        assert process.stdin is not None
        with suppress(BrokenPipeError):  # It has died, which the answer shows.
            _send(process.stdin, (clip, pool, size, self._pixel_range))
        megabytes = sum(entry.size for entry in clip) / 1e6
        try:
            answer = self._receive(process, _PATIENCE + _PATIENCE_PER_MEGABYTE * megabytes)
        except _NoAnswer as cause:
            raise Unreadable(f"{name_of(clip)}: {cause}") from None
        if isinstance(answer, str):
            raise Unreadable(answer)
        return answer

    def _start(self) -> "subprocess.Popen[bytes]":
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # Otherwise a scheduler's warning to the task would look like a crash.
        )
        try:
            self._receive(process, _START_SECONDS)
        except _NoAnswer:
            raise OSError("the video decoder did not start; `onmar doctor` checks that PyAV is installed") from None
        return process

    def _receive(self, process: "subprocess.Popen[bytes]", seconds: float) -> Any:
        assert process.stdout is not None
        is_ready, _, _ = select.select([process.stdout], [], [], seconds)
        if not is_ready:
            self.close()
            raise _NoAnswer(f"the decoder was still at it after {seconds:.0f} s")
        try:
            return pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = process.wait()
            self.close()
        if status == -signal.SIGKILL:  # Not the clip's doing, so it must not be dropped for it.
            raise OSError("the video decoder was killed, most often for lack of memory")
        raise _NoAnswer("it crashed the decoder")


def is_frame_folder(clip: Clip) -> bool:
    return clip[0].suffix in IMAGE_SUFFIXES


def name_of(clip: Clip) -> str:
    return f"the frames beside {clip[0]}" if is_frame_folder(clip) else str(clip[0])


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _read_frame_folder(clip: Clip, pool: int, size: int, pixel_range: PixelRange) -> np.ndarray | bool:
    check_length(len(clip))
    if not pool:
        pictures.decode(clip[0], (8, 8, 3))
        return pixel_range != FULL_RANGE
    return np.stack([pictures.decode(clip[at], (size, size, 3), pixel_range) for at in pool_indices(len(clip), pool)])


def _serve() -> None:
    """Answers each request with frames, with the result of a check if it asks for none, or with a message."""
    for number in (signal.SIGTERM, signal.SIGUSR2):  # It ends with its parent, which may first want to finish a clip.
        signal.signal(number, signal.SIG_IGN)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG, for a decoder that hangs.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever the decoder prints must not get into the answers.
    from . import video_files  # Only this process loads FFmpeg.

    _send(answers, None)
    while True:
        clip, pool, size, pixel_range = pickle.load(sys.stdin.buffer)
        try:
            if is_frame_folder(clip):
                _send(answers, _read_frame_folder(clip, pool, size, pixel_range))
            elif pool:
                _send(answers, video_files.read_pool(clip[0], pool, size))
            else:
                _send(answers, video_files.check(clip[0]))
        except Unreadable as problem:
            _send(answers, str(problem))
        except ValueError as error:
            _send(answers, f"{name_of(clip)}: {error}")
        except (*READ_ERRORS, video_files.NotAVideo):
            _send(answers, f"{name_of(clip)}: it is damaged, or is not a video")


if __name__ == "__main__":
    _serve()
