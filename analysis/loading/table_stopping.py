"""The columns by which a table of results keeps its stopping rule. Without them, its p-values would be too small."""

import re
from pathlib import Path

import pandas as pd

from ...pipeline.common.errors import InputError
from ...pipeline.common.formatting import name_key
from ...pipeline.experiment.grid import DEFAULT_MARGIN, LARGEST_MARGIN
from .study import PAIR, Pair, StoppingRule, Study
from .table_numbers import plain_numbers

_LOOKS, _REFERENCE, _MARGIN = "stopping_looks", "stopping_reference", "stopping_margin"


def with_stopping_rule(study: Study) -> pd.DataFrame:
    """The results, as the report stores them."""
    results = study.results
    looks = {pair: " ".join(map(str, study.looks_of(pair))) for pair, _ in study.pairs()}
    if any(looks.values()):
        results = results.assign(**{_LOOKS: [looks[tuple(pair)] for pair in results[PAIR].to_numpy()]})
    rule = study.stopping_rule
    if rule and rule.reference:
        results = results.assign(**{_REFERENCE: rule.reference, _MARGIN: rule.margin})
    return results


def read_stopping_rule(path: Path, text: pd.DataFrame, results: pd.DataFrame) -> StoppingRule | None:
    """Both tables are indexed by line."""
    if _LOOKS not in text:
        return None
    looks: dict[Pair, tuple[int, ...]] = {}
    for pair, rows in results.groupby(PAIR, sort=False):
        if given := _only_value(path, text[_LOOKS][rows.index]):
            looks[pair] = _looks(path, given, rows)
    reference = _only_value(path, text[_REFERENCE]) if _REFERENCE in text else ""
    if not reference:
        return StoppingRule(None, DEFAULT_MARGIN, looks)
    spelled = [name for name in results.approach.unique() if name_key(name) == name_key(reference.removeprefix("'"))]
    if not spelled:
        raise InputError(f"{path}: {_REFERENCE} is {reference!r}, but the table has no such approach")
    given = _only_value(path, text[_MARGIN]) if _MARGIN in text else ""
    margin = plain_numbers(pd.Series([given])).iloc[0]
    if not 0 < margin <= LARGEST_MARGIN:
        raise InputError(f"{path}: {_MARGIN} is {given!r}; give a number above 0 and up to {LARGEST_MARGIN}")
    return StoppingRule(spelled[0], float(margin), looks)


def _only_value(path: Path, column: pd.Series) -> str:
    different = column.drop_duplicates()
    if len(different) > 1:
        first, second = different.index[:2]
        raise InputError(f"{path}: lines {first} and {second} must have the same {column.name}")
    return str(different.iloc[0])


def _looks(path: Path, given: str, rows: pd.DataFrame) -> tuple[int, ...]:
    place = f"{path}, line {rows.index[0]}: {_LOOKS} is {given!r}"
    is_sound = re.fullmatch(r"[1-9][0-9]{0,5}(\s+[1-9][0-9]{0,5}){0,19}", given)
    looks = tuple(sorted(set(map(int, given.split())))) if is_sound else ()
    if not looks:
        raise InputError(f"{place}; give up to 20 numbers of runs with spaces between them, such as 10 20 30")
    if rows.run.max() >= looks[-1]:
        raise InputError(f"{place}, but that dataset has a run {rows.run.max()}, and runs count from 0")
    return looks
