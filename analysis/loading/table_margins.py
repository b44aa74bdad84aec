"""What people put around the results in a table: units at the top, and totals and notes below."""

import re
from dataclasses import dataclass

import pandas as pd

from ...pipeline.common.formatting import some
from .study import CELL
from .table_numbers import BLANK, NUMERIC, is_unit, plain_numbers

_NAMES = [column for column in CELL if column != "run"]
_SUMMARY = re.compile(
    r"\b((sub)?totals?|sum|means?|averages?|avg|median|overall|all|std|stdev|sd|min|max|count|summe|gesamt)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Body:
    text: pd.DataFrame  # The rows of results, indexed by line.
    units: dict[str, str]  # By column.
    notes: list[str]  # On what was left out, in sentences.


def split_heading(heading: str) -> tuple[str, str]:
    """The column and the unit of a heading such as "seconds (min)". Most headings have no unit."""
    match = re.fullmatch(r"(\w+?)_?([(\[].*[)\]]|%)", heading)
    if match and match[1] in NUMERIC and is_unit(match[2]):
        return match[1], match[2]
    return heading, ""


def without_margins(text: pd.DataFrame) -> Body:
    units = {}
    notes = []
    for heading in list(text.columns):
        column, unit = split_heading(heading)
        if column not in text:
            text = text.rename(columns={heading: column})
            units[column] = unit
    if _is_units_row(text.iloc[0]):
        units |= {column: unit for column, unit in text.iloc[0].items() if unit}
        if not _is_nameless(text.iloc[0]):  # It might be a result that was typed wrongly.
            notes.append(f"Line {text.index[0]} holds no numbers, and is read as a row of units.")
        text = text.iloc[1:]

    names = text[_NAMES].map(str.lower)
    has_run = plain_numbers(text.run).notna()
    complete = has_run & ~names.isin(BLANK).any(axis="columns")
    last_result = max(text.index[complete], default=0)
    others = text[~complete].iterrows()
    margins = [line for line, row in others if _is_total_or_note(row, has_run[line], below=line > last_result)]
    if margins:
        notes.append(f"Totals and notes are left out: line {some(margins)}.")
    return Body(text.drop(index=margins), units, notes)


def _is_nameless(row: pd.Series) -> bool:
    return all(row[column].lower() in BLANK for column in _NAMES)


def _is_units_row(row: pd.Series) -> bool:
    """A unit may be "1", so a row with no names may have that."""
    numbers = plain_numbers(row[row.index.isin(NUMERIC)].str.strip("()")).dropna()
    return numbers.empty or (_is_nameless(row) and set(numbers) == {1})


def _is_total_or_note(row: pd.Series, has_run: bool, below: bool) -> bool:
    """`below` says that no result follows. An approach may be called "mean", so a word alone proves nothing."""
    labels = [row[column] for column in _NAMES if row[column].lower() not in BLANK]
    if _SUMMARY.search(row.run):
        return True
    if not has_run:
        return any(_SUMMARY.search(label) for label in labels) or (below and len(labels) <= 1)
    # The runs have been summed too.
    if labels:
        return all(_SUMMARY.search(label) for label in labels)
    return below
