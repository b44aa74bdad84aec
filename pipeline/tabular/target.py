"""The column to predict: its classes, and what about them would make a score misleading."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..common.errors import InputError
from ..common.formatting import count, some
from .categories import CategorySurvey, category_of, distinct_spellings, read_categories, tidy
from .cells import Cells
from .schema import TextColumn

MAX_CLASSES = 200
_REGRESSION = (
    'To predict a quantity, use --task regression, or set task = "regression" for the dataset of an experiment'
)


def nothing_under(name: str, rows: int) -> str:
    return f"{count(rows, 'row')} with nothing under {name}"


@dataclass(frozen=True)
class Target:
    name: str
    column: TextColumn
    classes: dict[str, str]  # The name of each class, by its category. It is the first spelling in the file.
    sizes: dict[str, int]  # In rows, by the name of the class.
    first_lines: dict[str, int]  # Likewise.
    unlabelled: int  # The rows that have no class.
    missing_words: list[str]  # What those hold, if they are not empty.

    @property
    def rows(self) -> int:
        return sum(self.sizes.values())

    def read(self, cells: Cells) -> tuple[np.ndarray, np.ndarray]:
        """Which rows have a class, and the names of their classes."""
        categories = read_categories(cells, self.column)
        labelled = pd.notna(categories)
        return labelled, np.array([self.classes[category] for category in categories[labelled]], object)

    def unlabelled_in_words(self) -> str:
        rows = nothing_under(self.name, self.unlabelled)
        if not self.missing_words:
            return rows
        return f"{rows} (counting {some([repr(word) for word in self.missing_words])} as nothing)"

    def extent(self, name: str) -> str:
        """How many rows a class has. A single one is often a mistake or a row of totals, so its line is given."""
        size = self.sizes[name]
        return f"1 row, on line {self.first_lines[name]}" if size == 1 else f"{size:,} rows"


class TargetSurvey:
    """Gathers the classes batch by batch."""

    def __init__(self, source: object, name: str, keep_case: bool) -> None:
        self.source, self.name = source, name
        self.categories = CategorySurvey(keep_case)
        self._sizes = Counter[str]()  # Both by spelling.
        self._first_lines: dict[str, int] = {}

    def add(self, cells: Cells, lines: np.ndarray) -> np.ndarray:
        """Gives which rows have a class."""
        self.categories.add(cells)
        spellings, indices = distinct_spellings(cells)
        _, first_rows, sizes = np.unique(indices, return_index=True, return_counts=True)
        for spelling, row, size in zip(spellings, first_rows, sizes.tolist(), strict=True):
            self._sizes[spelling] += size
            self._first_lines.setdefault(spelling, int(lines[row]))
        target = self._target()
        if len(target.classes) > MAX_CLASSES:
            advice = f". {_REGRESSION}" if _numbers_among(target.sizes) else ""
            raise InputError(
                f"{self.source}: {self.name} has over {MAX_CLASSES} different values, and should hold classes{advice}"
            )
        return np.array([category_of(spelling, target.column) is not None for spelling in spellings], bool)[indices]

    def settle(self, warnings: list[str]) -> Target:
        target = self._target()
        if len(target.classes) < 2:
            found = some(list(target.sizes)) or "nothing"
            raise InputError(f"{self.source}: {self.name} holds {found}, and needs two classes")
        said_to_be_classes = self.categories.keep_case or self.categories.declared is not None
        if not said_to_be_classes:
            warnings += _quantity_warnings(self.source, self.name, target.sizes)
        return target

    def _target(self) -> Target:
        column = self.categories.settle()
        classes: dict[str, str] = {}
        sizes = Counter[str]()
        first_lines: dict[str, int] = {}
        missing = Counter[str]()
        for spelling, size in self._sizes.items():
            category = category_of(spelling, column)
            if category is None:
                missing[spelling.strip()] += size
                continue
            name = classes.setdefault(category, self._class_name(spelling, column))
            sizes[name] += size
            first_lines.setdefault(name, self._first_lines[spelling])
        return Target(
            self.name, column, classes, dict(sizes), first_lines, missing.total(), sorted(missing.keys() - {""})
        )

    def _class_name(self, spelling: str, column: TextColumn) -> str:
        if self.categories.declared is None:
            return tidy(spelling) or spelling
        return spelling if spelling in column.verbatim else spelling.strip()


def _quantity_warnings(source: object, name: str, classes: Collection[str]) -> list[str]:
    if not _look_like_a_quantity(classes):
        return []
    return [
        f"{source}: {name} looks like a quantity, but its {len(classes)} different numbers are treated as unrelated "
        f"classes, so a near miss counts as wrong. {_REGRESSION}. "
        f"If the numbers do name classes, list {name} in --text or text_columns."
    ]


def _look_like_a_quantity(classes: Collection[str]) -> bool:
    """Codes for classes are few, whole, and mostly count up from 0 or 1."""
    numbers = _numbers_among(classes)
    if not all(number.is_integer() for number in numbers):
        return len(numbers) >= 5
    counts_up = bool(numbers) and min(numbers) in (0, 1) and max(numbers) - min(numbers) < len(numbers)
    return len(numbers) > (20 if counts_up else 10)


def _numbers_among(classes: Collection[str]) -> list[float]:
    """Empty unless nearly all are numbers. An age may well end at "90+"."""
    bare = [re.sub(r"[$€£¥%\s]", "", name) for name in classes]
    ungrouped = [re.sub(r"[.,](?=\d{3}[.,])", "", text).replace(",", ".") for text in bare]
    numbers = [float(text) for text in ungrouped if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", text)]
    return numbers if len(numbers) >= 0.9 * len(classes) else []
