"""One run of one application on one dataset: its folds and its random streams. No approach enters either."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..backbones import BackboneSettings
from ..backbones.extraction import Extraction
from ..config.settings import ApplicationSettings
from ..datasets.cache import Dataset, open_prepared
from ..datasets.splits import Fold
from ..engine.application import Application
from ..engine.metrics import Metric
from ..engine.randomness import stream
from ..policies.choosing import Chosen
from .grid import Setup


class Prepared(NamedTuple):
    folder: str
    fingerprint: str
    weights: dict[str, str] = {}  # noqa: RUF012 (never changed). Cached files by backbone, each named by its content.
    policy: Chosen | None = None  # It is settled only for a setup on which `learned` runs.

    def as_record(self) -> dict[str, Any]:
        record = {"folder": self.folder, "fingerprint": self.fingerprint, "weights": self.weights}
        return record | ({"policy": self.policy._asdict()} if self.policy else {})

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Prepared":
        return cls(**record)._replace(policy=Chosen.from_record(record["policy"]) if "policy" in record else None)


@dataclass(frozen=True)
class Problem:
    setup: Setup
    dataset: Dataset
    run: int
    policy: Chosen | None = None

    @property
    def settings(self) -> ApplicationSettings:
        return self.setup.settings

    @property
    def metric(self) -> Metric:
        return self.setup.metric

    @property
    def names(self) -> tuple[str, str, int]:
        return self.setup.application, self.setup.dataset, self.run

    def rng(self, *purpose: str | int) -> np.random.Generator:
        return stream(self.setup.seed, self.setup.application, self.setup.dataset, self.run, *purpose)

    @property
    def sample(self) -> np.ndarray:
        """All the rows that its folds are drawn from."""
        return np.setdiff1d(_sample(self.setup, self.dataset), self.dataset.undecodable)

    @cached_property
    def folds(self) -> dict[int, Fold]:
        """By number: 1 for OffMAR's first phase, 2 for all that is reported."""
        return self.setup.splitter.folds(self.dataset, self.sample, self.rng("folds"))

    def check_metric(self, folds: Iterable[int]) -> None:
        """Refuses those folds if the metric cannot score them."""
        if self.metric.when_alike is not None:
            for number in folds:
                self.setup.splitter.check_labels_vary(self.folds[number], number)

    def application(self, fold: int) -> Application[Any]:
        return self.setup.builder()(self.setup.settings, self.folds[fold], self.rng(fold, "setup"))


def application_on(setup: Setup, run: int, fold: Fold) -> Application[Any]:
    """Set up as for that run's second fold, but on other rows."""
    return setup.builder()(setup.settings, fold, Problem(setup, fold.dataset, run).rng(2, "setup"))


def _sample(setup: Setup, dataset: Dataset) -> np.ndarray:
    """The same in every run and application."""
    return setup.splitter.sample(dataset, setup.data.limit, stream(setup.seed, setup.dataset, "limit"))


def extraction_of(setup: Setup, prepared: Prepared) -> Extraction | None:
    if not (prepared.weights and isinstance(setup.settings, BackboneSettings)):
        return None
    dataset = open_prepared(Path(prepared.folder), prepared.fingerprint)
    weights = {name: Path(file) for name, file in prepared.weights.items()}
    return Extraction(dataset, setup.settings, weights, _sample(setup, dataset))


def extracted_here(setup: Setup, prepared: Prepared, run: int) -> Problem:
    """For work outside a grid, which has no tasks to extract the features for it."""
    if (extraction := extraction_of(setup, prepared)) and (due := extraction.due()):
        from ..backbones.extractor import extract_shards  # Only some experiments need torch.

        extract_shards(extraction, due)
    return open_problem(setup, prepared, run)


def open_problem(setup: Setup, prepared: Prepared, run: int) -> Problem:
    if setup.settings.landscape_engine == "pflacco":
        import_module("pflacco.classical_ela_features")  # Before the cell's clock starts.
    if extraction := extraction_of(setup, prepared):
        return Problem(setup, extraction.attached(setup.data), run, prepared.policy)
    return Problem(setup, open_prepared(Path(prepared.folder), prepared.fingerprint), run, prepared.policy)
