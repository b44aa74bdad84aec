"""One run of one application on one dataset: its folds and its random streams. No approach enters either."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .application import Application
from .applications import builder
from .datasets.cache import Dataset
from .datasets.splits import Fold, draw_folds, draw_sample
from .experiment import Setup
from .randomness import stream


@dataclass(frozen=True)
class Problem:
    setup: Setup
    dataset: Dataset
    run: int

    def rng(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.setup.seed, self.setup.application, self.setup.dataset, self.run, *purpose)

    @cached_property
    def folds(self) -> dict[int, Fold]:
        """By number: 1 for OffMAR's first phase, 2 for all that is reported."""
        setup = self.setup
        sample = draw_sample(self.dataset, setup.data.limit, stream(setup.seed, setup.dataset, "limit"))
        return dict(enumerate(draw_folds(self.dataset, sample, self.rng("folds")), start=1))

    def application(self, fold: int) -> Application[Any]:
        return builder(self.setup.application)(self.setup.settings, self.folds[fold], self.rng(fold, "setup"))
