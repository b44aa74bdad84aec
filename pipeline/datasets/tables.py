"""One table of examples. In the cache a category is a number, and columns.json has the names."""

import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.formatting import some
from ..config.settings import DatasetSettings, Part
from ..tabular import WORKBOOK_SUFFIXES, is_gzipped, is_table_file
from ..tabular.formats import read_batches
from ..tabular.header import NoHeader, column_name
from ..tabular.schema import Schema, TextColumn, details_of, stored_schema
from ..tabular.table import LabelledTable, table_to_learn, table_to_regress
from ..tabular.target import Target
from ..tabular.value_survey import ValueSurvey
from .cache import Dataset
from .entries import Entry
from .parts import SPLIT_COLUMN, class_minimum, part_in_column, part_named
from .source import Batch, Source, single

Words = dict[str, dict[str, int] | None]  # By column: each category's number, or None for a column of numbers.
_DETAILS_FORMAT = 2  # Format 1 has no durations.


def find(entries: Sequence[Entry], settings: DatasetSettings) -> Source | None:
    path = _only_table(entries)
    if path is None:
        return None
    if not settings.label_column:
        raise InputError("a table needs label_column, the name of the column to predict")
    grouping = [column_name(settings.group_column)] if settings.group_column else []
    no_inputs = [*grouping]
    ignored = settings.ignore_columns
    if settings.split == "given":
        _check_split_column(path, settings)
        no_inputs.append(SPLIT_COLUMN)
        ignored = [name for name in ignored if column_name(name) != SPLIT_COLUMN]
    read = table_to_regress if settings.task == "regression" else table_to_learn
    table = read(path, settings.label_column, ignored, settings.text_columns, settings.encoding, no_inputs)
    inputs = {name: column for name, column in table.columns.items() if name not in no_inputs}
    if not inputs:
        raise InputError(f"{path}: no column is left to predict {table.target.name} from")
    words: Words = {name: {} if isinstance(column, TextColumn) else None for name, column in inputs.items()}
    target = table.target

    def batches() -> Iterator[Batch]:
        survey = ValueSurvey(table, list(inputs))
        for rows, labels in table.batches():
            survey.add(rows, labels)
            yield Batch(numbered(rows, words), single(labels) if isinstance(target, Target) else [()] * len(rows))
        warnings.extend(survey.warnings("list it in ignore_columns"))

    warnings = [*table.warnings, *_split_column_as_input(inputs)]
    if isinstance(target, Target) and settings.split == "folds":
        warnings += _rare_classes(target)
    return Source(
        table.rows,
        batches,
        _groups(table, grouping[0]) if grouping else None,
        [target.unlabelled_in_words()] if target.unlabelled else [],
        about={"columns": words, "column_details": {"format": _DETAILS_FORMAT, "columns": details_of(inputs)}},
        warnings=warnings,
        numbers=None if isinstance(target, Target) else target.values,
        parts=_given_parts(table) if settings.split == "given" else (),
    )


def _check_split_column(path: Path, settings: DatasetSettings) -> None:
    needs = f'split = "given" needs a column named {SPLIT_COLUMN} that says train, validation or test for each row'
    if column_name(settings.label_column or "") == SPLIT_COLUMN:
        raise InputError(f"{needs}, so that cannot be the label_column")

    def lacking(header: Collection[str]) -> list[str]:
        return [] if SPLIT_COLUMN in header else [SPLIT_COLUMN]

    try:
        next(read_batches(path, lacking, settings.encoding, []), None)
    except NoHeader:
        raise InputError(f"{needs}, and {path} has none") from None


def _given_parts(table: LabelledTable[Any]) -> list[Part]:
    parts = []
    for rows, _ in table.batches():
        values = rows[SPLIT_COLUMN].fillna("")
        firsts = values.drop_duplicates()
        meanings = {value: part_in_column(value, f"{table.path}, line {line}") for line, value in firsts.items()}
        parts += [meanings[value] for value in values]
    return parts


def _split_column_as_input(inputs: Schema) -> Iterator[str]:
    column = inputs.get(SPLIT_COLUMN)
    if isinstance(column, TextColumn) and any(map(part_named, column.categories or ())):
        yield (
            f'the column {SPLIT_COLUMN} is read as an input. To split the rows as it says, set split = "given". '
            "Otherwise list it in ignore_columns."
        )


def _only_table(entries: Sequence[Entry]) -> Path | None:
    """A workbook or a gzipped file beside a plain table is taken for that table's source, and is not counted."""
    tables = [entry for entry in entries if is_table_file(entry.name) and entry.member is None]
    tables = [entry for entry in tables if not entry.path.name.startswith("~$")]  # Excel's lock on an open workbook.
    plain = [entry for entry in tables if entry.suffix not in WORKBOOK_SUFFIXES and not is_gzipped(entry.name)]
    found = plain or tables
    return Path(found[0].file) if len(found) == 1 else None


def _groups(table: LabelledTable[Any], name: str) -> list[str]:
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

    fewest = class_minimum("folds").examples
    unscored = [name for name, size in target.sizes.items() if size < fewest]
    if unscored:
        yield f"some classes are too rare to be scored, and no result says anything about them: {described(unscored)}."
    # A test part holds a tenth of each class.
    barely_scored = [name for name, size in target.sizes.items() if fewest <= size < 2 * fewest]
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
