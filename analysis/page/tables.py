"""A table as CSV, Markdown and LaTeX. In each, a name stays text whatever it holds."""

import re
from dataclasses import dataclass
from numbers import Integral, Real

import pandas as pd

from ...pipeline.common.formatting import inert

_LONGEST_TABULAR = 40  # Rows. A longer table has to break across pages.
_WIDE_TEXT = 45  # Characters. A longer value has to wrap.
_LAST_LATIN_LETTER = "\u017f"  # pdfLaTeX cannot typeset the letters after it.
_LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{mark: f"{{{mark}}}" for mark in "[]*"},  # After a row's \\ these would be read as its options.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
}


@dataclass(frozen=True)
class Table:
    name: str  # Of its files.
    title: str
    note: str
    frame: pd.DataFrame
    decimals: int = 3

    @property
    def headings(self) -> list[str]:
        return [str(column) for column in self.frame.columns]

    @property
    def numeric(self) -> list[bool]:
        return [all(isinstance(value, Real) for value in column.dropna().head(50)) for _, column in self.frame.items()]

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
        if column.startswith("p_") and number < 0.001:
            return f"{number:.1e}"
        coarse = column in ("u", "searches", "evaluations") or abs(number) >= 100
        return f"{number:z.{1 if coarse else self.decimals}f}"


def as_csv(table: Table) -> str:
    frame = table.frame.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(inert))
    return frame.rename(columns=inert).to_csv(index=False, lineterminator="\n")


def as_markdown(table: Table) -> str:
    def line(values: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", value) for value in values) + " |\n"

    rule = "|" + "|".join("---:" if numeric else "---" for numeric in table.numeric) + "|\n"
    return line(table.headings) + rule + "".join(map(line, table.cells()))


def as_latex(table: Table) -> str:
    def line(values: list[str]) -> str:
        escaped = (re.sub(r"-(?=-)", "-{}", value.translate(str.maketrans(_LATEX))) for value in values)
        return " & ".join(escaped) + " \\\\\n"

    cells = table.cells()
    wide = [any(len(row[index]) > _WIDE_TEXT for row in cells) for index in range(len(table.headings))]
    columns = ""
    for numeric, wraps in zip(table.numeric, wide, strict=True):
        if numeric:
            columns += "r"
        elif wraps:
            columns += f"p{{{0.45 / sum(wide):.2f}\\linewidth}}"
        else:
            columns += "l"
    head = "\\toprule\n" + line(table.headings) + "\\midrule\n"
    body = "".join(map(line, cells))
    if len(cells) > _LONGEST_TABULAR:
        kind = "longtable"
        needs = "% Needs \\usepackage{booktabs,longtable}"
        head += "\\endhead\n"
    else:
        kind = "tabular"
        needs = "% Needs \\usepackage{booktabs}"
    if max(head + body) > _LAST_LATIN_LETTER:
        needs += ", and XeLaTeX or LuaLaTeX with a font that has these letters"
    return f"{needs}\n\\begin{{{kind}}}{{{columns}}}\n{head}{body}\\bottomrule\n\\end{{{kind}}}\n"
