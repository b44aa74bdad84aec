"""All that is done to a table for a blend's members, as one step for a template that stands alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .features import Features, TargetEncoding
from .lesson import Lesson
from .preparation import Preparation


@dataclass(frozen=True)
class BlendInputs:
    preparation: Preparation
    features: Features
    target_encoding: TargetEncoding

    @classmethod
    def of(cls, table: pd.DataFrame, lesson: Lesson) -> tuple["BlendInputs", np.ndarray]:
        """With the inputs of these rows, none of which depends on its own target."""
        preparation, prepared = Preparation.of(table, {}).taught(table, lesson, {})
        features, rng = Features.of(prepared), np.random.default_rng(lesson.seed)
        target_encoding, inputs = TargetEncoding.cross_fitted(
            features(prepared), lesson.targets, lesson.groups, features.code_counts, rng, lesson.weights
        )
        return cls(preparation, features, target_encoding), inputs.astype(float)

    def __call__(self, table: pd.DataFrame) -> np.ndarray:
        return self.target_encoding(self.features(self.preparation(table, {}))).astype(float)
