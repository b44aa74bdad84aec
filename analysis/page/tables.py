"""A table of the report, and its forms as CSV and Markdown. In each, a name stays text whatever it holds."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral, Real
from typing import Literal

import pandas as pd

from ...pipeline.common.formatting import inert
from .wording import heading

Mark = Literal["best", "tied", "untested"]
_DAGGERS = {"tied": "†", "untested": "‡"}
# An error may be tiny in its units.
_SCORES = ("mean", "sd", "low", "high", "min", "median", "max", "difference", "reported", "at_best")
_KEYS = ("application", "dataset", "approach", "versus", "claim", "scope", "gene")


@dataclass(frozen=True)
class Table:
    name: str  # Of its files.
    title: str
    note: str
    frame: pd.DataFrame
    decimals: int = 3
    by_approach: bool = False  # Whether its headings are names, which must stay as they are.
    marks: Mapping[tuple[int, int], Mark] = field(default_factory=dict)  # By row and column.
    stored: pd.DataFrame | None = None  # For the CSV file, if `frame` is laid out for reading.

    @cached_property
    def headings(self) -> list[str]:
        return [str(column) if self.by_approach else heading(column) for column in self.frame.columns]

    @cached_property
    def keys(self) -> int:
        """How many columns at the left say what a row is about."""
        return next((at for at, name in enumerate(self.frame.columns) if name not in _KEYS), len(self.headings))

    @cached_property
    def numeric(self) -> list[bool]:
        marked = {column for _, column in self.marks}
        return [
            index in marked or all(isinstance(value, Real) for value in column.dropna().head(50))
            for index, (_, column) in enumerate(self.frame.items())
        ]

    @cached_property
    def cells(self) -> list[list[str]]:
        """Rounded for reading. The CSV file has every digit."""
        columns = [[self._shown(str(name), value) for value in column] for name, column in self.frame.items()]
        return [list(row) for row in zip(*columns, strict=True)]

    def _shown(self, column: str, value: object) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, Real) or isinstance(value, Integral):
            return " ".join(str(value).split())
        number = float(value)
        if 0 < abs(number) < 0.001 and (column.startswith("p_") or column in _SCORES):
            return f"{number:.1e}"
        coarse = column in ("u", "searches", "evaluations") or abs(number) >= 100
        return f"{number:z.{1 if coarse else self.decimals}f}"


def as_csv(table: Table) -> str:
    frame = table.frame if table.stored is None else table.stored
    frame = frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(inert))
    return frame.rename(columns=inert).to_csv(index=False, lineterminator="\n")


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", text)


def as_markdown(table: Table) -> str:
    rows = [list(map(markdown_text, row)) for row in table.cells]
    for (row, column), mark in table.marks.items():
        rows[row][column] = f"**{rows[row][column]}**" if mark == "best" else rows[row][column] + _DAGGERS[mark]
    head, *body = (f"| {' | '.join(row)} |\n" for row in [list(map(markdown_text, table.headings)), *rows])
    rule = "|" + "|".join("---:" if numeric else "---" for numeric in table.numeric) + "|\n"
    return head + rule + "".join(body)
