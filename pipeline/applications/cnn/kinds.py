"""Which kind of CNN the settings ask for."""

import numpy as np

from ...datasets.splits import Fold
from .application import Cnn
from .classifier import ImageClassifier
from .modern.application import ModernCnn
from .settings import CnnSettings


def build(settings: CnnSettings, fold: Fold, rng: np.random.Generator) -> ImageClassifier:
    if settings.pretrained:
        from .pretrained import PretrainedCnn  # torchvision takes a second to import.

        return PretrainedCnn(settings, fold, rng)
    return (ModernCnn if settings.training == "modern" else Cnn)(settings, fold, rng)
