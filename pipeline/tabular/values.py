"""What a column's text means: gaps, numbers as people write them, and words."""

import re
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..common.errors import InputError
from ..common.formatting import name_key

# Among words, "-", "none" and the like may well be values.
_GAP_WORDS = ("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null")
_GAPS = pa.array([*_GAP_WORDS, "-", "\u2013", "\u2014", ".", "none"])
_NUMBERS_AT_LEAST = 0.9  # A column with such a share of numbers is one of numbers, with mistakes in it.
_ORNAMENTS = "^[$€£¥]|[$€£¥%]$|[ '\u00a0\u202f\u2019]"
# By the decimal mark. The other one may stand between thousands.
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d?\d?([{other}]\d\d\d)+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$"
    for mark, other in (".,", ",.")
}


def _bare(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Without ornaments, and which rows are gaps."""
    bare = pc.replace_substring_regex(pc.utf8_normalize(column, "NFKC"), _ORNAMENTS, "")
    bare = pc.replace_substring_regex(pc.replace_substring(bare, "\u2212", "-"), r"^([\d.,]+)-$", r"-\1")
    gaps = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(column)), _GAPS)
    return pc.replace_substring_regex(bare, r"^-[$€£¥]|^\((.*)\)$", r"-\1"), gaps.to_numpy(zero_copy_only=False)


def _fits(bare: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(bare, pattern).to_numpy(zero_copy_only=False)


@dataclass
class Tally:
    """Of one column, batch by batch."""

    values: int = 0
    numbers: int = 0
    misfits: dict[str, tuple[int, str]] = field(default_factory=dict)  # By mark: the first value that it cannot read.
    marked: tuple[int, str] | None = None  # The first number with a comma.
    word: tuple[int, str] | None = None

    def add(self, column: pa.Array, lines: np.ndarray) -> None:
        if column.type != pa.string():
            self.values, self.numbers = self.values + len(column), self.numbers + len(column)
            return

        def first(rows: np.ndarray) -> tuple[int, str] | None:
            return (int(lines[at := rows.argmax()]), column[at].as_py()) if rows.any() else None

        bare, gaps = _bare(column)
        fits = {mark: _fits(bare, pattern) for mark, pattern in _NUMBER.items()}
        numbers = fits["."] | fits[","]
        self.values, self.numbers = self.values + int((~gaps).sum()), self.numbers + int(numbers.sum())
        self.word, self.marked = self.word or first(~numbers & ~gaps), self.marked or first(numbers & _fits(bare, ","))
        for mark, fit in fits.items():
            if misfit := first(numbers & ~fit):
                self.misfits.setdefault(mark, misfit)

    @property
    def is_numeric(self) -> bool:
        return self.numbers >= _NUMBERS_AT_LEAST * self.values

    @property
    def proven_mark(self) -> str | None:
        return next(mark for mark in ".," if mark not in self.misfits) if len(self.misfits) == 1 else None

    def mark(self, usual: str | None, path: object, name: str) -> str:
        """Its decimal mark. `usual` is the one that the file's other columns prove, if they agree."""

        def refuse(example: tuple[int, str], cause: str) -> InputError:
            return InputError(f"{path}, line {example[0]}: {name} is {example[1]!r}, {cause}")

        if self.word:
            raise refuse(self.word, "among numbers; correct it, empty it, or say that the column holds text")
        if len(self.misfits) == 2:
            raise refuse(
                max(self.misfits.values()), f"but line {min(self.misfits.values())[0]} has the other decimal mark"
            )
        if self.marked and not (self.proven_mark or usual):
            raise refuse(self.marked, "whose comma may mark decimals or thousands; save it without thousands marks")
        return self.proven_mark or usual or "."


def numbers(column: pa.Array, mark: str, lines: np.ndarray, where: tuple[object, str]) -> np.ndarray:
    if column.type == pa.string():
        bare, gaps = _bare(column)
        bare = pc.replace_substring(pc.replace_substring(bare, "," if mark == "." else ".", ""), ",", ".")
        column = pc.if_else(pa.array(gaps), None, bare).cast(pa.float64())
    found = column.to_numpy(zero_copy_only=False)
    if (huge := np.abs(found) > 1e100).any():
        raise InputError(f"{where[0]}, line {lines[huge.argmax()]}: {where[1]} is infinite or beyond 1e100")
    return found


def spellings(column: pa.Array) -> tuple[list[str | None], np.ndarray]:
    """The distinct values, with None for a gap, and each row's place among them. 1.0 and 1 are the same."""
    coded = column.cast(pa.string()).fill_null("").dictionary_encode()
    texts = (" ".join(text.split()) for text in coded.dictionary.to_pylist())
    found = [re.sub(r"^([+-]?\d+)[.,]0?0$", r"\1", text) for text in texts]
    return [None if text.lower() in _GAP_WORDS else text for text in found], coded.indices.to_numpy()


def words(column: pa.Array) -> np.ndarray:
    """In one letter case."""
    found, places = spellings(column)
    return np.array([text and name_key(text) for text in found], object)[places]
