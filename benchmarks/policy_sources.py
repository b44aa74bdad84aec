"""What the shipped policies learn from: real and generated images, in several sizes and sets of classes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from onmar.pipeline.engine.randomness import stream

from . import generated_images
from .harness import experiment, problems_of, shared_data, whole_data


class Source(NamedTuple):
    base: str
    classes: int
    images: int
    side: int  # In pixels.
    disorder: float = 1.0  # Of generated images.

    @property
    def name(self) -> str:
        """It begins with the name of its base, which makes the two relatives."""
        return f"{self.base}-{self.classes}x{self.side}"


SOURCES = [
    Source("digits", 10, 1700, 8),
    Source("digits", 6, 900, 12),
    Source("digits", 8, 1200, 16),
    Source("fashion-mnist", 10, 2000, 28),
    Source("fashion-mnist", 10, 1500, 14),
    Source("fashion-mnist", 7, 1000, 20),
    Source("fashion-mnist", 4, 900, 12),
    Source("cifar10", 10, 2000, 16),
    Source("cifar10", 5, 1000, 32),
    Source("cifar10", 3, 900, 12),
    Source("fruit", 8, 698, 16),
    Source("fruit", 5, 698, 24),
    Source("strokes", 10, 2000, 16, 0.8),
    Source("strokes", 8, 1000, 28, 1.0),
    Source("strokes", 20, 1500, 14, 0.7),
    Source("strokes", 12, 1200, 10, 0.6),
    Source("silhouettes", 10, 1500, 16, 0.8),
    Source("silhouettes", 6, 900, 24, 1.2),
    Source("gratings", 10, 1200, 16, 1.0),
    Source("scenes", 10, 1500, 16, 1.0),
    Source("scenes", 15, 1200, 12, 0.7),
    # The benchmarks hold these two out. Leave them aside while you choose the rule or its inputs.
    Source("mnist", 10, 2000, 28),
    Source("mnist", 10, 1500, 14),
    Source("mnist", 6, 1000, 20),
    Source("cifar100", 10, 1000, 16),
    Source("cifar100", 20, 1500, 20),
]


def written(source: Source, scratch: Path) -> Path:
    """A folder with a subfolder for each class."""
    folder = scratch / "sources" / f"{source.name}-{source.images}"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        for name, images in _images(source, scratch).items():
            (draft / name).mkdir(parents=True, exist_ok=True)
            for number, image in enumerate(images):
                picture = Image.fromarray(image.squeeze())
                picture.resize((source.side, source.side), Image.Resampling.BICUBIC).save(
                    draft / name / f"{number}.png"
                )
        draft.rename(folder)
    return folder


def _images(source: Source, scratch: Path) -> dict[str, np.ndarray]:
    rng = stream("policy source", source.name)
    if source.base in generated_images.KINDS:
        return generated_images.generate(source.base, source.classes, source.images, source.disorder, rng)
    text = f"""
        runs = 1
        datasets.{source.base} = {{ {_keys(source.base)} }}
        applications.clustering.datasets = ["{source.base}"]
    """
    dataset = problems_of(experiment(scratch / "bases" / source.base, text))[0].dataset
    images = {}
    for label in rng.choice(len(dataset.class_names), source.classes, replace=False):
        rows = rng.permutation(np.flatnonzero(dataset.labels == label))[: source.images // source.classes]
        images[dataset.class_names[label].replace("/", " ")] = dataset.inputs[np.sort(rows)]
    return images


def _keys(base: str) -> str:
    match base:
        case "cifar10":
            return f'path = "{shared_data("cifar10")}"'
        case "fruit":
            return f'path = "{shared_data("fruit-photos")}", image_size = 32'
        case "mnist" | "cifar100":
            return f'path = "{whole_data(base) / "test"}"'
    return ""
