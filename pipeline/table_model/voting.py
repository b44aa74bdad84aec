"""The members' vote. One member and one batch of rows are in memory at a time, beside the tally."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..common.errors import InputError
from ..common.terminal import print_warnings, progress_bar
from ..engine.application import Score
from ..storage.folder import Folder
from ..tabular.table import table_to_predict
from .members import open_member
from .record import Model, member_cell, shard_path
from .sharding import read_rows


class Tally:
    def __init__(self, rows: int, model: Model) -> None:
        self._votes = np.zeros((rows, len(model.classes)), np.int16)
        self._sums = np.zeros(self._votes.shape, np.float32)  # Of the probabilities.
        self._members = model.shards

    def add(self, probabilities: np.ndarray, first: int = 0) -> None:
        rows = np.arange(first, first + len(probabilities))
        self._votes[rows, probabilities.argmax(axis=1)] += 1
        self._sums[rows] += probabilities

    def winners(self) -> tuple[np.ndarray, np.ndarray]:
        """The class with most votes, and its mean probability, which also breaks ties."""
        leading = self._votes == self._votes.max(axis=1, keepdims=True)
        best = np.where(leading, self._sums, -1).argmax(axis=1)
        return best, self._sums[np.arange(len(best)), best] / self._members


def members_done(root: Path, model: Model) -> int:
    return sum(Folder(root).is_done(member_cell(shard)) for shard in range(model.shards))


def score_of_the_vote(root: Path, model: Model) -> Score:
    truth = read_rows(shard_path(root, None))[1]
    tally = Tally(len(truth), model)
    for shard in range(model.shards):
        path = Folder(root).path("results", member_cell(shard))
        try:
            found = pq.read_table(path, page_checksum_verification=True)["held_out"][0].values.to_numpy()
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"{path} is damaged ({error}); delete it, and resume") from None
        tally.add(found.reshape(len(truth), -1))
    return Score.of(truth, tally.winners()[0])


def predictions(root: Path, model: Model, path: Path, encoding: str) -> Iterator[tuple[int, str, float]]:
    """For each row: where it stands in its file, its class and the confidence. All are known before the first comes."""
    done = members_done(root, model)
    if done < model.shards:
        raise InputError(
            f"{root}: {done} of its {model.shards} members are trained. `onmar status` shows where the others stand; "
            "`onmar resume`, or the same `fit` command, trains those that are missing"
        )
    table = table_to_predict(path, model.schema, encoding)
    print_warnings(table.warnings)
    tally = Tally(table.rows, model)
    with tempfile.TemporaryDirectory() as scratch, progress_bar("voting", model.shards) as advance:
        # Parsing text costs more than most members' predicting, so it is done once.
        lines = {}
        for index, inputs in enumerate(table.inputs()):
            parsed = Path(scratch, str(index))
            inputs.to_parquet(parsed, index=False)
            lines[parsed] = inputs.index.to_numpy()
        for shard in range(model.shards):
            member = open_member(root, model, shard)
            first = 0
            for parsed in lines:
                inputs = pd.read_parquet(parsed)
                tally.add(member.probabilities(inputs, len(model.classes)), first)
                first += len(inputs)
            advance(1)
    best, confidence = tally.winners()
    names = (model.classes[label] for label in best)
    return zip(np.concatenate(list(lines.values())), names, confidence, strict=True)
