"""The predictors of plug-ins, and of built-in applications in exports of format 1.

An application that gives no predictor only ever predicts for a part of its fold. New examples then take the place of
its test part.
"""

import io
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.errors import InputError
from ..datasets.cache import Dataset
from ..datasets.splits import Fold
from ..datasets.tables import as_table
from ..engine.application import Application, as_probabilities, checked_predictions
from ..engine.flattening import flatten, restore
from ..engine.predictor import INPUTS, Examples, Outputs, Predictor, Predicts
from ..experiment.grid import Setup
from ..experiment.problem import application_on

_FILE = "predictor.npz"


def predictor_of(setup: Setup, application: Application[Any], state: Any, dataset: Dataset) -> Predictor | None:
    given = application.as_predictor(state)
    if given is None or isinstance(given, Predictor):
        return given
    if not hasattr(given, "predict"):
        raise InputError(f"{setup.application}: as_predictor gave a {type(given).__name__}, which has no `predict`")
    return OwnPredictor(setup, dataset, given, type(application).__module__)


@dataclass(frozen=True)
class OwnPredictor(Predictor):
    setup: Setup
    dataset: Dataset
    given: Any
    module: str  # The application's.

    @classmethod
    def load(cls, folder: Path, setup: Setup, dataset: Dataset) -> "OwnPredictor":
        module = setup.builder().__module__
        with np.load(folder / _FILE) as archive:
            return cls(setup, dataset, restore(archive, module, lambda: "cpu"), module)

    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        name, count = self.setup.application, len(examples[INPUTS])
        inputs = as_table(self.dataset, examples[INPUTS]) if self.setup.medium == "tables" else examples[INPUTS]
        predicted = np.asarray(self.given.predict(inputs), float if self.dataset.is_regression else int)
        if predicted.shape != (count,):
            raise InputError(f"{name}: its predictor gave an array of shape {predicted.shape} for {count} examples")
        if not probabilities:
            return Outputs(predicted, None)
        if not hasattr(self.given, "predict_proba"):
            raise InputError(f"{name}: it has `predict_proba`, so its predictor needs that too")
        shape = count, len(self.dataset.class_names)
        return Outputs(predicted, as_probabilities(self.given.predict_proba(inputs), shape))

    def files(self) -> dict[str, bytes]:
        try:
            return {_FILE: as_npz(flatten(self.given, self.module))}
        except TypeError as error:
            cause = str(error).partition(", so give")[0].replace("in the state", "in it")
            raise InputError(f"{self.setup.application}: its predictor cannot be exported: {cause}") from None

    def examples_held(self) -> None:
        return None


@dataclass(frozen=True)
class WithExamples(Predicts):
    """It builds the application again, on all the examples of `dataset` as its train part."""

    setup: Setup
    run: int
    dataset: Dataset
    state: Mapping[str, np.ndarray]

    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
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
        application = application_on(self.setup, self.run, fold)
        return outputs_on_test(application, application.load(self.state), probabilities)


def outputs_on_test(application: Application[Any], state: Any, probabilities: bool) -> Outputs:
    predicted = np.asarray(application.predict(state, "test"), float if application.fold.is_regression else int)
    return Outputs(
        predicted, checked_predictions(application, state, "test", "probabilities") if probabilities else None
    )


def as_npz(arrays: Mapping[str, Any]) -> bytes:
    np.savez(content := io.BytesIO(), **arrays)
    return content.getvalue()
