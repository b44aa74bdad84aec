"""One function opens any saved model."""

import os
from pathlib import Path

import numpy as np

from ..common import checksums
from ..common.errors import InputError
from ..engine.predictor import Outputs
from ..table_model import record
from ..tabular.schema import Schema
from ..tabular.table import Table
from .exported import open_exported
from .model import Model, Warn


def load_model(folder: str | os.PathLike[str]) -> Model:
    """The model in a `folder` that `onmar export` or `onmar templates fit` wrote. It has `predict` and `predict_proba`.

    It raises InputError, which names the file, if the model is damaged. The export of a plug-in runs its copy of that.
    """
    root = Path(folder).expanduser()
    if holds_an_experiment(root):
        raise InputError(f"{root} holds an experiment. `onmar export` makes a model of one of its cells")
    return open_exported(root) if "export_format" in checksums.read_record(root) else _TableModel(root)


def holds_an_experiment(root: Path) -> bool:
    """A table's model has results too, and in format 1 a manifest."""
    has = {name: (root / name).exists() for name in (checksums.RECORD_FILE, "shards", "manifest.json", "results")}
    return (has["manifest.json"] or has["results"]) and not (has[checksums.RECORD_FILE] or has["shards"])


class _TableModel(Model):
    def __init__(self, root: Path) -> None:
        from ..table_model.voting import check_trained  # skops takes a second to import.

        self._root = root
        self._record = record.read_model(root)
        check_trained(root, self._record)
        super().__init__("tables", self._record.classes)

    def schema(self) -> Schema:
        return self._record.schema

    def for_table(self, table: Table, probabilities: bool, warn: Warn) -> tuple[np.ndarray, Outputs]:
        from ..table_model.voting import predictions

        lines, tally = predictions(self._root, self._record, table, warn)
        means = tally.means()
        return lines, Outputs(tally.winners(), means) if self._record.classes else Outputs(means[:, 0], None)
