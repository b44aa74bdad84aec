"""A study of anyone's table of results, as CSV or Parquet."""

import json
import math
import re
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ...pipeline.applications import APPLICATIONS
from ...pipeline.approaches import APPROACHES
from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, name_key, some
from ...pipeline.datasets.named import NAMED
from ...pipeline.experiment.file import MAX_CELLS
from ...pipeline.tabular.delimited import Sheet, column_name, read_sheet
from .study import CELL, PAIR, Study, tidy

MAX_APPROACHES = 30
MAX_PAIRS = 200
MAX_NAME = 100
_KNOWN: dict[str, Collection[str]] = {"application": APPLICATIONS, "dataset": NAMED, "approach": APPROACHES}
_SHARES = ("test_accuracy", "validation_accuracy", "test_balanced_accuracy", "majority_accuracy")
_AMOUNTS = ("seconds", "cpu_seconds", "searches", "evaluations", "gate_asked", "gate_reused", "classes")
_FLAGS = ("pruning_fallback", "random_weights")
_BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "<na>"}


def study_of_table(path: Path) -> Study:
    sheet = _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else read_sheet(path, _lacking)
    if len(sheet.lines) > MAX_CELLS:
        raise InputError(f"{path}: the table has {len(sheet.lines):,} rows, and the limit is {MAX_CELLS:,}")
    text = pd.DataFrame(sheet.columns, index=sheet.lines, dtype=object)
    results = pd.DataFrame({column: _names(path, text[column], known) for column, known in _KNOWN.items()})
    # An accuracy has no thousands, so it shows which mark this file puts before decimals.
    marks = set(",.") & set("".join(text.test_accuracy))
    for column in (column for column in ("run", *_SHARES, *_AMOUNTS) if column in text):
        results[column] = [
            _number(f"{path}, line {line}", column, value, marks) for line, value in text[column].items()
        ]
    for column in text.columns.intersection(_FLAGS):
        results[column] = text[column].str.lower().isin(["true", "yes", "1", "1.0"])
    for column in text.columns.intersection(["metric", "select_on", "code", "cpu_model", "design"]):
        given = text[column].mask(text[column].str.lower().isin(_BLANK))
        results[column] = given.map(column_name, na_action="ignore") if column in ("metric", "select_on") else given
    if "design" in results and not results.design.map(_is_design).all():
        del results["design"]  # Somebody's own column of that name.
    results["run"] = results.run.astype(int)
    _check_grid(path, results)

    blank = results.test_accuracy.isna()
    if blank.all():
        raise InputError(f"{path}: no row has a test_accuracy")
    gaps = []
    if blank.any():
        gaps.append(
            f"{count(blank.sum(), 'row')} without a test_accuracy left out: line {some(list(blank.index[blank]))}."
        )
    results = results[~blank]
    return Study(path.stem, tidy(results), gaps=gaps + _absent(results))


def _lacking(header: Collection[str]) -> list[str]:
    return [column for column in (*CELL, "test_accuracy") if column not in header]


def _read_parquet(path: Path) -> Sheet:
    try:
        table = pd.read_parquet(path)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(f"{path}: this is not a whole Parquet file ({error})") from None
    table = table.reset_index(drop=not any(table.index.names))
    header = [column_name(str(name)) for name in table.columns]
    if missing := _lacking(header):
        raise InputError(f"{path}: the table lacks {some(missing, 5)}")
    if len(set(header)) < len(header) or table.empty:
        raise InputError(f"{path}: " + ("the table is empty" if table.empty else "two columns have the same name"))
    values = (table[name].astype(object).where(table[name].notna(), "") for name in table.columns)
    columns = {name: [str(value).strip() for value in column] for name, column in zip(header, values, strict=True)}
    return Sheet(columns, list(range(1, len(table) + 1)))


def _names(path: Path, column: pd.Series, known: Collection[str]) -> pd.Series:
    """Spellings that differ only in letter case are one name. Ours may differ in their hyphens too."""
    ours, first, spelling = {re.sub(r"[\W_]", "", name): name for name in known}, dict[str, str](), {}
    for line, name in column.drop_duplicates().items():
        if not 0 < len(name) <= MAX_NAME:
            cause = f"is longer than {MAX_NAME} characters" if name else "is empty"
            raise InputError(f"{path}, line {line}: the {column.name} {cause}")
        plain = " ".join(re.sub(r"^'(?=[=+@-])", "", name).split())  # Our own CSV files guard formulas with a '.
        spelling[name] = ours.get(re.sub(r"[\s_-]", "", name_key(plain))) or first.setdefault(name_key(plain), plain)
    return column.map(spelling)


def _number(where: str, column: str, text: str, marks: set[str]) -> float:
    if text.lower() in _BLANK and column != "run":
        return math.nan
    digits = re.sub(r"[\s']", "", text)
    percent = column in _SHARES and digits.endswith("%")
    digits = digits.removesuffix("%") if percent else digits
    grouped = re.fullmatch(r"[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*([.,]\d+)?", digits) if column in _AMOUNTS else None
    if grouped and not (grouped[2] or grouped[3]) and len(marks) != 1:
        raise InputError(f"{where}: {column} is {text!r}, whose {grouped[1]!r} may mark decimals or thousands")
    if grouped and (grouped[2] or grouped[3] or grouped[1] not in marks):
        digits = digits.replace(grouped[1], "")
    if not re.fullmatch(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", digits):
        raise InputError(f"{where}: {column} is {text!r}, which is not a number of zero or more")
    number = float(digits.replace(",", "."))
    number = round(number / 100, 14) if percent else number
    if column in _SHARES and number > 1:
        raise InputError(f"{where}: {column} is {text!r}; write it between 0 and 1, or with a % sign")
    if column == "run" and not (number.is_integer() and number < 2**53):
        raise InputError(f"{where}: run is {text!r}, which is not a whole number")
    return number


def _is_design(text: object) -> bool:
    try:
        return isinstance(text, str) and isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def _check_grid(path: Path, results: pd.DataFrame) -> None:
    twice = results[results.duplicated(CELL, keep=False)]
    if len(twice):
        cell, rows = next(iter(twice.groupby(CELL, sort=False)))
        raise InputError(
            f"{path}: duplicate cells: lines {some(list(rows.index))} each hold run {cell[3]} of {'/'.join(cell[:3])}"
        )
    for what, found, most in (
        ("approaches", results.approach.nunique(), MAX_APPROACHES),
        ("application-dataset pairs", len(results[PAIR].drop_duplicates()), MAX_PAIRS),
    ):
        if found > most:
            raise InputError(f"{path}: the table has {found:,} {what}, and the limit is {most}")


def _absent(results: pd.DataFrame) -> list[str]:
    """A table has no plan, so it is held against itself."""
    short = []
    for application, rows in results.groupby("application"):
        runs = rows.groupby(["dataset", "approach"]).size().unstack(fill_value=0)
        for dataset, sizes in runs.iterrows():
            short += [
                f"{application}/{dataset}/{approach} ({size} of {sizes.max()})"
                for approach, size in sizes.items()
                if size < sizes.max()
            ]
    return [f"Cells seem to be missing, since some approaches have fewer runs than others: {some(short)}."] * bool(
        short
    )
