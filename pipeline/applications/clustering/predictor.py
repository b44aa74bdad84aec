"""A finished clustering without its images: a feature space, the rule that places an image, and the classes."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...datasets.cache import Dataset
from ...engine.predictor import INPUTS, Examples, Outputs, Predictor, group_of, read_weights_file, weights_file
from ...engine.space import Design
from .addition import ADDITIONS
from .features import FEATURES, projected
from .membership import best_rows
from .points import Points
from .settings import ClusteringSettings


@dataclass(frozen=True)
class ClusteringPredictor(Predictor):
    design: Design
    arrays: dict[str, np.ndarray]  # Its "voters" are training images in that space. Only a vote has any.

    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        space, voters = self.design["features"], self.arrays["voters"]
        source = examples[INPUTS if space in FEATURES else space]
        rows = projected(space, source, self.arrays["mean"], self.arrays["matrix"])
        points = Points.of(rows, np.arange(len(voters)), voters)
        learned = tuple(each for _, each in sorted(group_of(self.arrays, "learned").items()))
        affinity = ADDITIONS[self.design["addition"]].affinity(learned, points, self.design["distance"])
        return Outputs(self.arrays["classes"][best_rows(affinity)], None)

    def files(self) -> dict[str, bytes]:
        return weights_file(self.arrays, design=self.design)

    def needs(self, extracted: Collection[str]) -> list[str]:
        return [name for name in extracted if name == self.design["features"]]

    def examples_held(self) -> int:
        return len(self.arrays["voters"])


def load(folder: Path, settings: ClusteringSettings, dataset: Dataset) -> ClusteringPredictor:
    arrays, about = read_weights_file(folder)
    return ClusteringPredictor(about["design"], arrays)
