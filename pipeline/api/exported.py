"""The folder that `onmar export` writes, and the model in it."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from ..applications import APPLICATIONS
from ..common import checksums, provenance
from ..common.checksums import RECORD_FILE, DamagedModel
from ..common.errors import InputError
from ..common.terminal import print_warnings
from ..datasets.cache import Dataset
from ..datasets.source import PixelRange
from ..engine.predictor import INPUTS, PROGRAM_FILE, Outputs, Predicts, agree, group_of
from ..experiment.grid import Setup
from ..storage.folder import Folder
from . import first_exports
from .cell_model import CellModel, for_this_machine
from .first_exports import ARRAYS_FILE
from .new_files import Seen
from .plugin_predictors import OwnPredictor, WithExamples

FORMAT = 2  # `first_exports` describes format 1.


class Record(BaseModel):
    """model.json. The defaults stand for what format 1 did not write."""

    export_format: int = FORMAT
    application: str
    dataset: str
    approach: str
    run: int
    classes: tuple[str, ...]  # In the order of the probabilities. Regression has none.
    input_shape: tuple[int, ...] | None  # Of one image for model.pt2: channels, rows and columns.
    resize: list[str] = []  # How an image gets that shape.
    pixel_range: PixelRange
    metric: str
    validation_score: float
    test_score: float
    scores_are_from: str
    refitted: bool
    trained_on: int
    training_examples_held: int | None = None  # It is not known of a plug-in's predictor.
    predicts_with: Literal["a predictor", "the training examples"] = "the training examples"
    schedule: list[dict[str, Any]]
    backbones: dict[str, str]  # The files of their weights, in this folder.
    setup: dict[str, Any]
    code: str
    versions: dict[str, str] = {}
    files: dict[str, str] = {}  # The SHA-256 of each other file.


class Exported(CellModel):
    """In its arrays, `train/` gives the type and shape of an example. It has rows only if there is no predictor."""

    def __init__(self, folder: Path, record: Record, setup: Setup, arrays: Mapping[str, np.ndarray]) -> None:
        self.record = record
        self._arrays = arrays
        train = group_of(arrays, "train")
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
        super().__init__(setup, dataset)

    @cached_property
    def predictor(self) -> Predicts:
        record, setup, dataset = self.record, self.setup, self.dataset
        if record.export_format == 1 and record.input_shape:
            return first_exports.Program(dataset.folder / PROGRAM_FILE)
        if record.predicts_with == "the training examples":
            return WithExamples(setup, record.run, dataset, group_of(self._arrays, "state"))
        if setup.plugin:
            return OwnPredictor.load(dataset.folder, setup, dataset)
        module = import_module(APPLICATIONS[setup.application].predictor_module)
        return module.load(dataset.folder, setup.settings, dataset)

    def seen(self) -> Seen:
        return group_of(self._arrays, "seen")

    def agrees_with_its_export(self) -> bool:
        """On a few examples whose outputs were stored."""
        then = Outputs(self._arrays["expected"], self._arrays.get("expected probabilities"))
        return agree(self.outputs(group_of(self._arrays, "check"), then.probabilities is not None), then)


def read_exported(folder: Path) -> Exported:
    fields = checksums.unsealed(folder, checksums.read_record(folder), "export_format", FORMAT, first_sealed=2)
    try:
        record = Record.model_validate(fields)
        setup = Setup.from_record(f"{record.application}/{record.dataset}", record.setup)
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedModel(folder / RECORD_FILE, " ".join(str(error).split())) from None
    if record.export_format == 1:
        first_exports.verify(folder, setup, list(record.backbones.values()), is_a_cnn=bool(record.input_shape))
    _verify(folder, record)
    if setup.plugin and any(name.startswith("plugins/") for name in record.files):
        setup = replace(setup, plugin=setup.plugin.kept_in(Folder(folder).plugins, setup.plugin.version))
    try:
        with np.load(folder / ARRAYS_FILE) as archive:
            return Exported(folder, record, for_this_machine(setup), dict(archive))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise DamagedModel(folder / ARRAYS_FILE, error) from None


def _verify(folder: Path, record: Record) -> None:
    for name, checksum in record.files.items():
        path = folder / name
        if name != PROGRAM_FILE:
            checksums.verify(path, checksum)
        elif path.exists() and checksums.checksum_of(path) != checksum:
            print_warnings([f"{path} is damaged. onmar predicts without it, but it must not be used with torch"])


def open_exported(folder: Path) -> Exported:
    model = read_exported(folder)
    with _other_libraries_explained(folder, model.record):
        agrees = model.agrees_with_its_export()
    if not agrees:
        print_warnings([f"the model now predicts differently than when it was exported; {_changes(model.record)}"])
    return model


@contextmanager
def _other_libraries_explained(folder: Path, record: Record) -> Iterator[None]:
    """Its files have been found intact."""
    try:
        yield
    except (ImportError, AttributeError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"the model in {folder} cannot be used here ({type(error).__name__}: {error}); {_changes(record)}. "
            "Use what it was exported with, or export it again"
        ) from None


def _changes(record: Record) -> str:
    now = provenance.versions()
    changed = [
        f"{name} was {then} and is {now.get(name, 'not installed')}"
        for name, then in record.versions.items()
        if now.get(name) != then
    ]
    suspects = "the plug-in or a library" if "plugin" in record.setup else "a library or the CPU"
    return ", ".join(changed) or f"{suspects} has changed"
