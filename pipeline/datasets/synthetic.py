"""Made-up clips of a moving shape, so that the demo needs no download. They say nothing about real video."""

import numpy as np

from .source import Batch, Source, single

_SIDE = 32
_FRAMES = 16
_HIDDEN_FRAMES = 6
_CLIPS_PER_SHAPE = 40
_SHAPES = {
    "disc": lambda down, across: np.hypot(down, across) < 8,
    "column": lambda down, across: (abs(down) < 12) & (abs(across) < 3),
    "bar": lambda down, across: (abs(down) < 3) & (abs(across) < 12),
}


def source() -> Source:
    rng = np.random.default_rng(0)
    labels = [name for name in _SHAPES for _ in range(_CLIPS_PER_SHAPE)]
    clips = np.stack([_clip(name, rng) for name in labels])
    return Source(len(labels), lambda: [Batch(clips, single(labels))])


def _clip(shape: str, rng: np.random.Generator) -> np.ndarray:
    """The shape is out of sight for a stretch, so that the choice of keyframes matters."""
    path = np.linspace(rng.uniform(11, 21, 2), rng.uniform(11, 21, 2), _FRAMES)
    down, across = np.indices((_SIDE, _SIDE))[:, None] - path.T[:, :, None, None]
    inside = _SHAPES[shape](down, across)
    hidden_from = rng.integers(_FRAMES - _HIDDEN_FRAMES)
    inside[hidden_from : hidden_from + _HIDDEN_FRAMES] = False
    frames = np.where(inside[..., None], rng.uniform(170, 240, 3), rng.uniform(30, 70, 3))
    return (frames + rng.normal(0, 6, frames.shape)).clip(0, 255).astype(np.uint8)
