"""The model that a cell found, whether it was kept or exported. It reads new examples for a predictor."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar, cast

import numpy as np

from ..applications import APPLICATIONS
from ..common.errors import InputError
from ..datasets.cache import Dataset
from ..datasets.tables import numbered, schema_of, words_of
from ..engine.application import gives_probabilities
from ..engine.predictor import INPUTS, WRITTEN, Examples, Outputs, Predicts
from ..experiment.grid import Setup
from ..tabular.schema import Schema, TextColumn
from ..tabular.table import Table
from .model import Complain, Model, Named, Warn, joined
from .new_files import Example, Seen, read_files, read_pixels

Name = TypeVar("Name")
_MOST_EXAMPLES, _MOST_BYTES = 20_000, 2**28  # That are held at once.


class CellModel(Model):
    def __init__(self, setup: Setup, dataset: Dataset) -> None:
        super().__init__(setup.medium, dataset.class_names)
        self.setup = setup
        self.dataset = dataset

    @property
    @abstractmethod
    def predictor(self) -> Predicts: ...

    @abstractmethod
    def seen(self) -> Seen: ...

    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        with lack_of_a_gpu_explained(self.setup):
            predicted, found = self.predictor.outputs(examples, probabilities)
        if not probabilities or found is None:
            return Outputs(predicted, None)
        found = found.astype(float)
        if self.dataset.targets is None:  # Otherwise an example can have several classes.
            found /= found.sum(axis=1, keepdims=True)
        return Outputs(predicted, found)

    def why_no_probabilities(self) -> str | None:
        setup = self.setup
        if why := super().why_no_probabilities():
            return why
        gives = gives_probabilities(setup.builder()) if setup.plugin else APPLICATIONS[setup.application].probabilities
        return None if gives else f"cannot be used, since {setup.application} gives none"

    def schema(self) -> Schema:
        schema = dict(schema_of(self.dataset))
        for name in self.predictor.reads_as_written():  # A value that was never seen is nothing to warn of there.
            schema[name] = replace(cast(TextColumn, schema[name]), categories=None)
        return schema

    def for_table(self, table: Table, probabilities: bool, warn: Warn) -> tuple[np.ndarray, Outputs]:
        words, written = words_of(self.dataset) or {}, self.predictor.reads_as_written()

        def rows() -> Iterator[tuple[int, Example]]:
            for inputs in table.inputs():
                texts = inputs[written].to_numpy(object)
                for line, row, own in zip(inputs.index, numbered(inputs, words), texts, strict=True):
                    yield line, {INPUTS: row, WRITTEN: own} if written else {INPUTS: row}

        lines, parts = zip(*self._in_chunks(rows(), probabilities), strict=True)
        return np.concatenate(lines), joined(parts)

    def for_files(self, paths: Sequence[Path], probabilities: bool, complain: Complain) -> Iterator[Named]:
        return self._in_chunks(read_files(self.setup, self.dataset, self.seen(), paths, complain), probabilities)

    def for_pixels(self, pixels: np.ndarray, probabilities: bool) -> Outputs:
        examples = (("", example) for example in read_pixels(self.setup, self.dataset, pixels))
        return joined([outputs for _, outputs in self._in_chunks(examples, probabilities)])

    def _in_chunks(
        self, named: Iterator[tuple[Name, Example]], probabilities: bool
    ) -> Iterator[tuple[Sequence[Name], Outputs]]:
        """Without a predictor, the application is built again for each chunk, so they are large."""
        for first in named:
            size = min(_MOST_EXAMPLES, _MOST_BYTES // sum(row.nbytes for row in first[1].values()))
            names, chunk = zip(first, *islice(named, max(0, size - 1)), strict=True)
            examples = {array: np.stack([each[array] for each in chunk]) for array in first[1]}
            yield names, self.outputs(examples, probabilities)


def on_the_cpu(setup: Setup) -> Setup:
    if setup.settings.device_name() == "cpu":
        return setup
    return replace(setup, settings=setup.settings.model_copy(update={"device": "cpu"}))


def for_this_machine(setup: Setup) -> Setup:
    """A model that was trained on a GPU uses one if there is one, and the CPU otherwise."""
    if setup.settings.device_name() == "cpu":
        return setup
    from ..common.devices import usable_card  # Only some models need torch.

    return setup if usable_card() else on_the_cpu(setup)


@contextmanager
def lack_of_a_gpu_explained(setup: Setup) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, AssertionError) as error:  # A build of torch without CUDA raises the second.
        if not (setup.plugin and re.search("No CUDA GPUs|NVIDIA driver|not compiled with CUDA", str(error))):
            raise
        raise InputError(
            f"plug-in {setup.plugin.source}: it asks for a GPU, and this machine has none. "
            'Let it put its tensors on `self.device`, and set device = "cuda" in its settings'
        ) from None
