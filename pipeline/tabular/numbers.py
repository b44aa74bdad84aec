"""Columns of numbers as people write them: with either decimal mark, thousands marks and currency signs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common.errors import InputError
from .categories import MISSING_WORDS
from .cells import Cells

LARGEST = 1e100
_MISSING = pa.array(sorted({*MISSING_WORDS, "-", "\u2013", "\u2014", ".", "none"}))
_NUMBERS_AT_LEAST = 0.9  # A column with such a share of numbers is one of numbers, with mistakes in it.
_ORNAMENTS = "^[$€£¥]|[$€£¥%]$|[ '\u00a0\u202f\u2019]"
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
# By the decimal mark. The other one may stand between thousands.
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d?\d?([{other}]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, other in _OTHER_MARK.items()
}


class Example(NamedTuple):
    line: int
    text: str


@dataclass
class NumberSurvey:
    """What one column shows of being numbers, gathered batch by batch."""

    values: int = 0  # That are not missing.
    numbers: int = 0
    word: Example | None = None  # The first value that is no number.
    proofs: dict[str, Example] = field(default_factory=dict)  # By decimal mark: the first number that only it reads.
    ambiguous: dict[str, Example] = field(default_factory=dict)  # By mark: the first number like 1.250 or 1,250.

    def add(self, cells: Cells, lines: np.ndarray) -> None:
        if cells.numbers is not None:
            stored = len(cells.numbers) - cells.numbers.null_count
            self.values += stored
            self.numbers += stored
        typed = _typed(cells)
        if typed is None:
            return

        def first(rows: np.ndarray) -> Example:
            index = int(rows.argmax())
            return Example(int(lines[index]), typed[index].as_py())

        bare, present = _bare(typed), ~_is_missing(typed)
        fits = {mark: _matches(bare, pattern) for mark, pattern in _NUMBER.items()}
        is_number = fits["."] | fits[","]
        self.values += int(present.sum())
        self.numbers += int(is_number.sum())
        if self.word is None and (present & ~is_number).any():
            self.word = first(present & ~is_number)
        for mark, other in _OTHER_MARK.items():
            proving = fits[mark] & ~fits[other]
            if proving.any():
                self.proofs.setdefault(mark, first(proving))
            doubtful = fits[mark] & fits[other] & _matches(bare, f"[{mark}]")
            if doubtful.any():
                self.ambiguous.setdefault(mark, first(doubtful))

    @property
    def is_numeric(self) -> bool:
        return self.is_mostly(self.numbers)

    def is_mostly(self, count: int) -> bool:
        """Whether so many values of one kind make it a column of that kind."""
        return count >= _NUMBERS_AT_LEAST * self.values

    @property
    def proven_mark(self) -> str | None:
        return next(iter(self.proofs)) if len(self.proofs) == 1 else None


def settle_marks(
    source: object, surveys: Mapping[str, NumberSurvey], trained: Mapping[str, str], warnings: list[str]
) -> dict[str, str | None]:
    """Each column's decimal mark. `trained` has those that training settled, if the table is one to predict for."""
    proven = {name: survey.proven_mark for name, survey in surveys.items() if survey.proven_mark}
    usual = next(iter(proven.values())) if len(set(proven.values())) == 1 else None
    # A file that was saved with other marks than the training table casts doubt on all of its columns.
    saved_otherwise = any(trained.get(name, mark) != mark for name, mark in proven.items())
    marks: dict[str, str | None] = {}
    for name, survey in surveys.items():
        if len(survey.proofs) == 2:
            earlier, later = sorted(survey.proofs.values())
            raise refusal(source, name, later, f"but line {earlier.line} has the other decimal mark")
        if name in trained:
            marks[name] = _as_trained(source, name, survey, trained[name], saved_otherwise, warnings)
        else:
            marks[name] = survey.proven_mark or usual or _without_proof(source, name, survey, warnings)
    return marks


