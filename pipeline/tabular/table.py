"""A table of examples. It is read twice: once to learn what each column holds, and once for its rows."""

import shlex
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from ..common.errors import InputError, unknown
from ..common.formatting import count, some
from ..config.settings import DEFAULT_ENCODING
from .categories import CategorySurvey, category_of, read_categories, spelling_warnings
from .cells import Batch, Cells
from .durations import DurationSurvey, read_durations, target_unit_warning
from .formats import read_batches
from .free_text import are_phrases
from .header import Lacking, NoHeader, column_name
from .numbers import LARGEST, NumberSurvey, read_numbers, refusal, settle_marks
from .quantity import Quantity, QuantitySurvey
from .schema import NumberColumn, Schema, TextColumn
from .target import Target, TargetSurvey

TargetT = TypeVar("TargetT", Target, Quantity)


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
class LabelledTable(Generic[TargetT]):
    """A table to learn from. Rows that have no target are left out."""

    path: Path
    encoding: str
    columns: Schema  # The inputs.
    target: TargetT
    warnings: list[str]

    @property
    def rows(self) -> int:
        return self.target.rows

    def batches(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """The inputs, indexed by line, and the names of their classes or their numbers."""
        for batch in read_batches(self.path, _needing([*self.columns, self.target.name]), self.encoding, []):
            labelled, targets = self.target.read(batch.columns[self.target.name])
            yield _inputs(self.path, batch.only(labelled), self.columns), targets

    def whole(self) -> tuple[pd.DataFrame, np.ndarray]:
        inputs, batches = zip(*self.batches(), strict=True)
        targets = np.concatenate(batches)
        return pd.concat(inputs), targets if isinstance(self.target, Quantity) else targets.astype(str)


def table_to_learn(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    encoding: str = DEFAULT_ENCODING,
    groups: Sequence[str] = (),
) -> LabelledTable[Target]:
    """The columns in `text` hold names in which letter case matters, and those in `groups` names in any case."""
    target = column_name(target)
    classes = TargetSurvey(path, target, keep_case=target in map(column_name, text))
    inputs = _InputSurvey(path, ignore, text, groups)
    inputs.read(classes, encoding)
    settled = classes.settle(inputs.warnings)
    inputs.warn_of_spellings(target, classes.categories)
    columns, _ = inputs.settle(target, {})
    return LabelledTable(path, encoding, columns, settled, inputs.warnings)


def table_to_regress(
    path: Path,
    target: str,
    ignore: Sequence[str] = (),
    text: Sequence[str] = (),
    encoding: str = DEFAULT_ENCODING,
    groups: Sequence[str] = (),
) -> LabelledTable[Quantity]:
    """As `table_to_learn`, for a target that is a number."""
    target = column_name(target)
    if target in map(column_name, text):
        raise InputError(f"{path}: regression needs numbers under {target}, so it cannot be one of text_columns")
    quantity = QuantitySurvey(path, target)
    inputs = _InputSurvey(path, ignore, text, groups)
    inputs.read(quantity, encoding)
    columns, marks = inputs.settle(target, {target: quantity.numbers})
    settled = quantity.settle(marks[target] or ".")
    if settled.unit:
        inputs.warnings.append(f"{path}: {target_unit_warning(target, settled.unit)}")
    return LabelledTable(path, encoding, columns, settled, inputs.warnings)


class _InputSurvey:
    """The first reading of a table to learn from."""

    def __init__(self, path: Path, ignore: Sequence[str], text: Sequence[str], groups: Sequence[str]) -> None:
        self.warnings: list[str] = []
        self._path = path
        self._ignored = [column_name(name) for name in ignore]
        self._exact = [column_name(name) for name in text]
        self._grouping = [column_name(name) for name in groups]
        self._numbers = defaultdict[str, NumberSurvey](NumberSurvey)
        self._durations = defaultdict[str, DurationSurvey](DurationSurvey)
        self._categories: dict[str, CategorySurvey] = {}

    def read(self, target: TargetSurvey | QuantitySurvey, encoding: str) -> None:
        needed = [target.name, *self._ignored, *self._exact, *self._grouping]
        for batch in _training_batches(self._path, needed, encoding, self.warnings):
            # A note below the table has no target, and must not turn a column of numbers into text.
            labelled = batch.only(target.add(batch.columns[target.name], batch.lines))
            for name, cells in labelled.columns.items():
                if name != target.name and name not in self._ignored:
                    self._add(name, cells, labelled.lines)

    def _add(self, name: str, cells: Cells, lines: np.ndarray) -> None:
        survey = self._categories.setdefault(name, CategorySurvey(keep_case=name in self._exact))
        if cells.declared is None and name not in self._exact and name not in self._grouping:
            numbers = self._numbers[name]
            numbers.add(cells, lines)
            if cells.unit or not numbers.is_numeric:
                self._durations[name].add(cells)
            if numbers.is_numeric and numbers.values:
                survey.complete = False  # Gathering the spellings of numbers would be slow, and seldom of use.
                return
        survey.add(cells)

    def settle(self, target: str, others: Mapping[str, NumberSurvey]) -> tuple[Schema, dict[str, str | None]]:
        """The inputs, and the decimal marks of the numeric ones and of the `others`, which are settled together."""
        path = self._path
        if not self._categories:
            raise InputError(f"{path}: no column is left to predict {target} from")
        timed = {name: each for name, each in self._durations.items() if self._numbers[name].is_mostly(each.durations)}
        numeric = {name: survey for name, survey in self._numbers.items() if survey.is_numeric and name not in timed}
        cure = "correct it, empty it, or list the column in --text or text_columns"
        _refuse_words(path, numeric, f"among numbers; {cure}")
        for name, survey in self._numbers.items():
            if name not in numeric and survey.word and 2 * survey.numbers >= survey.values:
                line, word = survey.word
                self.warnings.append(
                    f"{path}: {name} is mostly numbers, but is read as text: line {line} has {word!r}."
                )
        marks = settle_marks(path, {**numeric, **others}, {}, self.warnings)
        columns: dict[str, NumberColumn | TextColumn] = {}
        for name, categories in self._categories.items():
            if name in timed:
                columns[name] = NumberColumn(unit=timed[name].unit)
                self.warnings += [f"{path}: {warning}" for warning in timed[name].warnings(name)]
            elif name in marks:
                columns[name] = NumberColumn(marks[name])
            else:
                columns[name] = categories.settle()
                self.warn_of_spellings(name, categories)
        return columns, marks

    def warn_of_spellings(self, name: str, survey: CategorySurvey) -> None:
        if survey.declared is None and not are_phrases(list(survey.spellings)):
            cure = None if survey.keep_case else f"use --text {shlex.quote(name)}, or list it in text_columns"
            self.warnings += spelling_warnings(self._path, name, survey.tidied(), cure)


def table_to_predict(path: Path, columns: Schema, encoding: str = DEFAULT_ENCODING) -> Table:
    """It must have these columns, which are read as they were in training. It may have others."""
    warnings: list[str] = []
    plain = [name for name, column in columns.items() if isinstance(column, NumberColumn) and not column.unit]
    numbers = {name: NumberSurvey() for name in plain}
    units: dict[str, str | None] = {}
    listed = {name: column for name, column in columns.items() if isinstance(column, TextColumn) and column.categories}
    categories = {name: CategorySurvey() for name in listed}
    rows = 0
    for batch in read_batches(path, _needing(columns), encoding, warnings):
        rows += len(batch.lines)
        for name, survey in numbers.items():
            survey.add(batch.columns[name], batch.lines)
            units[name] = batch.columns[name].unit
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
    warnings += [
        f"{path}: {name} holds durations, which are counted in {unit}. Check that this was its unit in training."
        for name, unit in units.items()
        if unit
    ]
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
        if column.unit:
            found[name] = read_durations(path, name, batch.columns[name], batch.lines, column.unit)
        else:
            found[name] = read_numbers(batch.columns[name], column.decimal_mark or ".")
        huge = np.abs(found[name]) > LARGEST
        if huge.any():
            raise InputError(f"{path}, line {batch.lines[huge.argmax()]}: {name} is infinite or beyond 1e100")
    return pd.DataFrame(found, pd.Index(batch.lines, name="line"))
