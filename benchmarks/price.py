"""The price of the paper's grid.

These are the core-hours that `onmar plan --estimate` gives for the shipped experiment `paper`, with shared work counted
once. A range runs from gates that always keep the design to gates that always search. Each dataset is replaced by
synthetic data with the same number of examples, image size and number of classes, and the backbones have random
weights. The synthetic clips are tiny, so the time to decode real video is left out.

The estimate times a few timesteps with a small population, in CPU time, and extrapolates. The grid itself has never
been run. A CNN's cost depends on which architectures win later in a run, so read the total as an order of magnitude.
It also depends strongly on the CPU, so run `onmar plan paper --estimate` on your own cluster. Most of the cost is the
CNN on the three datasets of photographs, which are cached at 64 by 64 pixels.
"""

import io
import json
import os
import tomllib
import zipfile
from collections.abc import Iterator
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from PIL import Image

from .harness import experiment, onmar, table


class Shape(NamedTuple):
    examples: int
    classes: int
    side: int  # In pixels, as onmar caches the dataset.
    channels: int = 3
    clips: bool = False


SHAPES = {
    "mnist": Shape(70_000, 10, 28, channels=1),
    "fashion-mnist": Shape(70_000, 10, 28, channels=1),
    "cifar10": Shape(60_000, 10, 32),
    "cifar100": Shape(60_000, 100, 32),
    "mosquito": Shape(1_404, 2, 64),
    "isic-melanoma": Shape(33_126, 2, 64),
    "fruitsgb": Shape(12_000, 12, 64),
    "hmdb51": Shape(6_766, 51, 32, clips=True),
    "lmtd": Shape(4_021, 9, 32, clips=True),
    "ucf101": Shape(13_320, 101, 32, clips=True),
}
_FRAMES = 16


def _images(shape: Shape, count: int) -> Iterator[np.ndarray]:
    """The classes take turns. Each has a pattern of 4 by 4 blocks, and every image adds noise to it."""
    rng = np.random.default_rng(0)
    blocks = rng.integers(128, size=(shape.classes, 4, 4, shape.channels), dtype=np.uint8)
    patterns = blocks.repeat(shape.side // 4, axis=1).repeat(shape.side // 4, axis=2)
    for number in range(count):
        pattern = patterns[number % shape.classes]
        yield pattern + rng.integers(128, size=pattern.shape, dtype=np.uint8)


def _write_images(path: Path, shape: Shape) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for number, pixels in enumerate(_images(shape, shape.examples)):
            file = io.BytesIO()
            Image.fromarray(pixels.squeeze()).save(file, "PPM")
            archive.writestr(f"class{number % shape.classes}/{number}.ppm", file.getvalue())


def _write_clips(folder: Path, shape: Shape) -> None:
    """All clips are links to one file, since the estimate times the search on random features."""
    original = folder.with_suffix(".avi")
    with av.open(str(original), "w") as container:
        stream = container.add_stream("mpeg4", rate=25)
        stream.width = stream.height = shape.side
        for pixels in _images(shape, _FRAMES):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    for number in range(shape.examples):
        clip = folder / f"class{number % shape.classes}" / f"{number}.avi"
        clip.parent.mkdir(parents=True, exist_ok=True)
        clip.hardlink_to(original)


@cache
def _stand_in(scratch: Path, shape: Shape) -> Path:
    path = scratch / "-".join(map(str, shape))
    if shape.clips:
        _write_clips(path, shape)
        return path
    _write_images(path.with_suffix(".zip"), shape)
    return path.with_suffix(".zip")


def _toml_lines(keys: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in keys.items():
        if isinstance(value, dict):
            yield from _toml_lines(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value)}\n"


def _one_pair(paper: dict[str, Any], application: str, dataset: str, path: Path) -> str:
    """The paper's experiment, cut down to one application on the stand-in for one dataset."""
    settings = paper["applications"][application] | {"datasets": ["stand-in"]}
    if "backbones" in settings:
        settings["weights"] = dict.fromkeys(settings["backbones"], "random")
    source = paper.get("datasets", {}).get(dataset, {}) | {"path": str(path)}
    return "".join(_toml_lines(paper | {"applications": {application: settings}, "datasets": {"stand-in": source}}))


@cache  # MNIST and Fashion-MNIST have the same shape, and are measured once.
def _core_hours(scratch: Path, text: str) -> np.ndarray:
    output = onmar("plan", experiment(scratch, text), "--estimate", "--json").output
    return np.array(json.loads(output)["estimate"]["core_hours"])


def _rounded(hours: np.ndarray) -> str:
    """To two significant digits."""
    return " to ".join(f"{float(f'{end:.2g}'):,.0f}" for end in hours)


def measure(scratch: Path) -> str:
    paper = tomllib.loads((resources.files("onmar.experiments") / "paper.toml").read_text())
    scratch.mkdir(parents=True, exist_ok=True)
    users_cache = os.environ.get("ONMAR_CACHE", "")
    os.environ["ONMAR_CACHE"] = str(scratch / "cache")
    rows = []
    total = np.zeros(2)
    for application, settings in paper["applications"].items():
        hours = {}
        for dataset in settings["datasets"]:
            text = _one_pair(paper, application, dataset, _stand_in(scratch, SHAPES[dataset]))
            hours[dataset] = _core_hours(scratch, text)
            print(f"{application}, {dataset}: {_rounded(hours[dataset])} core-hours", flush=True)
        together = np.sum(list(hours.values()), axis=0)
        rows.append([application, len(hours), _rounded(together)])
        total += together
    os.environ["ONMAR_CACHE"] = users_cache
    rows.append(["the whole grid", sum(row[1] for row in rows), _rounded(total)])
    return table(["application", "datasets", "core-hours"], rows)
