"""A fitted template without its table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from ...datasets.cache import Dataset
from ...datasets.tables import as_table, words_of
from ...engine.predictor import INPUTS, WRITTEN, Examples, Outputs, Predictor
from ...tabular.encoding import Encoding
from ...tabular.wild import Fence
from ...templates.blend_inputs import BlendInputs
from ...templates.deadline import fitting
from ...templates.ensembles import probabilities_of
from ...templates.preparation import Dates, TargetScale
from ...templates.summaries import Summary
from .rows import encoded
from .settings import TemplatesSettings

_FILE = "model.skops"
_SAVED = ("fences", "encoding", "model", "scale", "held")


@dataclass(frozen=True)
class TemplatePredictor(Predictor):
    dataset: Dataset  # For its columns and classes alone.
    fences: dict[Any, Fence]
    encoding: Encoding | BlendInputs
    model: Any
    scale: TargetScale | StandardScaler | None  # Of a regression's target.
    held: int

    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        with fitting():
            inputs = self._inputs(examples)
            if self.scale is None:
                return Outputs.of(probabilities_of(self.model, inputs, len(self.dataset.class_names)))
            standardised = self.model.predict(inputs).reshape(-1, 1)
            restore = self.scale.restored if isinstance(self.scale, TargetScale) else self.scale.inverse_transform
            return Outputs(restore(standardised)[:, 0].astype(float), None)

    def reads_as_written(self) -> list[str]:
        if not isinstance(self.encoding, BlendInputs):
            return []
        names = list(words_of(self.dataset) or {})
        return [names[at] for kind in (Dates, Summary) for at in self.encoding.preparation.positions(kind)]

    def _inputs(self, examples: Examples) -> np.ndarray:
        table = as_table(self.dataset, examples[INPUTS])
        if WRITTEN not in examples:
            return encoded(table, self.fences, self.encoding)
        for name, values in zip(self.reads_as_written(), examples[WRITTEN].T, strict=True):
            table[name] = pd.array(values, "string")
        return self.encoding(table)

    def files(self) -> dict[str, bytes]:
        from ...templates.skops_files import as_skops  # It takes a second to import, and a cell has no use for it.

        return {_FILE: as_skops({name: getattr(self, name) for name in _SAVED})}

    def examples_held(self) -> int:
        return self.held


def load(folder: Path, settings: TemplatesSettings, dataset: Dataset) -> TemplatePredictor:
    from ...templates.skops_files import from_skops

    return TemplatePredictor(dataset, **from_skops((folder / _FILE).read_bytes()))


def rows_held(model: Any, train: np.ndarray) -> int:
    """Of the encoded training rows, how many stand in it: as neighbours, support vectors or a kernel's centres."""
    width = train.shape[1]
    matrices = (each for each in _arrays_in(model, set()) if each.ndim == 2 and each.shape[1] >= width)
    # A member of a cascade has more columns after the inputs.
    found = {row.tobytes() for each in matrices for row in each[:, :width].astype(np.float32)}
    return sum(row.tobytes() in found for row in train.astype(np.float32))


def _arrays_in(value: Any, visited: set[int]) -> Iterator[np.ndarray]:
    if id(value) in visited:
        return
    visited.add(id(value))
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        yield value
    parts = value if isinstance(value, list | tuple | dict) else getattr(value, "__dict__", ())
    for part in parts.values() if isinstance(parts, dict) else parts:
        yield from _arrays_in(part, visited)
