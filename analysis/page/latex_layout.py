"""How a table's columns share a given width, so that TeX finds no line too long.

A table that is too wide first wraps its cells. If that is not enough, it continues below with its other columns.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

from .tables import Mark, Table

MINUS = "\u2212"
# Lengths are in points, for type of 8 points.
GAP = 6.0  # Between two columns.
_WIDEST_KEY = 52.0  # A longer word in a name is broken, and a longer one in any other text.
_WIDEST_WORD = 90.0
_ROOM_FOR_PROSE = 120.0
_TALLEST_HEADING = 3  # Lines.
# No letter of a group is wider than this in Computer Modern, with the kern that may follow it.
_WIDTHS = {
    **dict.fromkeys("il.,:;![]|", 2.4),
    **dict.fromkeys("j'-()rst ", 3.4),
    **dict.fromkeys("0123456789acefgz/_", 4.3),
    **dict.fromkeys("dhknoquvxy", 4.75),
    **dict.fromkeys("bp", 5.0),
    **dict.fromkeys("w+=±<>" + MINUS, 6.7),
    **dict.fromkeys("ABCDEFGHIJKLNOPQRSTUVXYZm%&#@", 7.1),
}
_MARK = 4.6  # A dagger.
_BOLD = 0.16  # The share that bold type adds.


@dataclass(frozen=True)
class Column:
    index: int
    natural: float  # Its width if nothing wraps.
    width: float
    numbers: float = 0.0  # The width that its means need with their intervals beside them.
    is_stacked: bool = False  # Whether each interval stands below its mean.

    @property
    def wraps(self) -> bool:
        return self.is_stacked or self.width < self.natural


@dataclass(frozen=True)
class Grid:
    """A table's texts. Row -1 has the headings."""

    headings: list[str]
    cells: list[list[str]]
    numeric: list[bool]
    keys: int
    marks: Mapping[tuple[int, int], Mark]

    @classmethod
    def of(cls, table: Table) -> Self:
        numeric = [
            is_numeric or (index >= table.keys and any(" ± " in row[index] for row in table.cells))
            for index, is_numeric in enumerate(table.numeric)
        ]
        cells = [
            [re.sub("^-", MINUS, text) if is_number else text for text, is_number in zip(row, numeric, strict=True)]
            for row in table.cells
        ]
        return cls(table.headings, cells, numeric, min(table.keys, 4), table.marks)

    def turned(self) -> "Grid":
        """For a table with a column for each approach: with a row for each."""
        headings = ["approach", *(": ".join(row[: self.keys]) for row in self.cells)]
        columns = list(zip(self.headings, *self.cells, strict=True))[self.keys :]
        numeric = [False] + [any(self.numeric[self.keys :])] * len(self.cells)
        marks = {(column - self.keys, row + 1): mark for (row, column), mark in self.marks.items()}
        return Grid(headings, [list(column) for column in columns], numeric, 1, marks)

    def text(self, row: int, index: int) -> str:
        return self.headings[index] if row < 0 else self.cells[row][index]

    def is_number(self, row: int, index: int) -> bool:
        """A number is never broken, but its interval may go on the next line."""
        return row >= 0 and self.numeric[index]

    def lines(self, row: int, columns: Sequence[Column]) -> int:
        def of_cell(column: Column) -> int:
            text = self.text(row, column.index)
            return 1 + column.is_stacked if self.is_number(row, column.index) else _lines(text, column.width)

        return max((of_cell(column) for column in columns if column.wraps), default=1)


Parts = list[list[Column]]  # Every part repeats the columns that say what a row is about.


def laid_out(table: Table, width: float) -> tuple[Grid, Parts]:
    """Approaches go down the side if that reads better, as it does for long names in a narrow column."""
    grid = Grid.of(table)
    grids = [grid, grid.turned()] if table.by_approach and 0 < grid.keys < len(grid.headings) else [grid]
    return min(((each, list(_parts(each, width))) for each in grids), key=lambda layout: _flaws(*layout))


@lru_cache(maxsize=4096)
def width_of(text: str) -> float:
    return sum(_WIDTHS.get(letter, 9.0) for letter in text)


def unbroken(word: str, width: float) -> list[str]:
    """What stays on one line: the word if it fits, or else each piece that does, and the letters of the others."""
    if width_of(word) <= width:
        return [word]
    return [unit for piece in _pieces(word) for unit in (piece if width_of(piece) > width else [piece])]


