"""Tables and text as LaTeX. A table is a float with a caption and a label, and a long one is several floats."""

import math
import re
from collections.abc import Iterator

from .latex_layout import GAP, MINUS, Column, Grid, Parts, laid_out, unbroken, width_of
from .tables import Table

# Lengths are in points.
_TEXT_WIDTH = 343.0  # That of the article class.
_COLUMN_WIDTH = 218.0  # Most two-column styles give between 219 and 252.
_PAGE_HEIGHT = 510.0
_LINE = 9.5
_RULES = 22.0  # Of one part, with the space around them.
_LONGEST_IN_PROSE = 90.0  # A longer word may be broken.
_MOST_PARTS_IN_A_COLUMN = 2
_MOST_WAITING_FLOATS = 5  # LaTeX stops if too many wait for a page.
_LAST_LATIN_LETTER = "\u017f"  # pdfLaTeX cannot typeset the letters after it.
_DAGGERS = {"tied": r"$^\dagger$", "untested": r"$^\ddagger$"}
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
        '"': r"\texttt{\symbol{34}}",  # The roman font has only a closing quote there.
        MINUS: "$-$",
        "±": r"$\pm$",
        "²": r"\textsuperscript{2}",
    }
)


def paragraph_as_latex(text: str) -> str:
    return f"{{\\sloppy {_breakable(text, _LONGEST_IN_PROSE)}\\par}}\n"


def as_latex(table: Table) -> str:
    """In a paper with two columns, it spans both."""
    return _floats(table, *laid_out(table, _TEXT_WIDTH), _TEXT_WIDTH, "table*", f"tab:{table.name}")


def as_latex_column(table: Table) -> str | None:
    """For one of two columns. None if the table would fall into so many parts that nobody could read it."""
    grid, parts = laid_out(table, _COLUMN_WIDTH)
    if len(parts) > _MOST_PARTS_IN_A_COLUMN and not table.by_approach:
        return None
    return _floats(table, grid, parts, _COLUMN_WIDTH, "table", f"tab:{table.name}-column")


def _floats(table: Table, grid: Grid, parts: Parts, width: float, kind: str, label: str) -> str:
    title = table.title or table.name.capitalize()
    caption = f"{title}. {table.note}".strip()
    caption_height = 14 * (1 + math.ceil(1.5 * width_of(caption) / width))
    first = f"\\caption{{{_breakable(caption, _LONGEST_IN_PROSE)}}}\\label{{{label}}}"
    later = f"\\addtocounter{{table}}{{-1}}\\caption[]{{{_breakable(title, _LONGEST_IN_PROSE)} (continued).}}"
    style = (
        f"\\centering\\fontsize{{8}}{{{_LINE}}}\\selectfont\\frenchspacing\\setlength{{\\tabcolsep}}{{{GAP / 2:g}pt}}"
    )
    text = ""
    for number, tabulars in enumerate(_pages(grid, parts, _PAGE_HEIGHT - caption_height), 1):
        body = "".join(f"\\par\\medskip\n{tabular}" for tabular in tabulars)
        text += f"\\begin{{{kind}}}[tp]\n{first if number == 1 else later}\n{style}{body}\\end{{{kind}}}\n"
        if number % _MOST_WAITING_FLOATS == 0:
            text += "\\clearpage\n"
    needs = "% Needs \\usepackage{booktabs}"
    if max(text) > _LAST_LATIN_LETTER:
        needs += ", and XeLaTeX or LuaLaTeX with a font that has these letters"
    return f"{needs}\n{text}"


def _pages(grid: Grid, parts: Parts, height: float) -> Iterator[list[str]]:
    """The tabulars of each float. A part starts a new float unless all of it fits into the current one."""
    tabulars: list[str] = []
    filled = 0.0
    for columns in parts:
        head = _RULES + _LINE * grid.lines(-1, columns)
        heights = [_LINE * grid.lines(row, columns) for row in range(len(grid.cells))]
        if tabulars and filled + head + sum(heights) > height:
            yield tabulars
            tabulars, filled = [], 0.0
        filled += head
        start = 0
        for row, own in enumerate(heights):
            if row > start and filled + own > height:
                yield [_tabular(grid, columns, range(start, row))]
                start, filled = row, head
            filled += own
        tabulars.append(_tabular(grid, columns, range(start, len(heights))))
    yield tabulars


def _tabular(grid: Grid, columns: list[Column], rows: range) -> str:
    def line(row: int) -> str:
        return " & ".join(_cell(grid, column, row) for column in columns) + " \\tabularnewline\n"

    layout = "".join(
        f"p{{{column.width:.1f}pt}}" if column.wraps else "r" if grid.numeric[column.index] else "l"
        for column in columns
    )
    body = f"\\toprule\n{line(-1)}\\midrule\n{''.join(map(line, rows))}\\bottomrule\n"
    return f"\\begin{{tabular}}{{@{{}}{layout}@{{}}}}\n{body}\\end{{tabular}}\n"


def _cell(grid: Grid, column: Column, row: int) -> str:
    text = grid.text(row, column.index)
    if grid.is_number(row, column.index):
        mean, _, reach = text.partition(" ± ")
        written = _escaped(mean)
        if mark := grid.marks.get((row, column.index)):
            written = f"\\textbf{{{written}}}" if mark == "best" else written + _DAGGERS[mark]
        if reach:
            written += (r"\\ $\pm$" if column.is_stacked else r" $\pm$ ") + _escaped(reach)
    else:
        written = _breakable(text, column.width) if column.wraps else _escaped(text)
    if column.wraps:
        return ("\\raggedleft " if grid.numeric[column.index] else "\\raggedright ") + written
    return written


def _escaped(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_ESCAPES))


def _breakable(text: str, width: float) -> str:
    return " ".join("\\allowbreak{}".join(map(_escaped, unbroken(word, width))) for word in text.split())
