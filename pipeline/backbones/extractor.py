"""Extracting one shard: each clip is decoded once, and goes through every backbone that still lacks it."""

import json
from functools import cached_property
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from ..common.devices import device_named
from ..datasets import pictures
from ..datasets.decoder import Clip, Decoder
from ..datasets.entries import Entry
from ..datasets.integrity import read_cached
from .extraction import PROBLEM_BYTES, THUMBNAIL, Extraction
from .networks import Backbone, load_backbone

_AT_ONCE = 8  # Frames. On one core, larger batches fall out of the cache and run slower.
_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_WHITE = np.array([0.19783, 0.46832])  # u' and v' of D65.


def luv(colours: np.ndarray) -> np.ndarray:
    """CIE L*u*v* from sRGB bytes, along the last axis."""
    shares = colours / 255
    xyz = np.where(shares > 0.04045, ((shares + 0.055) / 1.055) ** 2.4, shares / 12.92) @ _TO_XYZ.T
    height = xyz[..., 1:2]
    lightness = np.where(height > 216 / 24389, 116 * np.cbrt(height) - 16, 24389 / 27 * height)
    chroma = xyz[..., :2] * [4, 9] / (xyz @ [1, 15, 3] + 1e-12)[..., None]
    return np.concatenate([lightness, 13 * lightness * (chroma - _WHITE)], axis=-1)


def colours_of(frames: np.ndarray) -> np.ndarray:
    small = functional.adaptive_avg_pool2d(torch.tensor(frames).permute(0, 3, 1, 2).float(), THUMBNAIL)
    return luv(small.permute(0, 2, 3, 1).numpy()).reshape(len(frames), -1)


class Extractor:
    """Keeps its backbones and its decoder from shard to shard."""

    def __init__(self, extraction: Extraction) -> None:
        self._extraction = extraction
        self._decoder = Decoder(extraction.dataset.pixel_range)
        self._device = device_named(extraction.settings.device_name())
        self._backbones: dict[str, Backbone] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._decoder.close()

    def run(self, shard: int) -> None:
        extraction = self._extraction
        arrays = extraction.lacking(shard)
        if arrays:
            found = self.extract(extraction.shards[shard], arrays)
            for array in arrays:
                extraction.write(array, shard, found[array])
        extraction.join()

    def extract(self, rows: np.ndarray, arrays: list[str]) -> dict[str, np.ndarray]:
        pools, problems = zip(*map(self._pool, rows), strict=True)
        return self.describe(np.stack(pools), arrays) | {"problems": np.array(problems)}

    def describe(self, frames: np.ndarray, arrays: list[str]) -> dict[str, np.ndarray]:
        """`frames` holds a pool for each example."""
        found = {"frames": frames}
        if "colours" in arrays:
            found["colours"] = np.stack([colours_of(pool) for pool in frames])
        for name in (array for array in arrays if array in self._extraction.weights):
            backbone = self.backbone(name)
            describe = backbone.of_every_stage if self._extraction.settings.pools_stages() else backbone
            with torch.inference_mode():
                chunks = torch.from_numpy(frames).flatten(0, 1).split(_AT_ONCE)
                features = torch.cat([describe(chunk.to(self._device)) for chunk in chunks])
            found[name] = features.clamp(-6e4, 6e4).cpu().numpy()  # They are stored as float16.
        return found

    def backbone(self, name: str) -> Backbone:
        if name not in self._backbones:
            weights, settings = self._extraction.weights[name], self._extraction.settings
            self._backbones[name] = load_backbone(name, weights, settings.resized_for(name)).to(self._device)
        return self._backbones[name]

    @cached_property
    def _clips(self) -> list[list[list[object]]]:
        return read_cached(self._extraction.dataset.folder / "clips.json", lambda path: json.loads(path.read_bytes()))

    def pool_of(self, example: np.ndarray | Clip) -> np.ndarray:
        """Of a clip's files; or of an image or a made-up clip, which the cache holds whole."""
        size = self._extraction.settings.input_size
        count = self._extraction.frames or 1
        if not isinstance(example, np.ndarray):
            return self._decoder.frames(example, count, size)
        is_image = example.ndim == 3
        frames = example[None] if is_image else example[np.linspace(0, len(example) - 1, count).astype(int)]
        return np.stack([pictures.fitted(Image.fromarray(frame.squeeze()), (size, size, 3)) for frame in frames])

    def _pool(self, row: int) -> tuple[np.ndarray, bytes]:
        """With the reason why it could not be decoded, which is empty as a rule."""
        example = self._extraction.dataset.inputs[row]
        if example.ndim == 1:  # Only the digest of a clip.
            example = [Entry._make(entry) for entry in self._clips[row]]
        try:
            return self.pool_of(example), b""
        except pictures.Unreadable as problem:
            size = self._extraction.settings.input_size
            blank = np.zeros((self._extraction.frames or 1, size, size, 3), np.uint8)
            return blank, str(problem).encode(errors="replace")[-PROBLEM_BYTES:]


def extract_shards(extraction: Extraction, shards: list[int]) -> None:
    with Extractor(extraction) as extractor:
        for shard in shards:
            extractor.run(shard)