def _pieces(text: str) -> list[str]:
    """Those between which a line may end. A minus sign is no such place."""
    return re.findall(r"\S*?(?:[a-zA-Z]{2}-|\w[_/{])(?=\w)|\S+", text)


def _flaws(grid: Grid, parts: Parts) -> tuple[int, bool, bool]:
    headings = [(grid.headings[column.index], column.width) for part in parts for column in part]
    is_broken = any(width_of(piece) > width for text, width in headings for piece in _pieces(text))
    return len(parts), is_broken, any(grid.lines(-1, part) > _TALLEST_HEADING for part in parts)


def _lines(text: str, width: float) -> int:
    lines, filled = 1, 0.0
    for word in text.split():
        for length in map(width_of, unbroken(word, width)):
            if filled + length > width:
                lines, filled = lines + 1, 0.0
            filled += length
        filled += width_of(" ")
    return lines


def _narrowest(grid: Grid, index: int) -> Column:
    texts = (
        {grid.headings[index]} if grid.numeric[index] else {grid.headings[index], *(row[index] for row in grid.cells)}
    )
    natural = max(map(width_of, texts))
    longest = max((width_of(piece) for text in texts for piece in _pieces(text)), default=0.0)
    if grid.numeric[index]:
        numbers = [_number_widths(grid, row, index) for row in range(len(grid.cells))]
        whole, wrapped = map(max, zip(*numbers, strict=True))
        narrowest = max(min(longest, _WIDEST_KEY), wrapped)
        return Column(index, max(natural, whole), narrowest, numbers=whole if whole > wrapped else 0.0)
    if index < grid.keys:
        return Column(index, natural, min(max(longest, natural / 2), _WIDEST_KEY))
    return Column(index, natural, _ROOM_FOR_PROSE if natural > 1.5 * _ROOM_FOR_PROSE else min(longest, _WIDEST_WORD))


def _number_widths(grid: Grid, row: int, index: int) -> tuple[float, float]:
    """On one line, and with its interval below it."""
    text = grid.cells[row][index]
    mean, _, reach = text.partition(" ± ")
    mark = grid.marks.get((row, index))
    extra = _BOLD * width_of(mean) if mark == "best" else _MARK if mark else 0
    return width_of(text) + extra, max(width_of(mean) + extra, width_of(f"±{reach}") if reach else 0)


def _parts(grid: Grid, width: float) -> Iterator[list[Column]]:
    columns = [_narrowest(grid, index) for index in range(len(grid.headings))]
    keys, others = columns[: grid.keys], columns[grid.keys :]
    room = width - max((column.width for column in others), default=0)
    if _spare(keys, room) < GAP:  # The names must leave room for any one other column.
        keys = [replace(column, width=min(column.width, room / len(keys) - GAP)) for column in keys]
    part = list(keys)
    for column in others:
        if len(part) > len(keys) and _spare([*part, column], width) < 0:
            yield _widened(grid, part, width)
            part = list(keys)
        part.append(column)
    yield _widened(grid, part, width)


def _spare(columns: Sequence[Column], width: float) -> float:
    return width - sum(column.width + GAP for column in columns) + GAP


def _widened(grid: Grid, columns: list[Column], width: float) -> list[Column]:
    """The spare room goes to long names, to the intervals if all then fit beside their means, and to what is left."""
    texts = [column for column in columns if not grid.numeric[column.index]]
    columns = _grown(columns, width, {each.index: min(each.natural, _WIDEST_WORD) for each in texts})
    unstacked = [replace(column, width=max(column.width, column.numbers)) for column in columns]
    if _spare(unstacked, width) >= 0:
        columns = unstacked
    else:
        columns = [replace(column, is_stacked=column.numbers > 0) for column in columns]
    columns = _grown(columns, width, {each.index: each.natural for each in texts})
    return _grown(columns, width, {each.index: each.natural for each in columns})


def _grown(columns: list[Column], width: float, wanted: Mapping[int, float]) -> list[Column]:
    """Towards the wanted widths, by equal shares of the spare room."""
    grown = {column.index: column for column in columns}
    needs = sorted((goal - grown[index].width, index) for index, goal in wanted.items() if goal > grown[index].width)
    for place, (_, index) in enumerate(needs):
        share = _spare(list(grown.values()), width) / (len(needs) - place)
        grown[index] = replace(grown[index], width=min(wanted[index], grown[index].width + share))
    return list(grown.values())
