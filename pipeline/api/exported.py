"""The folder that `onmar export` writes, and the model in it.

A CNN is a `torch.export` program. The other applications predict with the help of their training examples, so their
folder holds those beside the state.
"""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from ..common.errors import InputError
from ..common.terminal import print_warnings
from ..datasets.cache import Dataset
from ..datasets.source import PixelRange
from ..datasets.splits import Fold
from ..experiment.grid import Setup
from .model import Model, Outputs, outputs_on_test
from .new_files import INPUTS, Example, Seen

FORMAT = 1
RECORD_FILE, ARRAYS_FILE, PROGRAM_FILE = "model.json", "arrays.npz", "model.pt2"


class Record(BaseModel):
    """model.json."""

    export_format: int = FORMAT
    application: str
    dataset: str
    approach: str
    run: int
    classes: tuple[str, ...]  # In the order of the probabilities. Regression has none.
    input_shape: tuple[int, ...] | None  # Of one image for model.pt2: channels, rows and columns.
    pixel_range: PixelRange
    metric: str
    validation_score: float
    test_score: float
    scores_are_from: str
    refitted: bool
    trained_on: int
    schedule: list[dict[str, Any]]
    backbones: dict[str, str]  # The files of their weights, in this folder.
    setup: dict[str, Any]
    code: str


class _Exported(Model):
    def __init__(self, folder: Path, record: Record, arrays: Mapping[str, np.ndarray]) -> None:
        self._arrays = arrays
        self._run = record.run
        train = self._group("train")
        dataset = Dataset(
            folder=folder,
            fingerprint=RECORD_FILE,
            inputs=train.pop(INPUTS),
            labels=arrays["labels"],
            class_names=record.classes,
            targets=arrays.get("targets"),
            pixel_range=record.pixel_range,
            weights={name: folder / file for name, file in record.backbones.items()},
            extracted=train,
        )
        super().__init__(Setup.from_record(f"{record.application}/{record.dataset}", record.setup), dataset)

    def seen(self) -> Seen:
        return self._group("seen")

    def _group(self, name: str) -> dict[str, np.ndarray]:
        return {key.partition("/")[2]: each for key, each in self._arrays.items() if key.startswith(f"{name}/")}

    def agrees_with_its_export(self) -> bool:
        """On a few examples whose outputs were stored."""
        now = self.outputs(self._group("check"), False).predicted
        return np.allclose(now, self._arrays["expected"], rtol=1e-5, atol=1e-9)


class _Program(_Exported):
    def __init__(self, folder: Path, record: Record, arrays: Mapping[str, np.ndarray]) -> None:
        from ..applications.cnn.program import Program  # Only some models need torch.

        super().__init__(folder, record, arrays)
        self._program = Program(folder / PROGRAM_FILE)

    def outputs(self, examples: Example, probabilities: bool) -> Outputs:
        found = self._program.probabilities(examples[INPUTS])
        return Outputs(found.argmax(axis=1), found if probabilities else None)


class _WithExamples(_Exported):
    def outputs(self, examples: Example, probabilities: bool) -> Outputs:
        """The new examples come first, so an array that only they need can end after them."""
        train = self.dataset
        count = len(next(iter(examples.values())))

        def joined(old: np.ndarray, new: np.ndarray | None = None) -> np.ndarray:
            shape = (count, *old.shape[1:])
            return np.concatenate(
                [np.zeros(shape, old.dtype) if new is None else new.astype(old.dtype).reshape(shape), old]
            )

        dataset = replace(
            train,
            inputs=joined(train.inputs, examples.get(INPUTS)),
            labels=joined(train.labels),
            targets=None if train.targets is None else joined(train.targets),
            extracted={name: joined(array, examples[name]) for name, array in train.extracted.items()},
        )
        rows = np.arange(len(dataset.labels))
        fold = Fold(dataset, {"train": rows[count:], "validation": rows[:count], "test": rows[:count]})
        return outputs_on_test(self.setup, self._run, fold, self._group("state"), probabilities)


def is_exported(folder: Path) -> bool:
    return (folder / RECORD_FILE).is_file() and not (folder / "manifest.json").exists()


def read_exported(folder: Path) -> _Exported:
    try:
        fields = json.loads((folder / RECORD_FILE).read_bytes())
        if "export_format" not in fields:
            raise InputError(
                f"{folder} is not from `onmar export`. For a table's model, use `onmar templates predict`."
            )
        if fields["export_format"] > FORMAT:
            raise InputError(f"{folder} was written by a newer onmar")
        record = Record.model_validate(fields)
        with np.load(folder / ARRAYS_FILE) as archive:
            arrays = dict(archive)
        return (_Program if record.input_shape else _WithExamples)(folder, record, arrays)
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, zipfile.BadZipFile) as error:
        raise InputError(f"the model in {folder} is damaged or incomplete ({error})") from None


def open_exported(folder: Path) -> Model:
    model = read_exported(folder)
    if not model.agrees_with_its_export():
        print_warnings(["the model now predicts differently than it did when it was exported; a library has changed"])
    return model
