"""The two folds of a run, each with a train, a validation and a test part. Fold 1 has no test row of fold 2."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from ..common.errors import InputError
from ..common.formatting import count, some
from ..config.settings import ApplicationSettings, Part, Split
from .assignment import by_groups, by_shares, in_order, round_a_cycle
from .cache import Dataset
from .parts import PARTS, TEST, TRAIN, USUAL_SHARES, VALIDATION
from .sampling import draw_sample

if TYPE_CHECKING:
    import pandas as pd

# A subset is one part of one fold: 0 and 1 are the trains, 2 and 3 the validations, 4 and 5 the tests.
_SUBSET_CYCLE = np.array([0, 1, 2, 3, 0, 1, 4, 5, 0, 1])
_WITH_A_VALIDATION_TENTH = (0.9, 0.1)
_DESCRIPTIONS = {
    "folds": "split at random into 30% for training, 10% for validation and 10% for testing",
    "given": "split into the parts that their source gives, or with a tenth of the training part for validation if "
    "the source gives no such part",
    "ordered": "split in the order of their rows into 60% for training, 20% for validation and 20% for testing",
}


@dataclass(frozen=True)
class Fold:
    dataset: Dataset
    rows: dict[Part, np.ndarray]

    @property
    def classes(self) -> int:
        return len(self.dataset.class_names)

    @property
    def is_regression(self) -> bool:
        return self.dataset.labels.dtype.kind == "f"

    def inputs(self, part: Part, which: slice | np.ndarray = slice(None)) -> np.ndarray:
        return np.asarray(self.dataset.inputs[self.rows[part][which]])

    def table(self, part: Part) -> "pd.DataFrame":
        """The inputs with their columns' names and words. An image is a row of its pixels."""
        from .tables import as_table  # Planning must not wait for pandas.

        return as_table(self.dataset, self.inputs(part))

    def labels(self, part: Part) -> np.ndarray:
        return self.dataset.labels[self.rows[part]]

    def targets(self, part: Part) -> np.ndarray:
        """Example by class: whether that class is a right answer."""
        if self.dataset.targets is None:
            return self.labels(part)[:, None] == np.arange(self.classes)
        return self.dataset.targets[self.rows[part]]

    def majority_accuracy(self) -> float:
        """On test, of always answering train's commonest class."""
        return float(self.targets("test")[:, self.targets("train").sum(axis=0).argmax()].mean())


@dataclass(frozen=True)
class Splitter:
    """Draws, checks and describes a split into fixed parts. An application may be registered with a subclass."""

    split: Split
    settings: ApplicationSettings

    holds_out_test: ClassVar[bool] = True  # Whether every timestep has the same test rows, which are never learned.
    why_no_first_fold: ClassVar[str | None] = None  # It follows the application's name in a message.

    @property
    def prepared_as(self) -> Split:
        """The split that the dataset is read and cached for."""
        return self.split

    @property
    def identity(self) -> str:
        """Runs pair only if this agrees, beside the data and the seed."""
        return str(self.split)

    def fault(self) -> str | None:
        """Why it does not go with the settings."""
        return None

    def sample(self, dataset: Dataset, limit: int | None, rng: np.random.Generator) -> np.ndarray:
        return draw_sample(dataset, limit, rng, self.split)

    def folds(self, dataset: Dataset, sample: np.ndarray, rng: np.random.Generator) -> dict[int, Fold]:
        return dict(enumerate(draw_folds(dataset, sample, rng, self.split), start=1))

    def check_labels_vary(self, fold: Fold, number: int) -> None:
        """For a metric that is undefined where all labels are the same."""
        for part in PARTS[VALIDATION:]:
            labels = fold.labels(part)
            if not all_alike(labels):
                continue
            label = f"{labels[0]:g}" if fold.is_regression else repr(fold.dataset.class_names[labels[0]])
            where = f"the {part} part" if number == 2 else f"the {part} part of OffMAR's first phase"
            raise InputError(
                f"{self.settings.metric} needs labels that differ, and all of {where} has the label {label}. Use "
                "another metric, or other parts, such as the random ones of split = [0.6, 0.2, 0.2]"
            )

    def describe_limit(self, limit: int) -> str:
        return f"at most {limit:,} examples"

    def describe(self, metric: str, select_on: str | None) -> str:
        """For a report's Methods."""
        if isinstance(self.split, str):
            how = _DESCRIPTIONS[self.split]
        else:
            train, validation, test = (f"{100 * share:.4g}%" for share in self.split)
            how = f"split at random into {train} for training, {validation} for validation and {test} for testing"
        where = f" on the {select_on} part" if select_on else ""
        return f"The examples were {how}. Designs were chosen by {metric}{where}."


