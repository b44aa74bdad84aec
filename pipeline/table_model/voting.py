"""The members' vote. One member and one batch of rows are in memory at a time, beside the tally."""

import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import InputError
from ..common.terminal import progress_bar
from ..engine.application import Score
from ..storage.folder import Folder
from ..tabular.table import Table
from ..templates.preparation import Doubts
from ..templates.scoring import Task, metric_for
from ..templates.text import parse
from ..templates.tree import is_blend
from .members import open_member
from .record import Model, member_cell
from .scores import decisions, score_of
from .sharding import read_rows
from .weights import weights_in


class Tally:
    def __init__(self, rows: int, model: Model) -> None:
        self._votes = np.zeros((rows, len(model.classes) or 1), np.int16)
        self._sums = np.zeros(self._votes.shape, np.float32 if model.classes else float)
        self._model = model

    def add(self, outputs: np.ndarray, first: int = 0) -> None:
        rows = np.arange(first, first + len(outputs))
        self._votes[rows, outputs.argmax(axis=1)] += 1
        self._sums[rows] += outputs

    def means(self) -> np.ndarray:
        """Of the members' probabilities, or of their predicted values."""
        return self._sums / self._model.shards

    def winners(self) -> np.ndarray:
        """The class with most votes, where the mean probability breaks ties. Blends go by that mean alone."""
        if is_blend(parse(self._model.template)):
            return decisions(self._model.template, self._sums, self._model.shares)
        leading = self._votes == self._votes.max(axis=1, keepdims=True)
        return np.where(leading, self._sums, -1).argmax(axis=1)


def members_done(root: Path, model: Model) -> int:
    return sum(Folder(root).is_done(member_cell(shard)) for shard in range(model.shards))


def scores_of_the_vote(root: Path, model: Model) -> tuple[float | None, Score | None]:
    """On the held-out rows: by the model's metric, and the accuracies if it has classes."""
    table, truth = read_rows(root, model, None)
    tally = Tally(len(truth), model)
    for shard in range(model.shards):
        path = Folder(root).path("results", member_cell(shard))
        try:
            found = pq.read_table(path, page_checksum_verification=True)["held_out"][0].values.to_numpy()
            tally.add(found.reshape(len(truth), -1))
        except (OSError, LookupError, ValueError, pa.ArrowException) as error:
            raise InputError(f"{path} is damaged ({error}); delete it, and resume") from None
    weights = weights_in(table, model.request)
    task = Task(truth, np.array(model.classes), is_weighted=weights is not None, positive=model.positive)
    predicted = tally.winners() if model.classes else tally.means()[:, 0]
    score = score_of(metric_for(model.metric, task), truth, tally.means(), predicted, weights)
    return score, Score.of(truth, predicted) if model.classes else None


def check_trained(root: Path, model: Model) -> None:
    folder = Folder(root)
    if lacking := [cell for cell in map(member_cell, range(model.shards)) if not folder.is_done(cell)]:
        raise InputError(
            f"{root}: {model.shards - len(lacking)} of its {model.shards} members are trained, and "
            f"{folder.path('results', lacking[0])} is missing or damaged. `onmar status` shows where the others stand; "
            "`onmar resume`, or the same `fit` command, trains those that are missing"
        )


def predictions(
    root: Path, model: Model, table: Table, warn: Callable[[Iterable[str]], None]
) -> tuple[np.ndarray, Tally]:
    """With the line on which each row stands in its file."""
    tally, doubts = Tally(table.rows, model), Doubts()
    with tempfile.TemporaryDirectory() as scratch, progress_bar("voting", model.shards) as advance:
        # Parsing text costs more than most members' predicting, so it is done once.
        lines = {}
        for index, inputs in enumerate(table.inputs()):
            parsed = Path(scratch, str(index))
            inputs.to_parquet(parsed, index=True)
            lines[parsed] = inputs.index.to_numpy()
        for shard in range(model.shards):
            member = open_member(root, model, shard)
            first = 0
            for parsed in lines:
                inputs = pd.read_parquet(parsed)
                tally.add(member.outputs(inputs, len(model.classes), doubts), first)
                first += len(inputs)
            advance(1)
    warn(f"{table.path}: {doubt}" for doubt in doubts.values())
    return np.concatenate(list(lines.values())), tally
