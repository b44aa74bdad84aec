"""A table of examples. It is read twice: once to learn what each column holds, and once for its rows."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..common.errors import InputError, unknown
from ..common.formatting import count, some
from ..config.settings import DEFAULT_ENCODING
from .categories import CategorySurvey, category_of, read_categories, spelling_warnings
from .cells import Batch
from .formats import read_batches
from .header import Lacking, NoHeader, column_name
from .numbers import NumberSurvey, read_numbers, refusal, settle_marks
from .schema import NumberColumn, Schema, TextColumn
from .target import Target, TargetSurvey

_LARGEST = 1e100


@dataclass(frozen=True)
class Table:
    """A table to predict for."""

    path: Path
    encoding: str
    columns: Schema  # The inputs.
    rows: int
    warnings: list[str]

    def inputs(self) -> Iterator[pd.DataFrame]:
        """In batches, indexed by line."""
        for batch in read_batches(self.path, _needing(self.columns), self.encoding, []):
            yield _inputs(self.path, batch, self.columns)


@dataclass(frozen=True)
class LabelledTable:
    """A table to learn from. Rows that have no class are left out."""

    path: Path
    encoding: str
    columns: Schema  # The inputs.
    target: Target
    warnings: list[str]

    @property
    def rows(self) -> int:
        return sum(self.target.sizes.values())

    def batches(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """The inputs, indexed by line, and the names of their classes."""
        target = self.target
        for batch in read_batches(self.path, _needing([*self.columns, target.name]), self.encoding, []):
            categories = read_categories(batch.columns[target.name], target.column)
            labelled = pd.notna(categories)
            classes = np.array([target.classes[category] for category in categories[labelled]], object)
            yield _inputs(self.path, batch.only(labelled), self.columns), classes

    def whole(self) -> tuple[pd.DataFrame, np.ndarray]:
        inputs, labels = zip(*self.batches(), strict=True)
        return pd.concat(inputs), np.concatenate(labels).astype(str)


def table_to_learn(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    encoding: str = DEFAULT_ENCODING,
    groups: Sequence[str] = (),
) -> LabelledTable:
    """The columns in `text` hold names in which letter case matters, and those in `groups` names in any case."""
    target = column_name(target)
    ignored, exact, grouping = ([column_name(name) for name in names] for names in (ignore, text, groups))
    warnings: list[str] = []
    classes = TargetSurvey(path, target, keep_case=target in exact)
    numbers = defaultdict[str, NumberSurvey](NumberSurvey)
    categories: dict[str, CategorySurvey] = {}
    for batch in _training_batches(path, [target, *ignored, *exact, *grouping], encoding, warnings):
        # A note below the table has no class, and must not turn a column of numbers into text.
        labelled = batch.only(classes.add(batch.columns[target], batch.lines))
        for name, cells in labelled.columns.items():
            if name == target or name in ignored:
                continue
            survey = categories.setdefault(name, CategorySurvey(keep_case=name in exact))
            if cells.declared is None and name not in exact and name not in grouping:
                numbers[name].add(cells, labelled.lines)
                if numbers[name].is_numeric and numbers[name].values:
                    survey.complete = False  # Gathering the spellings of numbers would be slow, and seldom of use.
                    continue
            survey.add(cells)

    settled = classes.settle(warnings)
    if not categories:
        raise InputError(f"{path}: no column is left to predict {target} from")
    columns = _settle_inputs(path, numbers, categories, warnings)
    text_surveys = {name: survey for name, survey in categories.items() if isinstance(columns[name], TextColumn)}
    for name, survey in ({target: classes.categories} | text_surveys).items():
        if survey.declared is None:
            cure = None if survey.keep_case else f"use --text {shlex.quote(name)}, or list it in text_columns"
            warnings += spelling_warnings(path, name, survey.tidied(), cure)
    return LabelledTable(path, encoding, columns, settled, warnings)


def table_to_predict(path: Path, columns: Schema, encoding: str = DEFAULT_ENCODING) -> Table:
    """It must have these columns, which are read as they were in training. It may have others."""
    warnings: list[str] = []
    numbers = {name: NumberSurvey() for name, column in columns.items() if isinstance(column, NumberColumn)}
    listed = {name: column for name, column in columns.items() if isinstance(column, TextColumn) and column.categories}
    categories = {name: CategorySurvey() for name in listed}
    rows = 0
    for batch in read_batches(path, _needing(columns), encoding, warnings):
        rows += len(batch.lines)
        for name, survey in numbers.items():
            survey.add(batch.columns[name], batch.lines)
        for name in listed:
            categories[name].add(batch.columns[name])
    if not rows:
        raise InputError(f"{path}: there are no rows under the header")

    _refuse_words(path, numbers, "but the model was trained on numbers in this column; correct it, or empty it")
    trained = {
        name: column.decimal_mark
        for name, column in columns.items()
        if isinstance(column, NumberColumn) and column.decimal_mark
    }
    marks = settle_marks(path, numbers, trained, warnings)
    for name, column in listed.items():
        warnings += _unseen_categories(path, name, column, categories[name])
    settled = {name: NumberColumn(marks[name]) if name in marks else column for name, column in columns.items()}
    return Table(path, encoding, settled, rows, warnings)


def _needing(names: Collection[str]) -> Lacking:
    def lacking(header: Collection[str]) -> list[str]:
        present = set(header)
        return [name for name in names if name not in present]

    return lacking


def _training_batches(path: Path, names: Sequence[str], encoding: str, warnings: list[str]) -> Iterator[Batch]:
    def lacking(header: Collection[str]) -> list[str]:
        # A title may well be the target's name, so the header must have a second column.
        return _needing(names)(header) or (["an input"] if len(set(header) - {""}) < 2 else [])

    try:
        yield from read_batches(path, lacking, encoding, warnings)
    except NoHeader as error:
        header = [name for name in error.header if name]
        absent = [name for name in names if name not in header]
        if absent and len(header) > 1:
            raise InputError(f"{path}: {unknown('column', absent[0], header)}") from None
        raise


def _settle_inputs(
    path: Path, numbers: Mapping[str, NumberSurvey], categories: Mapping[str, CategorySurvey], warnings: list[str]
) -> Schema:
    numeric = {name: survey for name, survey in numbers.items() if survey.is_numeric}
    _refuse_words(path, numeric, "among numbers; correct it, empty it, or list the column in --text or text_columns")
    for name, survey in numbers.items():
        if name not in numeric and survey.word and 2 * survey.numbers >= survey.values:
            line, word = survey.word
            warnings.append(f"{path}: {name} is mostly numbers, but is read as text: line {line} has {word!r}.")
    marks = settle_marks(path, numeric, {}, warnings)
    return {
        name: NumberColumn(marks[name]) if name in marks else survey.settle() for name, survey in categories.items()
    }


def _refuse_words(path: Path, surveys: Mapping[str, NumberSurvey], cause: str) -> None:
    for name, survey in surveys.items():
        if survey.word:
            raise refusal(path, name, survey.word, cause)


def _unseen_categories(path: Path, name: str, column: TextColumn, survey: CategorySurvey) -> list[str]:
    known = {*(column.categories or ()), None}
    unseen = [repr(spelling) for spelling in survey.spellings if category_of(spelling, column) not in known]
    if not unseen:
        return []
    return [f"{path}: {name} has {count(len(unseen), 'value')} that the model never saw in training: {some(unseen)}."]


def _inputs(path: Path, batch: Batch, columns: Schema) -> pd.DataFrame:
    found = {}
    for name, column in columns.items():
        if isinstance(column, TextColumn):
            found[name] = pd.array(read_categories(batch.columns[name], column), "string")
            continue
        found[name] = read_numbers(batch.columns[name], column.decimal_mark or ".")
        huge = np.abs(found[name]) > _LARGEST
        if huge.any():
            raise InputError(f"{path}, line {batch.lines[huge.argmax()]}: {name} is infinite or beyond 1e100")
    return pd.DataFrame(found, batch.lines)
