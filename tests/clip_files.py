"""Small video files for tests, written by PyAV."""

import av
import numpy as np


def write_clip(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as container:
        stream = container.add_stream("mpeg4", rate=25)
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())
    return path


def tinted(colour, seed, count=14):
    blocks = np.random.default_rng(seed).integers(90, size=(count, 4, 6, 3)) + 160 * np.eye(3)[colour]
    return blocks.repeat(8, axis=1).repeat(8, axis=2).astype(np.uint8)


def class_folders(root, each=10):
    for colour, name in enumerate(["red", "green"]):
        for number in range(each):
            write_clip(root / name / f"-{name} #{number} (a&b).avi", tinted(colour, number))
    return root
