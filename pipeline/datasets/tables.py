"""One table of examples. In the cache a category is a number, and columns.json has the names."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.formatting import some
from ..config.settings import DatasetSettings
from ..tabular import WORKBOOK_SUFFIXES, is_gzipped, is_table_file
from ..tabular.header import column_name
from ..tabular.schema import Schema, TextColumn, details_of, stored_schema
from ..tabular.table import LabelledTable, table_to_learn
from ..tabular.target import Target
from .cache import MIN_CLASS_SIZE, Dataset
from .entries import Entry
from .source import Batch, Source, single

Words = dict[str, dict[str, int] | None]  # By column: each category's number, or None for a column of numbers.
_DETAILS_FORMAT = 1


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    path = _only_table(entries)
    if path is None:
        return None
    if not settings.label_column:
        raise InputError("a table needs label_column, the name of the column to predict")
    grouping = [column_name(settings.group_column)] if settings.group_column else []
    table = table_to_learn(
        path, settings.label_column, settings.ignore_columns, settings.text_columns, settings.encoding, grouping
    )
    inputs = {name: column for name, column in table.columns.items() if name not in grouping}
    words: Words = {name: {} if isinstance(column, TextColumn) else None for name, column in inputs.items()}

    def batches() -> Iterator[Batch]:
        for rows, labels in table.batches():
            yield Batch(numbered(rows, words), single(labels))

    problems = [table.target.unlabelled_in_words()] if table.target.unlabelled else []
    return Source(
        table.rows,
        batches,
        _groups(table, grouping[0]) if grouping else None,
        problems,
        about={"columns": words, "column_details": {"format": _DETAILS_FORMAT, "columns": details_of(inputs)}},
        warnings=[*table.warnings, *_rare_classes(table.target)],
    )


def _only_table(entries: Sequence[Entry]) -> Path | None:
    """A workbook or a gzipped file beside a plain table is taken for that table's source, and is not counted."""
    tables = [entry for entry in entries if is_table_file(entry.name) and entry.member is None]
    tables = [entry for entry in tables if not entry.path.name.startswith("~$")]  # Excel's lock on an open workbook.
    plain = [entry for entry in tables if entry.suffix not in WORKBOOK_SUFFIXES and not is_gzipped(entry.name)]
    found = plain or tables
    return Path(found[0].file) if len(found) == 1 else None


def _groups(table: LabelledTable, name: str) -> list[str]:
    """A row that has no group is a group of its own."""
    if name not in table.columns:
        raise InputError(f"group_column is {name}, which cannot also be the label_column or one of ignore_columns")
    groups = []
    for rows, _ in table.batches():
        groups += [f"/{line}" if pd.isna(group) else group for line, group in rows[name].items()]
    return groups


def _rare_classes(target: Target) -> Iterator[str]:
    def described(names: list[str]) -> str:
        return some([f"{name!r} ({target.extent(name)})" for name in names], most=10)

    unscored = [name for name, size in target.sizes.items() if size < MIN_CLASS_SIZE]
    if unscored:
        yield f"some classes are too rare to be scored, and no result says anything about them: {described(unscored)}."
    # A test part holds a tenth of each class.
    barely_scored = [name for name, size in target.sizes.items() if MIN_CLASS_SIZE <= size < 2 * MIN_CLASS_SIZE]
    if barely_scored:
        yield f"some classes are so rare that a run scores each on one or two rows: {described(barely_scored)}."


def numbered(table: pd.DataFrame, words: Words) -> np.ndarray:
    """Adds new categories to `words`."""
    columns = []
    for name, numbers in words.items():
        if numbers is None:
            columns.append(table[name].to_numpy(float))
        else:
            codes = [np.nan if pd.isna(word) else numbers.setdefault(word, len(numbers)) for word in table[name]]
            columns.append(np.array(codes, float))
    return np.column_stack(columns)


def words_of(dataset: Dataset) -> Words | None:
    """None unless it was read from a table."""
    path = dataset.folder / "columns.json"
    return json.loads(path.read_text()) if dataset.fingerprint and path.exists() else None


def schema_of(dataset: Dataset) -> Schema:
    """How its table was read. A cache that onmar 0.1 wrote has no details."""
    kinds = {name: "number" if numbers is None else "text" for name, numbers in (words_of(dataset) or {}).items()}
    path = dataset.folder / "column_details.json"
    if not path.exists():
        return stored_schema(kinds, {})
    record = json.loads(path.read_text())
    if record["format"] > _DETAILS_FORMAT:
        raise InputError(f"{path} was written by a newer onmar")
    return stored_schema(kinds, record["columns"])


def as_table(dataset: Dataset, inputs: np.ndarray) -> pd.DataFrame:
    words = words_of(dataset) or {}
    table = pd.DataFrame(inputs.reshape(len(inputs), -1).astype(float), columns=list(words) or None)
    for name, numbers in words.items():
        if numbers is not None:
            # A category that came later than the cache has a number past the end, and a missing value gets -1.
            names = np.array([*numbers, "(unseen)", None], object)
            codes = table[name].clip(upper=len(numbers)).fillna(-1).astype(int)
            table[name] = pd.array(names[codes], "string")
    return table