def _without_proof(source: object, name: str, survey: NumberSurvey, warnings: list[str]) -> str | None:
    if "," in survey.ambiguous:
        cause = "whose comma may mark decimals or thousands; save it without thousands marks"
        raise refusal(source, name, survey.ambiguous[","], cause)
    if "." not in survey.ambiguous:
        return None
    line, text = survey.ambiguous["."]
    warnings.append(
        f"{source}: every point in {name} could mark decimals or thousands, as in {text!r} on line {line}. "
        "They are read as decimal points. If they mark thousands, save the table without thousands marks."
    )
    return "."


def _as_trained(
    source: object, name: str, survey: NumberSurvey, mark: str, saved_otherwise: bool, warnings: list[str]
) -> str:
    """The mark of training, unless the column holds a number that it cannot read."""
    doubtful = min(survey.ambiguous.values(), default=None)
    other = _OTHER_MARK[mark]
    if survey.proven_mark == other:
        if doubtful:
            proof = survey.proofs[other]
            warnings.append(
                f"{source}: {name} had a decimal {_MARK_NAMES[mark]} in training, but line {proof.line} has "
                f"{proof.text!r}. So {doubtful.text!r} on line {doubtful.line} is read with a decimal "
                f"{_MARK_NAMES[other]} too."
            )
        return other
    if doubtful and saved_otherwise and survey.proven_mark is None:
        cause = (
            "which can be read in two ways, since other columns do not have the decimal mark that they had in "
            f"training; save the table with a decimal {_MARK_NAMES[mark]}"
        )
        raise refusal(source, name, doubtful, cause)
    return mark


def refusal(source: object, name: str, example: Example, cause: str) -> InputError:
    return InputError(f"{source}, line {example.line}: {name} is {example.text!r}, {cause}")


def read_numbers(cells: Cells, decimal_mark: str) -> np.ndarray:
    """NaN is a missing value. The column's survey must have found no word."""
    parts = []
    if cells.numbers is not None:
        parts.append(cells.numbers.cast(pa.float64(), safe=False))
    if (typed := _typed(cells)) is not None:
        digits = pc.replace_substring(_bare(typed), _OTHER_MARK[decimal_mark], "")
        digits = pc.replace_substring(digits, ",", ".")
        parts.append(pc.if_else(pa.array(_is_missing(typed)), None, digits).cast(pa.float64()))
    return pc.coalesce(*parts).to_numpy(zero_copy_only=False)


def readings(cells: Cells) -> dict[str, np.ndarray]:
    """Each value as each decimal mark would read it. NaN is a missing value, or one that this mark cannot read."""
    if (typed := _typed(cells)) is None:
        return {mark: read_numbers(cells, mark) for mark in _NUMBER}
    bare = _bare(typed)
    fitting = {mark: pc.if_else(pa.array(_matches(bare, pattern)), typed, "") for mark, pattern in _NUMBER.items()}
    return {mark: read_numbers(Cells(text, cells.numbers), mark) for mark, text in fitting.items()}


def has_value(cells: Cells) -> np.ndarray:
    """Which rows are not missing, whatever the decimal mark turns out to be."""
    found = []
    if cells.numbers is not None:
        found.append(~cells.numbers.is_null(nan_is_null=True).to_numpy(zero_copy_only=False))
    if (typed := _typed(cells)) is not None:
        found.append(~_is_missing(typed))
    return np.logical_or.reduce(found)


def _typed(cells: Cells) -> pa.Array | None:
    """The text of the cells that the file does not store as numbers, with an empty string for the others."""
    if cells.text is None:
        return None
    if cells.numbers is None:
        return cells.text.fill_null("")
    if cells.numbers.null_count == cells.text.null_count:
        return None
    return pc.if_else(cells.numbers.is_valid(), "", cells.text).fill_null("")


def _bare(text: pa.Array) -> pa.Array:
    """Without currency signs and spaces, and with -5 for what accountants write as 5- or (5)."""
    bare = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), _ORNAMENTS, "")
    bare = pc.replace_substring(bare, "\u2212", "-")
    bare = pc.replace_substring_regex(bare, r"^([\d.,]+)-$", r"-\1")
    return pc.replace_substring_regex(bare, r"^-[$€£¥]|^\((.*)\)$", r"-\1")


def _is_missing(text: pa.Array) -> np.ndarray:
    return pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), _MISSING).to_numpy(zero_copy_only=False)


def _matches(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)
