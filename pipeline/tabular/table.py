"""A table of examples. It is read twice: once to learn what each column holds, and once for its rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from ..common.errors import InputError, unknown
from ..common.formatting import name_key, some
from ..common.terminal import MESSAGES
from . import values
from .delimited import Lacking, NoHeader, column_name
from .formats import Raw, raw_batches

MAX_CLASSES = 200
Columns = Mapping[str, Literal["number", "text"]]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: Columns  # The inputs.
    marks: Mapping[str, str]  # The decimal mark of each column of numbers.
    target: str | None
    classes: Mapping[str, str]  # Each one's first spelling, by its `name_key`.
    sizes: Mapping[str | None, int]  # Rows by class, and under None those that have none.

    @property
    def rows(self) -> int:
        """That `batches` gives."""
        return sum(size for name, size in self.sizes.items() if name or not self.target)

    def batches(self) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
        """The inputs, indexed by line, and their classes. With a target, rows that have no class are left out."""
        for raw in raw_batches(self.path, _needing([*self.columns, *filter(None, [self.target])], bool(self.target))):
            keys = values.words(raw.columns[self.target]) if self.target else np.array([])
            if self.target:
                raw = raw.only(pd.notna(keys))
            found = {
                name: values.numbers(raw.columns[name], self.marks[name], raw.lines, (self.path, name))
                if kind == "number"
                else pd.array(values.words(raw.columns[name]), "string")
                for name, kind in self.columns.items()
            }
            yield pd.DataFrame(found, raw.lines), np.array([self.classes[key] for key in keys if key], str)

    def whole(self) -> tuple[pd.DataFrame, np.ndarray]:
        inputs, labels = zip(*self.batches(), strict=True)
        return pd.concat(inputs), np.concatenate(labels)


def table_to_learn(path: Path, target: str, ignore: Sequence[str] = (), text: Sequence[str] = ()) -> Table:
    target, ignored, texts = column_name(target), set(map(column_name, ignore)), set(map(column_name, text))
    tallies, classes, sizes = dict[str, values.Tally](), dict[str, str](), Counter[str | None]()
    with _suggesting(path, named := [target, *ignored, *texts]):
        for raw in raw_batches(path, _needing(named, True)):
            texts |= raw.declared_text
            spelled, places = values.spellings(raw.columns[target])
            for spelling, size in zip(spelled, np.bincount(places).tolist(), strict=True):
                sizes[spelling and classes.setdefault(name_key(spelling), spelling)] += size
            if len(classes) > MAX_CLASSES:
                raise InputError(f"{path}: {target} has over {MAX_CLASSES} different values, and should hold classes")
            inputs = [name for name in raw.columns if name != target and name not in ignored]
            labelled = np.array([each is not None for each in spelled])[places]  # A note below the table has no class.
            _tally(tallies, raw.only(labelled), [name for name in inputs if name not in texts])
    if len(classes) < 2:
        raise InputError(f"{path}: {target} holds {some(list(classes.values())) or 'nothing'}, and needs two classes")
    if not inputs:
        raise InputError(f"{path}: no column is left to predict {target} from")
    numeric = {name: tally for name, tally in tallies.items() if tally.is_numeric}
    for name, tally in tallies.items():
        if name not in numeric and tally.word and 2 * tally.numbers >= tally.values:
            line, word = tally.word
            MESSAGES.print(f"warning: {path}: {name} is mostly numbers, but is read as text: line {line} has {word!r}")
    columns: Columns = {name: "number" if name in numeric else "text" for name in inputs}
    return Table(path, columns, _marks(path, numeric), target, classes, sizes)


def table_to_predict(path: Path, columns: Columns) -> Table:
    """It must have these columns, and may have others."""
    tallies, rows = dict[str, values.Tally](), 0
    for raw in raw_batches(path, _needing(list(columns), False)):
        _tally(tallies, raw, [name for name, kind in columns.items() if kind == "number"])
        rows += len(raw.lines)
    if not rows:
        raise InputError(f"{path}: there are no rows under the header")
    return Table(path, columns, _marks(path, tallies), None, {}, {None: rows})


def _needing(names: Sequence[str], more: bool) -> Lacking:
    """With `more`, the header must have two columns: a title may well be the target's name."""

    def lacking(header: Collection[str]) -> list[str]:
        present = set(header) - {""}
        return [name for name in names if name not in present] or ["an input"] * (more and len(present) < 2)

    return lacking


@contextmanager
def _suggesting(path: Path, names: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except NoHeader as error:
        header = [name for name in error.header[:40] if name]
        lacking = [name for name in names if len(header) > 1 and name not in error.header]
        raise InputError(f"{path}: {unknown('column', lacking[0], header)}" if lacking else str(error)) from None


def _tally(tallies: dict[str, values.Tally], raw: Raw, names: Sequence[str]) -> None:
    for name in names:
        tallies.setdefault(name, values.Tally()).add(raw.columns[name], raw.lines)


def _marks(path: Path, tallies: Mapping[str, values.Tally]) -> dict[str, str]:
    proven = {tally.proven_mark for tally in tallies.values()} - {None}
    usual = proven.pop() if len(proven) == 1 else None
    return {name: tally.mark(usual, path, name) for name, tally in tallies.items()}