def all_alike(labels: np.ndarray) -> bool:
    return bool(np.all(labels == labels[0]))


def draw_folds(
    dataset: Dataset, sample: np.ndarray, rng: np.random.Generator, split: Split = "folds"
) -> tuple[Fold, Fold]:
    """Unless they are two halves, fold 1 is a new split of what fold 2 does not test on."""
    if split == "folds":
        subsets = _halves(dataset, sample, rng)
        first = _fold(dataset, sample[subsets % 2 == 0], subsets[subsets % 2 == 0] // 2)
        return first, _fold(dataset, sample[subsets % 2 == 1], subsets[subsets % 2 == 1] // 2)

    parts = _drawn(dataset, sample, split, len(PARTS), rng) if isinstance(split, list) else _fixed(dataset, sample, rng)
    second = _fold(dataset, sample, parts)
    rest = sample[parts != TEST]
    if split == "ordered":
        first_parts = in_order(rest if dataset.groups is None else dataset.groups[rest], USUAL_SHARES)
    else:
        first_parts = _drawn(dataset, rest, USUAL_SHARES, 0, rng)
    return _fold(dataset, rest, first_parts), second


def _halves(dataset: Dataset, sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if dataset.groups is None:
        return round_a_cycle(_strata(dataset, sample), _SUBSET_CYCLE, rng)
    shares = np.bincount(_SUBSET_CYCLE) / len(_SUBSET_CYCLE)
    return _whole_groups(dataset, sample, shares, len(shares), rng)


def _fixed(dataset: Dataset, sample: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    assert dataset.parts is not None
    parts = dataset.parts[sample]
    if not np.any(dataset.parts == VALIDATION):
        train = parts == TRAIN
        parts[train] = _drawn(dataset, sample[train], _WITH_A_VALIDATION_TENTH, 1, rng)
    return parts


def _drawn(
    dataset: Dataset, rows: np.ndarray, shares: Sequence[float], complete: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's part. The first `complete` parts must have every class."""
    exact = np.array(shares) / sum(shares)
    if dataset.groups is None:
        return by_shares(_strata(dataset, rows), exact, rng)
    return _whole_groups(dataset, rows, exact, complete, rng)


def _whole_groups(
    dataset: Dataset, rows: np.ndarray, shares: np.ndarray, complete: int, rng: np.random.Generator
) -> np.ndarray:
    assert dataset.groups is not None
    if dataset.targets is not None:  # A genre is also in the parts whose clips have it as a second label.
        complete = 0
    subsets, lacking = by_groups(_strata(dataset, rows), dataset.groups[rows], shares, complete, rng)
    if len(lacking) and dataset.class_names:
        names = some([dataset.class_names[at] for at in lacking])
        where = "the train part" if complete == 1 else "every part"
        raise InputError(
            f"the groups cannot be split so that {where} has {names}, "
            f"which needs at least {len(shares)} groups of its own"
        )
    return subsets


def _strata(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    return np.zeros(len(rows), int) if dataset.is_regression else dataset.labels[rows]


def _fold(dataset: Dataset, rows: np.ndarray, parts: np.ndarray) -> Fold:
    fold = Fold(dataset, {part: rows[parts == index] for index, part in enumerate(PARTS)})
    fewest = 2 if dataset.is_regression else 1  # R² needs two.
    for part, own in fold.rows.items():
        if len(own) < fewest:
            scarce = "examples" if dataset.groups is None else "examples or groups"
            raise InputError(f"it has too few {scarce} to split: a {part} part would get {count(len(own), 'example')}")
    return fold
