"""One table of examples. In the cache a word is a number, and columns.json has the words."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.formatting import count
from ..config.settings import DatasetSettings
from ..tabular import SUFFIXES
from ..tabular.delimited import column_name
from ..tabular.table import table_to_learn
from .cache import Dataset
from .entries import Entry
from .source import Batch, Source, single

Words = dict[str, dict[str, int] | None]  # By column: each word's number, or None for a column of numbers.


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    files = [entry for entry in entries if entry.suffix in SUFFIXES and entry.member is None]
    if len(files) != 1:
        return None
    if not settings.label_column:
        raise InputError("a table needs label_column, the name of the column to predict")
    group = [column_name(settings.group_column)] if settings.group_column else []
    text = [*settings.text_columns, *group]
    table = table_to_learn(Path(files[0].file), settings.label_column, settings.ignore_columns, text)
    words: Words = {name: {} if kind == "text" else None for name, kind in table.columns.items() if name not in group}
    groups = [
        f"/{line}" if pd.isna(value) else value
        for name in group
        for inputs, _ in table.batches()
        for line, value in inputs[name].items()
    ]

    def batches() -> Iterator[Batch]:
        for inputs, labels in table.batches():
            yield Batch(numbered(inputs, words), single(labels))

    unlabelled = table.sizes.get(None, 0)
    problems = [f"{count(unlabelled, 'row')} with nothing under {table.target}"] * bool(unlabelled)
    return Source(table.rows, batches, groups or None, problems, {"columns": words})


def numbered(table: pd.DataFrame, words: Words) -> np.ndarray:
    """Adds new words to `words`."""
    columns = (
        table[name]
        if own is None
        else [np.nan if pd.isna(word) else own.setdefault(word, len(own)) for word in table[name]]
        for name, own in words.items()
    )
    return np.column_stack([np.asarray(column, float) for column in columns])


def words_of(dataset: Dataset) -> Words | None:
    """None unless it was read from a table."""
    path = dataset.folder / "columns.json"
    return json.loads(path.read_text()) if dataset.fingerprint and path.exists() else None


def as_table(dataset: Dataset, inputs: np.ndarray) -> pd.DataFrame:
    table = pd.DataFrame(
        inputs.reshape(len(inputs), -1).astype(float), columns=list(words := words_of(dataset) or {}) or None
    )
    for name, own in words.items():
        if own is not None:  # A word that came later than the cache is none of those in it.
            found = np.array([*own, "(unseen)", None], object)
            table[name] = pd.array(found[table[name].clip(upper=len(own)).fillna(-1).astype(int)], "string")
    return table
