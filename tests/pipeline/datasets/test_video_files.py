"""Clips as cameras, phones, browsers and editors write them. Each frame's brightness gives its number."""

import hashlib
import shutil
import struct
import subprocess
from contextlib import closing
from fractions import Fraction

import av
import numpy as np
import pytest

from onmar.pipeline.datasets import clips, video_files
from onmar.pipeline.datasets.decoder import Decoder
from onmar.pipeline.datasets.entries import list_entries
from onmar.pipeline.datasets.frame_pool import pool_indices

FRAMES, SIDE, STEP, KEYFRAME_EVERY = 40, 64, 5, 20
X264 = {"x264-params": f"keyint={KEYFRAME_EVERY}:scenecut=0:bframes=0", "qp": "5"}


def encode(path, codec="libx264", options=X264, times=range(FRAMES), **container_options):
    if codec not in av.codecs_available:
        pytest.skip(f"this build of PyAV lacks {codec}")
    with av.open(str(path), "w", **container_options) as container:
        stream = container.add_stream(codec, rate=10, options=options, width=SIDE, height=SIDE, pix_fmt="yuv420p")
        for number, time in enumerate(times):
            pixels = np.full((SIDE, SIDE, 3), STEP * number, np.uint8)
            pixels[:8, :16] = 255  # Shows how the frame is turned.
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = time, Fraction(1, 10)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def cut(path, start, keep_earlier_packets):
    """Without re-encoding. ffmpeg keeps the packets back to the keyframe, and marks them as not to be shown."""
    with av.open(str(encode(path.with_name("whole.mp4")))) as whole, av.open(str(path), "w") as container:
        stream = container.add_stream_from_template(whole.streams.video[0])
        for packet in whole.demux():
            if packet.size:
                shift = int(Fraction(start, 10) / packet.time_base)
                packet.pts, packet.dts, packet.stream = packet.pts - shift, packet.dts - shift, stream
                if keep_earlier_packets or packet.pts >= 0:
                    container.mux(packet)
    return path


def turned(path, *matrix):
    content = bytearray(encode(path).read_bytes())
    first, second, third, fourth = (value << 16 for value in matrix)
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, first, second, 0, third, fourth)
    path.write_bytes(content)
    return path


# By file name: how to write it, the numbers of the frames that it shows, and whether the first release misread it.
KINDS = {
    "plain.mp4": (encode, range(FRAMES), False),
    "trimmed.mp4": (lambda path: cut(path, 13, True), range(13, FRAMES), True),
    "between-keyframes.mkv": (lambda path: cut(path, 7, False), range(KEYFRAME_EVERY, FRAMES), True),
    "av1.mp4": (lambda path: encode(path, "libsvtav1", {"crf": "5", "svtav1-params": "lp=1"}), range(FRAMES), False),
    "recorded.webm": (
        lambda path: encode(path, "libvpx", {"b": "2M"}, container_options={"live": "1"}),
        range(FRAMES),
        False,
    ),
    "camcorder.MTS": (lambda path: encode(path, format="mpegts"), range(FRAMES), True),
    "broadcast.ts": (encode, range(FRAMES), True),
    "variable-rate.mp4": (lambda path: encode(path, times=[*range(20), *range(20, 120, 5)]), range(FRAMES), False),
    "quarter-turn.mp4": (lambda path: turned(path, 0, 1, -1, 0), range(FRAMES), False),
    "mirrored.mp4": (lambda path: turned(path, -1, 0, 0, 1), range(FRAMES), True),
}


@pytest.fixture(scope="module")
def decoder():
    with closing(Decoder()) as started:
        yield started


@pytest.mark.parametrize("name", KINDS)
def test_a_clip_gives_the_frames_that_it_shows(tmp_path, decoder, name):
    write, shown, was_misread = KINDS[name]
    (clip,) = clips.clips_among(list_entries(write(tmp_path / name))).values()
    numbers = np.round(decoder.frames(clip, 16, SIDE)[:, 24:40, 24:40].mean(axis=(1, 2, 3)) / STEP)
    assert numbers.tolist() == [shown[index] for index in pool_indices(len(shown), 16)]

    content = (tmp_path / name).read_bytes()
    ends = content[: 2**16] + content[-(2**16) :]
    first_release = hashlib.blake2b(f"[{len(content)}]".encode() + 2 * ends, digest_size=16)
    assert (clips.digest_of(clip, decoder).tobytes() != first_release.digest()) == was_misread


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
@pytest.mark.parametrize("name", ["trimmed.mp4", "between-keyframes.mkv", "variable-rate.mp4", "quarter-turn.mp4"])
def test_the_frames_are_ffmpegs(tmp_path, name):
    path = KINDS[name][0](tmp_path / name)
    command = ["ffmpeg", "-i", path, "-vsync", "passthrough", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    theirs = np.frombuffer(subprocess.run(command, capture_output=True, check=True).stdout, np.uint8)
    theirs = theirs.reshape(-1, SIDE, SIDE, 3).astype(int)
    ours = video_files.read_pool(list_entries(path)[0], 16, SIDE)
    assert np.abs(ours - theirs[pool_indices(len(theirs), 16)]).max() <= 2


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), lambda frame: np.rot90(frame, -1)),
        ((-1, 0, 0, -1), lambda frame: np.rot90(frame, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((0, 1, 1, 0), lambda frame: frame.swapaxes(0, 1)),
    ],
)
def test_a_phones_clip_is_turned_upright(tmp_path, matrix, turn):
    stored, shown = (
        video_files.read_pool(list_entries(path)[0], 10, SIDE)[0]
        for path in (encode(tmp_path / "stored.mp4"), turned(tmp_path / "shown.mp4", *matrix))
    )
    assert np.array_equal(shown, turn(stored))


def test_colours_follow_the_standard_that_the_clip_declares(tmp_path):
    red_in_bt709 = np.array([63, 102, 240], np.uint8)[:, None, None] * np.ones((SIDE, SIDE), np.uint8)
    with av.open(str(tmp_path / "hd.mp4"), "w") as container:
        options = {"x264-params": "colormatrix=bt709", "qp": "1"}
        stream = container.add_stream("libx264", rate=10, options=options, width=SIDE, height=SIDE, pix_fmt="yuv444p")
        for _ in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(red_in_bt709, "yuv444p")))
        container.mux(stream.encode())
    pixel = video_files.read_pool(list_entries(tmp_path / "hd.mp4")[0], 10, SIDE)[0, 9, 9]
    assert pixel.tolist() == pytest.approx([255, 0, 0], abs=2)


def test_a_title_that_is_not_utf_8_does_no_harm(tmp_path):
    path = encode(tmp_path / "old.avi", "mpeg4", {})
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert len(video_files.read_pool(list_entries(path)[0], 10, SIDE)) == 10


def test_a_playlist_named_like_a_clip_is_not_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "other.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(video_files.NotAVideo):
        video_files.check(list_entries(tmp_path / "list.mp4")[0])
