"""The split of a stream: its rows keep their order, and each timestep brings a window of new ones."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..common.errors import InputError
from ..config.settings import Split
from .cache import Dataset, in_use
from .splits import Fold, Splitter, all_alike

_SMALLEST_WINDOW = 10


def windows(rows: int, timesteps: int) -> list[range]:
    """The first one is only learned from, and each later one is a timestep's test."""
    if rows < _SMALLEST_WINDOW * (timesteps + 1):
        raise InputError(
            f"its {rows:,} rows are too few for timesteps = {timesteps}, since a window needs {_SMALLEST_WINDOW} rows"
        )
    return [range(*ends) for ends in pairwise(rows * index // (timesteps + 1) for index in range(timesteps + 2))]


@dataclass(frozen=True)
class InWindows(Splitter):
    holds_out_test = False
    why_no_first_fold = "whose rows come only once"

    @property
    def prepared_as(self) -> Split:
        """It needs no parts, and a class may first come late."""
        return "folds" if self.split == "ordered" else self.split

    @property
    def identity(self) -> str:
        return f"{self.settings.timesteps} windows"

    def fault(self) -> str | None:
        if self.prepared_as != "folds":
            return 'a stream is read in the order of its rows, so leave out split or set it to "ordered"'
        if self.settings.select_on == "test":
            return 'select_on = "test" would choose a design by labels that have not yet arrived'
        return None

    def sample(self, dataset: Dataset, limit: int | None, rng: np.random.Generator) -> np.ndarray:
        return np.flatnonzero(in_use(dataset.labels))[:limit]

    def folds(self, dataset: Dataset, sample: np.ndarray, rng: np.random.Generator) -> dict[int, Fold]:
        """The validation part is that of the last timestep, which was the test of the one before."""
        found = windows(len(sample), self.settings.timesteps)
        rows = sample[found[0]], sample[found[-2]], sample[found[1].start :]
        return {2: Fold(dataset, {"train": rows[0], "validation": rows[1], "test": rows[2]})}

    def check_labels_vary(self, fold: Fold, number: int) -> None:
        """Some windows may go without a score."""
        labels = np.concatenate([fold.labels("train"), fold.labels("test")])
        if all(all_alike(labels[window]) for window in windows(len(labels), self.settings.timesteps)[1:]):
            raise InputError(
                f"{self.settings.metric} needs labels that differ, and within each window they are all the same. "
                "Use another metric, or fewer timesteps"
            )

    def describe_limit(self, limit: int) -> str:
        return f"at most the first {limit:,} rows"

    def describe(self, metric: str, select_on: str | None) -> str:
        return (
            "The rows came in their order, one window at each timestep, and each row was predicted before it was "
            f"learned. Designs were chosen by {metric} on the latest window whose labels were known."
        )
