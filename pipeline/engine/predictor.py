"""A finished state, reduced to what predicts for new examples."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

INPUTS = ""  # Beside the names of the extracted arrays.
WRITTEN = "(as written)"  # Of a new table: the texts of the columns that a predictor `reads_as_written`.
Examples = Mapping[str, np.ndarray]  # Each array has a row for every example.
WEIGHTS_FILE = "weights.safetensors"
PROGRAM_FILE = "model.pt2"  # A CNN for use without onmar.


class Outputs(NamedTuple):
    predicted: np.ndarray  # The numbers of classes or, in regression, the values.
    probabilities: np.ndarray | None

    @classmethod
    def of(cls, probabilities: np.ndarray) -> "Outputs":
        return cls(probabilities.argmax(axis=1), probabilities)


def agree(ours: Outputs, theirs: Outputs, *, across_devices: bool = False) -> bool:
    """But for rounding, which is far coarser between a GPU and a CPU."""
    tolerance = 0.02 if across_devices else 1e-3
    if ours.probabilities is not None and theirs.probabilities is not None:
        return np.allclose(ours.probabilities, theirs.probabilities, rtol=0, atol=tolerance)
    if theirs.predicted.dtype.kind == "f":
        return np.allclose(ours.predicted, theirs.predicted, rtol=1e-5, atol=tolerance * np.ptp(theirs.predicted))
    return bool(np.sum(ours.predicted != theirs.predicted) <= across_devices)


class Predicts(ABC):
    @abstractmethod
    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        """It may leave the probabilities out if they are not asked for."""

    def reads_as_written(self) -> list[str]:
        """A table's columns in which a value that is new, and so has no number in the dataset, still has a meaning."""
        return []


class Predictor(Predicts):
    """It needs no training data. The module of a built-in one has `load(folder, settings, dataset)` for its `files`."""

    @abstractmethod
    def files(self) -> dict[str, bytes]:
        """By their names in an export's folder."""

    def needs(self, extracted: Collection[str]) -> list[str]:
        """Those of the dataset's extracted arrays that new examples must have too."""
        return []

    def examples_held(self) -> int | None:
        """The number of training examples that its files hold in some form, or None if that is not known."""
        return 0


def weights_file(arrays: Mapping[str, np.ndarray], **about: Any) -> dict[str, bytes]:
    """Arrays of numbers, and with them anything that JSON can hold."""
    plain = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return {WEIGHTS_FILE: save(plain, metadata={"onmar": json.dumps(about)})}


def read_weights_file(folder: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    with safe_open(folder / WEIGHTS_FILE, "numpy") as file:
        names = file.keys()
        return {name: file.get_tensor(name) for name in names}, json.loads(file.metadata()["onmar"])


def group_of(arrays: Mapping[str, np.ndarray], group: str) -> dict[str, np.ndarray]:
    """Those that are named "group/name", by that name."""
    return {key.partition("/")[2]: each for key, each in arrays.items() if key.startswith(f"{group}/")}


def as_group(group: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{group}/{name}": each for name, each in arrays.items()}
