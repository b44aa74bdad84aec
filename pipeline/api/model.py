"""What every saved model can do, whichever command wrote it."""

import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import InputError
from ..common.terminal import print_warnings
from ..config.settings import DEFAULT_ENCODING, Medium
from ..engine.predictor import Outputs
from ..storage.tables import probability_columns
from ..tabular.frames import as_frame
from ..tabular.schema import Schema
from ..tabular.table import Table, table_to_predict
from .new_files import list_tables

Warn = Callable[[Iterable[str]], None]
Complain = Callable[[str], None]  # Of a file that cannot be read. Unless it raises, that file is left out.
Named = tuple[Sequence[str], Outputs]  # For some examples, with their names.


class Model(ABC):
    """A trained model, as `load_model` gives it.

    `medium` is "tables", "images" or "clips". `classes_` has the names of the classes as text, in the order of the
    probabilities. It is empty if the model predicts a number.
    """

    def __init__(self, medium: Medium, classes: Sequence[str]) -> None:
        self.medium = medium
        self.classes_ = np.array(classes, object)

    def predict(self, inputs: Any, *, encoding: str = DEFAULT_ENCODING) -> np.ndarray:
        """The name of a class, or a number, for each example.

        `inputs` is a file, a folder or a list of them, as `onmar apply` takes. It may also be a DataFrame, an array of
        rows with the columns in the order of training, or a uint8 array of images or clips with the channels last.
        `encoding` is that of a text file.
        """
        return self.in_words(self._outputs(inputs, encoding, False).predicted)

    def predict_proba(self, inputs: Any, *, encoding: str = DEFAULT_ENCODING) -> np.ndarray:
        """A row for each example, and a column for each of `classes_`. The arguments are those of `predict`."""
        self._check_probabilities("predict_proba")
        return np.asarray(self._outputs(inputs, encoding, True).probabilities, float)

    @abstractmethod
    def schema(self) -> Schema:
        """Of the table that it was trained on."""

    @abstractmethod
    def for_table(self, table: Table, probabilities: bool, warn: Warn) -> tuple[np.ndarray, Outputs]:
        """With the line on which each row stands."""

    def for_files(self, paths: Sequence[Path], probabilities: bool, complain: Complain) -> Iterator[Named]:
        raise NotImplementedError  # Only a model that takes images or clips has this and the next.

    def for_pixels(self, pixels: np.ndarray, probabilities: bool) -> Outputs:
        raise NotImplementedError

    def why_no_probabilities(self) -> str | None:
        return None if len(self.classes_) else "needs classes, and this model predicts a number"

    def in_words(self, predicted: np.ndarray) -> np.ndarray:
        return self.classes_[predicted] if len(self.classes_) else predicted

    def probability_columns(self, are_wanted: bool) -> list[str]:
        if not are_wanted:
            return []
        self._check_probabilities("--probabilities")
        return probability_columns(list(self.classes_))

    def apply(
        self, paths: Sequence[Path], complain: Complain, encoding: str, probabilities: bool
    ) -> Iterator[list[Any]]:
        """Each example's name and prediction. With `probabilities`, each class's follows."""
        for names, outputs in self._for_paths(paths, complain, encoding, probabilities):
            columns = [names, self.in_words(outputs.predicted).tolist()]
            if probabilities and outputs.probabilities is not None:
                columns += outputs.probabilities.T.tolist()
            yield from map(list, zip(*columns, strict=True))

    def for_table_file(
        self, path: Path, encoding: str, probabilities: bool, warn: Warn = print_warnings
    ) -> tuple[np.ndarray, Outputs]:
        table = table_to_predict(path, self.schema(), encoding)
        warn(table.warnings)
        return self.for_table(table, probabilities, warn)

    def _check_probabilities(self, asked_by: str) -> None:
        if why := self.why_no_probabilities():
            raise InputError(f"{asked_by} {why}")

    def _for_paths(
        self, paths: Sequence[Path], complain: Complain, encoding: str, probabilities: bool
    ) -> Iterator[Named]:
        if absent := [path for path in paths if not path.exists()]:
            raise InputError(f"{absent[0]}: no such file or folder")
        if self.medium != "tables":
            yield from self.for_files(paths, probabilities, complain)
            return
        for path in list_tables(paths):
            try:
                lines, outputs = self.for_table_file(path, encoding, probabilities)
            except InputError as error:
                is_the_tables_fault = str(error).startswith(str(path))
                if path in paths or not is_the_tables_fault:
                    raise
                complain(str(error))
            else:
                yield [f"{path}:{line}" for line in lines], outputs

    def _outputs(self, inputs: Any, encoding: str, probabilities: bool) -> Outputs:
        given = inputs if isinstance(inputs, list | tuple) else [inputs]
        if not given:
            raise InputError("there are no examples to predict for")
        if all(isinstance(each, str | os.PathLike) for each in given):
            paths = [Path(each).expanduser() for each in given]
            return joined([outputs for _, outputs in self._for_paths(paths, _refuse, encoding, probabilities)])
        if self.medium == "tables":
            return self._for_frame(as_frame(inputs), probabilities)
        return self.for_pixels(inputs, probabilities)

    def _for_frame(self, rows: Any, probabilities: bool) -> Outputs:
        """It goes through a Parquet file, so that its values are read exactly as those of a file are."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "rows.parquet")

            def reworded(message: object) -> str:
                return str(message).replace(str(path), "the given table")

            _write_parquet(_with_names(rows, list(self.schema())), path)
            try:
                found = self.for_table_file(
                    path, DEFAULT_ENCODING, probabilities, lambda warnings: print_warnings(map(reworded, warnings))
                )
            except InputError as error:
                raise InputError(reworded(error)) from None
        return found[1]


def joined(parts: Sequence[Outputs]) -> Outputs:
    probabilities = [part.probabilities for part in parts if part.probabilities is not None]
    predicted = np.concatenate([part.predicted for part in parts])
    return Outputs(predicted, np.concatenate(probabilities) if probabilities else None)


def _refuse(complaint: str) -> None:
    raise InputError(complaint)


def _with_names(rows: Any, names: list[str]) -> pd.DataFrame:
    if isinstance(rows, pd.DataFrame):
        return rows
    array = np.asarray(rows, object)
    if array.shape[1:] != (len(names),):
        raise InputError(
            f"the model takes rows with the columns {', '.join(names)}, and this array has the shape {array.shape}"
        )
    return pd.DataFrame(array, columns=names).infer_objects()


def _write_parquet(table: pd.DataFrame, path: Path) -> None:
    def column(values: pd.Series) -> pa.Array:
        with suppress(pa.ArrowException):
            found = pa.array(values, from_pandas=True)
            if not (pa.types.is_nested(found.type) or pa.types.is_null(found.type)):
                return found
        return pa.array([None if pd.isna(each) is True else str(each) for each in values], pa.string())

    names = [str(name) for name in table.columns]
    pq.write_table(pa.Table.from_arrays([column(values) for _, values in table.items()], names), path)
