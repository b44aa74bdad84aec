"""Columns of categories: which spellings are one category, and which are missing values."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from ..common.formatting import name_key, some
from .cells import Cells
from .schema import TextColumn

# Among categories, "-", "none" and the like may well be values.
MISSING_WORDS = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"})
MOST_LISTED = 1000  # Categories that are stored with a model.
_MOST_SPELLINGS = 100_000  # That are remembered of a column, so that one of identifiers does not fill the memory.


def tidy(spelling: str) -> str | None:
    """With single spaces, and 1 for 1.0. None for a missing value."""
    text = " ".join(spelling.split())
    if text.lower() in MISSING_WORDS:
        return None
    return re.sub(r"^([+-]?\d+)[.,]0?0$", r"\1", text)


def category_of(spelling: str, column: TextColumn) -> str | None:
    if spelling in column.verbatim:
        return spelling
    text = tidy(spelling)
    if text is None:
        return None
    return unicodedata.normalize("NFC", text) if column.keep_case else name_key(text)


def distinct_spellings(cells: Cells) -> tuple[list[str], np.ndarray]:
    """In the order of their first use, and each row's index among them. An empty cell is an empty string."""
    if cells.text is not None:
        coded = cells.text.fill_null("").dictionary_encode()
        return coded.dictionary.to_pylist(), coded.indices.to_numpy()
    assert cells.numbers is not None
    coded = cells.numbers.cast(pa.string()).fill_null("").dictionary_encode()
    return [_without_exponent(text) for text in coded.dictionary.to_pylist()], coded.indices.to_numpy()


def _without_exponent(number: str) -> str:
    """A long code in a column of floats must be spelled as it is in a column of integers."""
    return f"{float(number):.0f}" if "e+" in number and float(number).is_integer() else number


def read_categories(cells: Cells, column: TextColumn) -> np.ndarray:
    """Each row's category, or None where it is missing."""
    spellings, indices = distinct_spellings(cells)
    return np.array([category_of(spelling, column) for spelling in spellings], object)[indices]


@dataclass
class CategorySurvey:
    """The spellings in one column, gathered batch by batch."""

    keep_case: bool = False  # As the user asked.
    spellings: dict[str, None] = field(default_factory=dict)  # An ordered set.
    declared: set[str] | None = None
    complete: bool = True  # Whether `spellings` has all that are in use.

    def add(self, cells: Cells) -> None:
        if cells.declared is not None:
            self.declared = (self.declared or set()) | set(cells.declared)
        spellings, _ = distinct_spellings(cells)
        if len(self.spellings) >= _MOST_SPELLINGS:
            # A word that would be taken for a missing value still matters.
            spellings = [spelling for spelling in spellings if spelling.lower() in MISSING_WORDS]
            self.complete = False
        self.spellings.update(dict.fromkeys(spellings))

    def settle(self) -> TextColumn:
        """Letter case is kept only where ignoring it would lose something, so a new table may spell more freely."""
        if self.declared is None:
            column = TextColumn(keep_case=self.keep_case and (bool(case_variants(self.tidied())) or not self.complete))
        else:
            column = _declared_column({*self.declared, *self.spellings}, self.complete)
        categories = {category_of(spelling, column) for spelling in self.spellings}
        listed = sorted(category for category in categories if category is not None)
        return replace(column, categories=tuple(listed)) if self.complete and len(listed) <= MOST_LISTED else column

    def tidied(self) -> list[str]:
        return [text for text in map(tidy, self.spellings) if text is not None]


def _declared_column(declared: set[str], complete: bool) -> TextColumn:
    names = sorted(name for name in declared if name.strip())
    keys = [name_key(text) for text in map(tidy, names) if text is not None]
    if complete and len(set(keys)) == len(keys):
        return TextColumn(verbatim=tuple(name for name in names if tidy(name) is None))
    column = TextColumn(keep_case=True)
    return replace(column, verbatim=tuple(name for name in names if category_of(name, column) != name))


def case_variants(spellings: Iterable[str]) -> list[list[str]]:
    groups = defaultdict(set)
    for spelling in spellings:
        groups[name_key(spelling)].add(unicodedata.normalize("NFC", spelling))
    return [sorted(group) for _, group in sorted(groups.items()) if len(group) > 1]


def spelling_warnings(source: object, name: str, spellings: Collection[str], cure: str | None) -> list[str]:
    """About a typed column. `cure` says how to keep letter cases apart, and is None if they are kept apart already."""
    warnings = []
    merged = case_variants(spellings)
    if merged and cure:
        warnings.append(
            f"{source}: in {name}, spellings that differ only in letter case are read as one value: "
            f"{_listed(merged)}. To keep them apart, {cure}."
        )
    distinct = set(spellings)
    stopped = [[text, f"{text}."] for text in sorted(distinct) if f"{text}." in distinct]
    if stopped:
        warnings.append(
            f"{source}: in {name}, spellings that differ only in a full stop are read as different values: "
            f"{_listed(stopped)}. If they mean the same, correct the file."
        )
    return warnings


def _listed(groups: list[list[str]], most: int = 5) -> str:
    examples = [some([repr(spelling) for spelling in group], most=6) for group in groups[:most]]
    if len(groups) > most:
        examples.append(f"and {len(groups) - most:,} more groups")
    return "; ".join(examples)
