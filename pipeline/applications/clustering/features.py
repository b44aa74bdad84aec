"""The `features` gene: the spaces that images are clustered in, each fitted on train alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.randomness import seed_from

_FIT_ROWS = 5000
_CHUNK_VALUES = 200_000
_CELLS = 7
_ORIENTATIONS = 9


def pixels(images: np.ndarray) -> np.ndarray:
    return images.reshape(len(images), -1).astype(np.float32)


def directions(embeddings: np.ndarray) -> np.ndarray:
    rows = embeddings.astype(np.float32)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))


def gradient_histograms(images: np.ndarray) -> np.ndarray:
    """Gradient strength by orientation in each cell of a grid, scaled to unit length after a square root."""
    count, height, width, channels = images.shape
    down, across = np.gradient(sum(images[..., channel].astype(np.float32) for channel in range(channels)), axis=(1, 2))
    turns = np.arctan2(down, across) * np.float32(_ORIENTATIONS / np.pi) + np.float32(_ORIENTATIONS + 0.5)
    orientation = (np.arange(3 * _ORIENTATIONS) % _ORIENTATIONS)[turns.astype(np.uint8)]
    side = min(_CELLS, height // 2, width // 2)
    cell = (np.arange(height) * side // height)[:, None] * side + np.arange(width) * side // width
    length = side * side * _ORIENTATIONS
    slot = np.arange(count)[:, None, None] * length + (cell * _ORIENTATIONS + orientation)
    strength = np.sqrt(down * down + across * across)
    histograms = np.bincount(slot.ravel(), strength.ravel(), count * length).reshape(count, length)
    return np.sqrt(histograms / (histograms.sum(axis=1, keepdims=True) + 1e-9)).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    """Linear maps of one description of an image, each centred and scaled to a mean variance of one."""

    source: np.ndarray  # The dataset's images, or a backbone's embeddings of them.
    describe: Callable[[np.ndarray], np.ndarray]
    mean: np.ndarray
    matrices: dict[str, np.ndarray]
    of_train: dict[str, np.ndarray] | None  # Known already, if it was fitted on the whole of train.

    def apply(self, fold: Fold, part: Part) -> dict[str, np.ndarray]:
        if part == "train" and self.of_train:
            return self.of_train
        blocks: dict[str, list[np.ndarray]] = {name: [] for name in self.matrices}
        for chunk in _chunks(self.source, fold.rows[part]):
            centred = self.describe(chunk) - self.mean
            for name, matrix in self.matrices.items():
                blocks[name].append(centred @ matrix)
        return {name: np.concatenate(found) for name, found in blocks.items()}


FEATURES = ("pca", "whitened-pca", "gradient-histograms", "random-projection")


def projected(name: str, source: np.ndarray, mean: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """New images in the space of that name. For a backbone's, `source` holds its embeddings of them."""
    describe = gradient_histograms if name == "gradient-histograms" else pixels if name in FEATURES else directions
    return np.concatenate([(describe(chunk) - mean) @ matrix for chunk in _chunks(source, np.arange(len(source)))])


def fit_projections(fold: Fold, dimensions: int, rng: np.random.Generator) -> list[Projection]:
    sample = np.sort(rng.permutation(fold.rows["train"])[:_FIT_ROWS])

    def fit(
        source: np.ndarray,
        describe: Callable[[np.ndarray], np.ndarray],
        maps: Callable[[np.ndarray], dict[str, np.ndarray]],
    ) -> Projection:
        rows = np.concatenate([describe(chunk) for chunk in _chunks(source, sample)])
        mean = rows.mean(axis=0)
        rows -= mean
        matrices = maps(rows)
        mapped = {}
        for name, matrix in matrices.items():
            unscaled = rows @ matrix
            spread = np.std(unscaled) + 1e-12
            matrices[name] = matrix / spread
            mapped[name] = unscaled / spread
        return Projection(source, describe, mean, matrices, mapped if len(rows) == len(fold.rows["train"]) else None)

    def of_pixels(rows: np.ndarray) -> dict[str, np.ndarray]:
        axes, spreads = _principal_axes(rows, dimensions, rng)
        random = rng.standard_normal((rows.shape[1], dimensions), dtype=np.float32)
        return {"pca": axes, "whitened-pca": axes / spreads, "random-projection": random}

    def reduced(name: str) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
        return lambda rows: {name: _principal_axes(rows, dimensions, rng)[0]}

    return [
        fit(fold.dataset.inputs, pixels, of_pixels),
        fit(fold.dataset.inputs, gradient_histograms, reduced("gradient-histograms")),
        *(fit(embeddings, directions, reduced(backbone)) for backbone, embeddings in fold.dataset.extracted.items()),
    ]


def _principal_axes(rows: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    _, spreads, axes = randomized_svd(rows, min(count, *rows.shape), n_iter=2, random_state=seed_from(rng))
    real = spreads >= 1e-4 * spreads[0]  # Whitening would blow rounding errors up into features.
    return axes[real].T, spreads[real] + np.float32(1e-12)


def _chunks(source: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    size = max(1, _CHUNK_VALUES // source[0].size)
    return (np.asarray(source[rows[start : start + size]]) for start in range(0, len(rows), size))
