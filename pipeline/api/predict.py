"""A finished cell's model, applied to new examples.

An application only ever predicts for a part of its fold. So the new examples take the place of its test part, in rows
of the dataset that it neither trained nor was selected on, and in this process's memory alone.
"""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..common.terminal import MESSAGES, print_warnings
from ..datasets.splits import Fold
from ..datasets.tables import numbered, schema_of, words_of
from ..engine.application import checked_predictions, gives_probabilities, measured
from ..engine.trace import with_scores
from ..experiment.cell import Cell
from ..experiment.problem import Prepared, Problem, extracted_here
from ..storage.checkpoint import read_checkpoint
from ..storage.folder import Folder
from ..storage.manifest import Manifest
from ..storage.origin import DamagedFile
from ..storage.preparation import prepare_pair
from ..storage.tables import probability_columns
from ..tabular.table import table_to_predict
from .new_files import INPUTS, Example, read_files

_AT_ONCE = 2000


@dataclass(frozen=True)
class Kept:
    problem: Problem
    prepared: Prepared
    arrays: Mapping[str, np.ndarray]

    def predict(self, examples: Iterator[Example], probabilities: bool = False) -> Iterator[list[Any]]:
        """For each example, the name of a class or a number. With `probabilities`, each class's follows."""
        problem, fold = self.problem, self.problem.folds[2]
        free = np.setdiff1d(np.arange(len(fold.dataset.labels)), [*fold.rows["train"], *fold.rows["validation"]])
        while chunk := list(islice(examples, min(len(free), _AT_ONCE))):
            rows, arrays = free[: len(chunk)], {INPUTS: fold.dataset.inputs, **fold.dataset.extracted}
            for name in arrays.keys() & chunk[0].keys():
                arrays[name] = own_copy(arrays[name])
                arrays[name][rows] = np.stack([example[name] for example in chunk]).reshape(arrays[name][rows].shape)
            dataset = replace(fold.dataset, inputs=arrays.pop(INPUTS), extracted=arrays)
            changed = Fold(dataset, fold.rows | {"test": rows})
            application = problem.setup.builder()(problem.setup.settings, changed, problem.rng(2, "setup"))
            state = application.load(self.arrays)
            predicted = np.asarray(application.predict(state, "test"), float if fold.is_regression else int).tolist()
            columns = [predicted if fold.is_regression else [dataset.class_names[number] for number in predicted]]
            if probabilities:
                columns += checked_predictions(application, state, "test", "probabilities").T.tolist()
            yield from map(list, zip(*columns, strict=True))

    def columns(self, probabilities: bool) -> list[str]:
        """The names of what `predict` gives."""
        if not probabilities:
            return ["prediction"]
        setup, dataset = self.problem.setup, self.problem.dataset
        if dataset.is_regression:
            raise InputError("--probabilities needs classes, and this model predicts a number")
        if not gives_probabilities(setup.builder()):
            raise InputError(f"--probabilities cannot be used, since {setup.application} gives none")
        return ["prediction", *probability_columns(dataset.class_names)]

    def apply(
        self, paths: Sequence[Path], complain: Callable[[str], None], encoding: str, probabilities: bool
    ) -> Iterator[list[Any]]:
        """Each example's name and prediction. One that cannot be read is complained of, and left out."""
        named_examples: Iterator[tuple[str, Example]]
        if self.problem.setup.medium == "tables":
            named_examples = chain.from_iterable(self._rows(path, encoding) for path in paths)
        else:
            named_examples = read_files(self.problem, self.prepared, paths, complain)
        names: deque[str] = deque()

        def examples() -> Iterator[Example]:
            for name, example in named_examples:
                names.append(name)
                yield example

        for prediction in self.predict(examples(), probabilities):
            yield [names.popleft(), *prediction]

    def _rows(self, path: Path, encoding: str) -> Iterator[tuple[str, Example]]:
        words = words_of(self.problem.dataset) or {}
        table = table_to_predict(path, schema_of(self.problem.dataset), encoding)
        print_warnings(table.warnings)
        for inputs in table.inputs():
            for line, row in zip(inputs.index, numbered(inputs, words), strict=True):
                yield f"{path}:{line}", {INPUTS: row}


def own_copy(array: np.ndarray) -> np.ndarray:
    """Of a mapped file, only the pages that are written are copied."""
    if isinstance(array, np.memmap):
        return np.memmap(array.filename or "", array.dtype, "c", shape=array.shape)
    return array.copy()


def open_kept(folder: Folder, manifest: Manifest, cell: Cell) -> Kept:
    path = folder.path("models", cell)
    again = f"runs again, with the same scores, once you delete {folder.path('results', cell)}"
    try:
        model = read_checkpoint(path, cell)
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
    setup, known = manifest.setup_of(cell), manifest.prepared_for(cell)
    prepared = prepare_pair(setup, known, quiet=True, as_trained=True)
    if prepared.fingerprint != known.fingerprint:
        raise InputError(
            f"the model needs the dataset {setup.dataset} as it was trained on, which is no longer in {known.folder}, "
            "and its source files have changed or are now read differently. Train it again in another --out folder."
        )
    kept = Kept(extracted_here(setup, prepared, cell.run), prepared, model.progress.state)
    application, metric = kept.problem.application(2), kept.problem.metric
    now = measured(application, application.load(kept.arrays), "validation", metric)
    then = with_scores(model.progress.trace[-1:], metric)[0].validation_score
    # Probabilities differ in their last digits when examples are batched differently.
    if not math.isclose(now, then, rel_tol=1e-6, abs_tol=1e-9):
        MESSAGES.print(
            f"warning: the model scored {then:.4g} on validation when it was kept, and scores {now:.4g} now; "
            "the code, a library or the CPU has changed",
            style="yellow",
        )
    return kept
