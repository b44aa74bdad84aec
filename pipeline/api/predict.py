"""A finished cell's model, which still needs its dataset."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..common.terminal import print_warnings
from ..datasets.cache import Dataset
from ..datasets.splits import Fold
from ..engine.application import Application, measured
from ..engine.predictor import INPUTS, Examples, Outputs, Predicts, agree
from ..experiment.cell import Cell
from ..experiment.grid import Setup
from ..experiment.problem import Problem, application_on, extracted_here
from ..storage.checkpoint import Checkpoint, read_checkpoint
from ..storage.folder import Folder
from ..storage.manifest import Manifest
from ..storage.origin import DamagedFile
from ..storage.preparation import prepare_pair
from .cell_model import CellModel, for_this_machine, lack_of_a_gpu_explained
from .model import joined
from .new_files import Seen, seen_in
from .plugin_predictors import OwnPredictor, outputs_on_test, predictor_of

_MOST_SPARE_ROWS = 2000
_COMPARED = 32  # Test examples.


class Kept(CellModel):
    def __init__(self, problem: Problem, state: Mapping[str, np.ndarray]) -> None:
        super().__init__(problem.setup, problem.dataset)
        self.problem = problem
        self.state = state

    @cached_property
    def loaded(self) -> tuple[Application[Any], Any]:
        """The application and its state."""
        application = self.problem.application(2)
        return application, application.load(self.state)

    @cached_property
    def predictor(self) -> Predicts:
        return predictor_of(self.setup, *self.loaded, self.dataset) or _InSpareRows(self.problem, self.state)

    def seen(self) -> Seen:
        return seen_in(self.problem.folds[2])


@dataclass(frozen=True)
class _InSpareRows(Predicts):
    """For an application that gives no predictor.

    New examples go into rows of the dataset that the model neither trained nor was selected on, and into this
    process's memory alone.
    """

    problem: Problem
    state: Mapping[str, np.ndarray]

    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        parts = self.problem.folds[2].rows
        every_row = np.arange(len(self.problem.dataset.labels))
        spare = np.setdiff1d(every_row, [*parts["train"], *parts["validation"]])[:_MOST_SPARE_ROWS]
        starts = range(0, len(next(iter(examples.values()))), len(spare))
        chunks = ({name: array[start : start + len(spare)] for name, array in examples.items()} for start in starts)
        return joined([self._in(spare, chunk, probabilities) for chunk in chunks])

    def _in(self, spare: np.ndarray, examples: Examples, probabilities: bool) -> Outputs:
        problem = self.problem
        arrays = arrays_of(problem.dataset)
        for name in arrays.keys() & examples.keys():
            rows = spare[: len(examples[name])]
            arrays[name] = own_copy(arrays[name])
            arrays[name][rows] = examples[name]
        dataset = replace(problem.dataset, inputs=arrays.pop(INPUTS), extracted=arrays)
        application = application_on(problem.setup, problem.run, Fold(dataset, problem.folds[2].rows | {"test": rows}))
        return outputs_on_test(application, application.load(self.state), probabilities)


def arrays_of(dataset: Dataset) -> dict[str, np.ndarray]:
    return {INPUTS: dataset.inputs, **dataset.extracted}


def own_copy(array: np.ndarray) -> np.ndarray:
    """Of a mapped file, only the pages that are written are copied."""
    if isinstance(array, np.memmap):
        return np.memmap(array.filename or "", array.dtype, "c", shape=array.shape)
    return array.copy()


def check_can_predict(setup: Setup) -> None:
    if why := getattr(setup.builder(), "why_no_predictions", None):  # A builder may be a function.
        raise InputError(why)


def read_kept(folder: Folder, manifest: Manifest, cell: Cell) -> Checkpoint:
    check_can_predict(manifest.setup_of(cell))
    path = folder.path("models", cell)
    again = f"runs again, with the same scores, once you delete {folder.path('results', cell)}"
    try:
        model = read_checkpoint(path, cell, manifest.setup_of(cell).settings)
    except DamagedFile as error:
        raise InputError(f"{error}. The cell {again}") from None
    if model is None:
        raise InputError(
            f"{cell} has no kept model in {path}. Set keep_models = true in the experiment; a cell that has finished "
            f"already {again}"
        )
    changes = manifest.changes_since(cell, model.origin)
    if changes:
        raise InputError(f"{path} is from other settings ({changes[0]}). The cell {again}")
    return model


def open_kept(folder: Folder, manifest: Manifest, cell: Cell) -> Kept:
    model = read_kept(folder, manifest, cell)
    setup, known = manifest.setup_of(cell), manifest.prepared_for(cell)
    prepared = prepare_pair(setup, known, quiet=True, as_trained=True)
    if prepared.fingerprint != known.fingerprint:
        raise InputError(
            f"the model needs the dataset {setup.dataset} as it was trained on, which is no longer in {known.folder}, "
            "and its source files have changed or are now read differently. Train it again in another --out folder."
        )
    here = for_this_machine(setup)
    kept = Kept(extracted_here(here, prepared, cell.run), model.progress.state)
    with lack_of_a_gpu_explained(setup):
        now = measured(*kept.loaded, "validation", kept.problem.metric)
    then = model.progress.trace[-1].validation_score
    # Probabilities differ in their last digits when examples are batched differently, and more so on another device.
    if not math.isclose(now, then, rel_tol=1e-6 if here is setup else 0.01, abs_tol=1e-9):
        cause = "the code, a library or the CPU has changed" if here is setup else "it was trained on a GPU"
        print_warnings(
            [f"the model scored {then:.4g} on validation when it was kept, and scores {now:.4g} now; {cause}"]
        )
    if setup.plugin and isinstance(kept.predictor, OwnPredictor):
        _check_own_predictor(kept)
    return kept


def _check_own_predictor(kept: Kept) -> None:
    """It is easy to forget there what the application does to its inputs."""
    probabilities = not kept.why_no_probabilities()
    theirs = kept.outputs({INPUTS: kept.problem.folds[2].inputs("test", slice(_COMPARED))}, probabilities)
    predicted, found = outputs_on_test(*kept.loaded, probabilities)
    ours = Outputs(predicted[:_COMPARED], None if found is None else found[:_COMPARED])
    if not agree(ours, theirs, across_devices=kept.setup.settings.device_name() != "cpu"):
        raise InputError(
            f"{kept.setup.application}: what its as_predictor gives disagrees with its own `predict` on the test part. "
            "It must prepare its inputs in the same way"
        )
