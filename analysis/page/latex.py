"""A table as LaTeX that fits the text width of the article class.

A table that is too wide first wraps its cells. If that is not enough, it continues below with its other columns.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from .tables import Table

# Lengths are in points, for the size \footnotesize.
_TEXT_WIDTH = 343.0
_GAP = 6.0  # Between two columns.
_WIDEST_KEY = 52.0  # A longer word in a name is broken, and a longer one in any other text.
_WIDEST_WORD = 90.0
_ROOM_FOR_PROSE = 120.0
_MOST_LINES = 45  # A longer table has to break across pages.
_LAST_LATIN_LETTER = "\u017f"  # pdfLaTeX cannot typeset the letters after it.
_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # After the end of a row, these would be read as its options.
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "²": r"\textsuperscript{2}",
    }
)
# No letter of a group is wider than this in Computer Modern.
_WIDTHS = {
    **dict.fromkeys("ilj.,:;!'[]|f-()rst ", 3.4),
    **dict.fromkeys("0123456789aceogz/_", 4.26),
    **dict.fromkeys("bdhknpquvxy", 4.73),
    **dict.fromkeys("w+=±<>", 6.7),
    **dict.fromkeys("ABCDEFGHIJKLNOPQRSTUVXYZm%&#@", 7.1),
}
_BOLD = 1.17
_DAGGER = 3.8


@dataclass(frozen=True)
class _Column:
    index: int
    natural: float  # Its width if nothing wraps.
    width: float


def latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_ESCAPES))


def as_latex(table: Table) -> str:
    parts = [_part(table, columns) for columns in _layout(table)]
    text = "\\par\\medskip\n".join(parts)
    needs = "% Needs \\usepackage{booktabs,longtable}" if "{longtable}" in text else "% Needs \\usepackage{booktabs}"
    if max(text) > _LAST_LATIN_LETTER:
        needs += ", and XeLaTeX or LuaLaTeX with a font that has these letters"
    caption = f"% {' '.join(table.note.split())}\n" if table.note else ""
    return f"{needs}\n{caption}{{\\footnotesize\\setlength{{\\tabcolsep}}{{{_GAP / 2:g}pt}}\n{text}\\par}}\n"


@lru_cache(maxsize=4096)
def _width(text: str) -> float:
    return sum(_WIDTHS.get(letter, 9.0) for letter in text)


def _words(text: str) -> list[str]:
    """The pieces between which TeX may end a line. A minus sign is no such place."""
    return re.findall(r"\S*?[a-zA-Z]{2}-(?=\w)|\S+", text)


def _narrowest(table: Table, index: int) -> _Column:
    title = table.headings[index]
    texts = {row[index] for row in table.cells}
    natural = max(map(_width, [title, *texts]))
    longest = max((_width(word) for text in texts for word in _words(text)), default=0.0)
    if any(column == index for _, column in table.marks):
        return _Column(index, max(_width(title), natural * _BOLD), _marked_width(title, longest))
    longest = max([longest, *map(_width, _words(title))])
    if not table.numeric[index]:
        longest = min(longest, _WIDEST_KEY if index < table.keys else _WIDEST_WORD)
    is_prose = index >= table.keys and natural > 1.5 * _ROOM_FOR_PROSE
    return _Column(index, natural, _ROOM_FOR_PROSE if is_prose else min(longest, _WIDEST_WORD))


def _marked_width(title: str, longest: float) -> float:
    words = [min(_width(word), _WIDEST_KEY) for word in _words(title)]
    return max([longest + _DAGGER / 2, *words])


def _layout(table: Table) -> Iterator[list[_Column]]:
    """The columns of each part. Every part repeats those that say what a row is about."""
    columns = [_narrowest(table, index) for index in range(len(table.headings))]
    keys = columns[: min(table.keys, 4)]
    part = list(keys)
    for column in columns[len(keys) :]:
        if len(part) > len(keys) and _spare([*part, column]) < 0:
            yield _widened(table, part)
            part = list(keys)
        part.append(column)
    yield _widened(table, part)


def _spare(columns: Sequence[_Column]) -> float:
    return _TEXT_WIDTH - sum(column.width + _GAP for column in columns) + _GAP


def _widened(table: Table, columns: list[_Column]) -> list[_Column]:
    """The spare room goes to the columns of text, first to those that need least of it to be unwrapped."""
    unwrapped = [replace(column, width=column.natural) for column in columns]
    if _spare(unwrapped) >= 0:
        return unwrapped
    widened = {column.index: column for column in columns}
    for column in sorted(columns, key=lambda each: each.natural - each.width):
        if not table.numeric[column.index]:
            width = min(column.natural, column.width + _spare(list(widened.values())))
            widened[column.index] = replace(column, width=width)
    return list(widened.values())


def _part(table: Table, columns: list[_Column]) -> str:
    def line(values: list[str], row: int) -> str:
        cells = (_cell(table, column, values[column.index], row) for column in columns)
        return " & ".join(cells) + " \\tabularnewline\n"

    def height(values: list[str]) -> int:
        return max(math.ceil(1.3 * _width(values[each.index]) / each.width) if _wraps(each) else 1 for each in columns)

    layout = "".join(
        f"p{{{column.width:.1f}pt}}" if _wraps(column) else "r" if table.numeric[column.index] else "l"
        for column in columns
    )
    head = "\\toprule\n" + line(table.headings, -1) + "\\midrule\n"
    body = "".join(line(values, row) for row, values in enumerate(table.cells))
    if sum(map(height, table.cells)) > _MOST_LINES:
        return f"\\begin{{longtable}}{{@{{}}{layout}@{{}}}}\n{head}\\endhead\n{body}\\bottomrule\n\\end{{longtable}}\n"
    return f"\\noindent\\begin{{tabular}}{{@{{}}{layout}@{{}}}}\n{head}{body}\\bottomrule\n\\end{{tabular}}\n"


def _wraps(column: _Column) -> bool:
    return column.width < column.natural


def _cell(table: Table, column: _Column, text: str, row: int) -> str:
    if " ± " in text and table.numeric[column.index] and row >= 0:
        mean, _, reach = text.partition(" ± ")
        between = r"\\ $\pm$" if _wraps(column) else r" $\pm$ "
        written = _marked(table, mean, row, column) + between + reach
    else:
        breakable = _breakable(text, column.width) if _wraps(column) else latex_text(text)
        written = _marked(table, breakable, row, column)
    if _wraps(column):
        return ("\\raggedleft " if table.numeric[column.index] else "\\raggedright ") + written
    return written


def _marked(table: Table, text: str, row: int, column: _Column) -> str:
    mark = table.marks.get((row, column.index))
    return f"\\textbf{{{text}}}" if mark == "best" else text + r"$^\dagger$" * (mark == "tied")


def _breakable(text: str, width: float) -> str:
    """A word that is wider than its column may be broken anywhere."""

    def written(word: str) -> str:
        if all(_width(piece) <= width + 0.05 for piece in _words(word)):
            return latex_text(word)
        return "\\allowbreak{}".join(map(latex_text, word))

    return " ".join(map(written, text.split()))
