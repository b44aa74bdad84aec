"""A finished cell's model, which still needs its dataset.

New examples go into rows of the dataset that the model neither trained nor was selected on, and into this process's
memory alone.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..common.errors import InputError
from ..common.terminal import MESSAGES
from ..datasets.splits import Fold
from ..engine.application import measured
from ..experiment.cell import Cell
from ..experiment.grid import Setup
from ..experiment.problem import Problem, extracted_here
from ..storage.checkpoint import Checkpoint, read_checkpoint
from ..storage.folder import Folder
from ..storage.manifest import Manifest
from ..storage.origin import DamagedFile
from ..storage.preparation import prepare_pair
from .model import Model, Outputs, arrays_of, outputs_on_test
from .new_files import INPUTS, Example, Seen, seen_in


class Kept(Model):
    def __init__(self, problem: Problem, state: Mapping[str, np.ndarray]) -> None:
        self.problem = problem
        self.state = state
        rows = problem.folds[2].rows
        self._free = np.setdiff1d(np.arange(len(problem.dataset.labels)), [*rows["train"], *rows["validation"]])
        super().__init__(problem.setup, problem.dataset, min(len(self._free), 2000))

    def outputs(self, examples: Example, probabilities: bool) -> Outputs:
        arrays = arrays_of(self.dataset)
        for name in arrays.keys() & examples.keys():
            rows = self._free[: len(examples[name])]
            arrays[name] = own_copy(arrays[name])
            arrays[name][rows] = examples[name].reshape(arrays[name][rows].shape)
        dataset = replace(self.dataset, inputs=arrays.pop(INPUTS), extracted=arrays)
        fold = Fold(dataset, self.problem.folds[2].rows | {"test": rows})
        return outputs_on_test(self.setup, self.problem.run, fold, self.state, probabilities)

    def seen(self) -> Seen:
        return seen_in(self.problem.folds[2])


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
    kept = Kept(extracted_here(setup, prepared, cell.run), model.progress.state)
    application, metric = kept.problem.application(2), kept.problem.metric
    now = measured(application, application.load(kept.state), "validation", metric)
    then = model.progress.trace[-1].validation_score
    # Probabilities differ in their last digits when examples are batched differently.
    if not math.isclose(now, then, rel_tol=1e-6, abs_tol=1e-9):
        MESSAGES.print(
            f"warning: the model scored {then:.4g} on validation when it was kept, and scores {now:.4g} now; "
            "the code, a library or the CPU has changed",
            style="yellow",
        )
    return kept
