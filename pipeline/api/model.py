"""What a kept model and an exported one have in common: both read new examples and predict for them."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..common.errors import InputError
from ..common.terminal import print_warnings
from ..datasets.cache import Dataset
from ..datasets.splits import Fold
from ..datasets.tables import numbered, schema_of, words_of
from ..engine.application import checked_predictions, gives_probabilities
from ..experiment.grid import Setup
from ..experiment.problem import application_on
from ..storage.tables import probability_columns
from ..tabular.table import table_to_predict
from .new_files import INPUTS, Example, Seen, read_files

_MOST_BYTES = 2**28  # Of the examples that are held at once.


class Outputs(NamedTuple):
    predicted: np.ndarray  # The numbers of classes or, in regression, the values.
    probabilities: np.ndarray | None


class Model(ABC):
    def __init__(self, setup: Setup, dataset: Dataset, at_once: int = 20_000) -> None:
        self.setup = setup
        self.dataset = dataset
        self._at_once = at_once

    @abstractmethod
    def outputs(self, examples: Example, probabilities: bool) -> Outputs:
        """Each array of `examples` has a row for every example."""

    @abstractmethod
    def seen(self) -> Seen: ...

    def predict(self, examples: Iterator[Example], probabilities: bool = False) -> Iterator[list[Any]]:
        """For each example, the name of a class or a number. With `probabilities`, each class's follows."""
        names = self.dataset.class_names
        for first in examples:
            size = min(self._at_once, _MOST_BYTES // sum(row.nbytes for row in first.values()))
            chunk = [first, *islice(examples, max(0, size - 1))]
            outputs = self.outputs({name: np.stack([each[name] for each in chunk]) for name in first}, probabilities)
            predicted = outputs.predicted.tolist()
            columns = [predicted if self.dataset.is_regression else [names[number] for number in predicted]]
            if outputs.probabilities is not None:
                columns += outputs.probabilities.T.tolist()
            yield from map(list, zip(*columns, strict=True))

    def columns(self, probabilities: bool) -> list[str]:
        """The names of what `predict` gives."""
        if not probabilities:
            return ["prediction"]
        if self.dataset.is_regression:
            raise InputError("--probabilities needs classes, and this model predicts a number")
        if not gives_probabilities(self.setup.builder()):
            raise InputError(f"--probabilities cannot be used, since {self.setup.application} gives none")
        return ["prediction", *probability_columns(self.dataset.class_names)]

    def apply(
        self, paths: Sequence[Path], complain: Callable[[str], None], encoding: str, probabilities: bool
    ) -> Iterator[list[Any]]:
        """Each example's name and prediction. One that cannot be read is complained of, and left out."""
        named_examples: Iterator[tuple[str, Example]]
        if self.setup.medium == "tables":
            named_examples = chain.from_iterable(self._rows(path, encoding) for path in paths)
        else:
            named_examples = read_files(self.setup, self.dataset, self.seen(), paths, complain)
        names: deque[str] = deque()

        def examples() -> Iterator[Example]:
            for name, example in named_examples:
                names.append(name)
                yield example

        for prediction in self.predict(examples(), probabilities):
            yield [names.popleft(), *prediction]

    def _rows(self, path: Path, encoding: str) -> Iterator[tuple[str, Example]]:
        words = words_of(self.dataset) or {}
        table = table_to_predict(path, schema_of(self.dataset), encoding)
        print_warnings(table.warnings)
        for inputs in table.inputs():
            for line, row in zip(inputs.index, numbered(inputs, words), strict=True):
                yield f"{path}:{line}", {INPUTS: row}


def arrays_of(dataset: Dataset) -> dict[str, np.ndarray]:
    return {INPUTS: dataset.inputs, **dataset.extracted}


def outputs_on_test(
    setup: Setup, run: int, fold: Fold, state: Mapping[str, np.ndarray], probabilities: bool
) -> Outputs:
    """An application only ever predicts for a part of its fold, so new examples take the place of the test part."""
    application = application_on(setup, run, fold)
    loaded = application.load(state)
    predicted = np.asarray(application.predict(loaded, "test"), float if fold.is_regression else int)
    return Outputs(
        predicted, checked_predictions(application, loaded, "test", "probabilities") if probabilities else None
    )
