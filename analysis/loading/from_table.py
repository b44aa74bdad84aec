"""A study of anyone's table of results, as a CSV, Parquet or Excel file."""

import json
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import pandas as pd

from ...pipeline.applications import APPLICATIONS
from ...pipeline.approaches import APPROACHES
from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import count, name_key, some
from ...pipeline.config.settings import DEFAULT_ENCODING
from ...pipeline.datasets.named import NAMED
from ...pipeline.experiment.file import MAX_CELLS
from ...pipeline.storage.upgrades import with_scores
from ...pipeline.tabular.categories import case_variants, spelling_warnings
from ...pipeline.tabular.header import column_name
from ...pipeline.tabular.sheet import open_sheet
from .study import CELL, PAIR, Pair, Study, tidy
from .table_margins import split_heading, without_margins
from .table_metrics import TRUE, check_ranges, read_metrics
from .table_numbers import BLANK, SCORES, read_numbers
from .table_stopping import read_stopping_rule

MAX_APPROACHES = 30
MAX_PAIRS = 200
MAX_NAME = 100
_KNOWN: dict[str, Collection[str]] = {"application": APPLICATIONS, "dataset": NAMED, "approach": APPROACHES}
_FLAGS = ("pruning_fallback", "random_weights")
_KEYWORDS = ("metric", "select_on")
_FREE_TEXT = ("code", "cpu_model", "design", "stopped")


def study_of_table(path: Path, encoding: str = DEFAULT_ENCODING) -> Study:
    sheet = open_sheet(path, _lacking, encoding, MAX_CELLS)
    body = without_margins(pd.DataFrame(sheet.columns, index=sheet.lines, dtype=object))
    # A score means nothing without its metric. Beside a test_accuracy, it is then somebody's own column.
    text = body.text if "metric" in body.text else body.text.drop(columns=list(SCORES), errors="ignore")
    gaps = [*sheet.warnings, *body.notes]
    names = pd.DataFrame({column: _names(path, text[column], column in sheet.declared, gaps) for column in _KNOWN})
    numbers = read_numbers(path, text, body.units, gaps)
    results = pd.concat([names, numbers, _descriptions(text)], axis="columns")
    results["run"] = results.run.astype(int)

    score = _score_column(path, results)
    blank = results[score].isna()
    if score == "test_score":
        results = results.assign(**read_metrics(path, text[~blank], names[~blank]))
        check_ranges(path, results[~blank])
    _check_grid(path, results)
    if blank.any():
        gaps.append(f"{count(blank.sum(), 'row')} without a {score} left out: line {some(list(blank.index[blank]))}.")
    results = with_scores(results[~blank].dropna(axis="columns", how="all"))
    rule = read_stopping_rule(path, text[~blank], results)
    gaps += _absent(results, rule.looks if rule else {})
    study = Study(Path(path.name.removesuffix(".gz")).stem, tidy(results), gaps=gaps, stated_rule=rule)
    return study.with_options(rule.reference, rule.margin) if rule else study


def _lacking(header: Collection[str]) -> list[str]:
    present = {split_heading(heading)[0] for heading in header}
    lacking = [column for column in CELL if column not in present]
    if "test_accuracy" in present or {"test_score", "metric"} <= present:
        return lacking
    return [*lacking, "metric" if "test_score" in present else "test_accuracy, or test_score and metric"]


def _score_column(path: Path, results: pd.DataFrame) -> str:
    if "test_score" in results and results.test_score.notna().any():
        return "test_score"
    if "test_accuracy" in results and results.test_accuracy.notna().any():
        return "test_accuracy"
    raise InputError(f"{path}: no row has a {'test_accuracy' if 'test_accuracy' in results else 'test_score'}")


def _names(path: Path, column: pd.Series, declared: bool, warnings: list[str]) -> pd.Series:
    """Typed spellings that differ only in letter case are one name. Our own names may differ in their hyphens too."""
    plain = {}
    for line, name in column.drop_duplicates().items():
        if not 0 < len(name) <= MAX_NAME:
            cause = f"is longer than {MAX_NAME} characters" if name else "is empty"
            raise InputError(f"{path}, line {line}: the {column.name} {cause}")
        unguarded = re.sub(r"^'(?=[=+@-])", "", name)  # Our own CSV files guard formulas with a '.
        plain[name] = unicodedata.normalize("NFC", " ".join(unguarded.split()))
    if declared and case_variants(plain.values()):
        return column.map(plain)
    warnings += spelling_warnings(path.name, str(column.name), plain.values(), "give them different names")

    ours = {re.sub(r"[\W_]", "", name): name for name in _KNOWN[str(column.name)]}
    first_spellings: dict[str, str] = {}
    spellings = {}
    for name, text in plain.items():
        key = name_key(text)
        spellings[name] = ours.get(re.sub(r"[\s_-]", "", key)) or first_spellings.setdefault(key, text)
    return column.map(spellings)


def _descriptions(text: pd.DataFrame) -> pd.DataFrame:
    """The columns that say how a cell was run."""
    found = pd.DataFrame(index=text.index)
    for column in text.columns.intersection(_FLAGS):
        found[column] = text[column].str.lower().isin(TRUE)
    for column in text.columns.intersection([*_KEYWORDS, *_FREE_TEXT]):
        given = text[column].mask(text[column].str.lower().isin(BLANK))
        found[column] = given.map(column_name, na_action="ignore") if column in _KEYWORDS else given
    if "design" in found and not found.design.map(_is_design).all():
        del found["design"]  # Somebody's own column of that name.
    return found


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


def _absent(results: pd.DataFrame, looks: Mapping[Pair, Sequence[int]]) -> list[str]:
    """A table has no plan, so it is held against itself. An approach may have stopped at any look."""
    short = []
    for application, rows in results.groupby("application"):
        runs = rows.groupby(["dataset", "approach"]).size().unstack(fill_value=0)
        for dataset, sizes in runs.iterrows():
            short += [
                f"{application}/{dataset}/{approach} ({size} of {sizes.max()})"
                for approach, size in sizes.items()
                if size < sizes.max() and size not in looks.get((application, dataset), ())
            ]
    if not short:
        return []
    return [f"Cells seem to be missing, since some approaches have fewer runs than others: {some(short)}."]
