"""A gene's values in a few groups that a table or a figure can show, and the stages of a run."""

from collections.abc import Iterable
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...pipeline.common.formatting import in_words

STAGES = ("first step", "early", "middle", "late")
OTHER = "any other"
_MOST_VALUES = 11
_FIFTHS = ("lowest fifth", "second fifth", "middle fifth", "fourth fifth", "highest fifth")


class Labelled(NamedTuple):
    codes: pd.Series  # Each value's place among the labels.
    labels: list[str]
    spans: list[str]  # For a fifth, its numbers. Otherwise it is empty.
    is_ordered: bool


def labelled(values: pd.Series) -> Labelled:
    is_number = all(isinstance(each, Real) and not isinstance(each, bool) for each in values.unique())
    if is_number and values.nunique() > _MOST_VALUES:
        edges = np.quantile(values.astype(float), np.linspace(0, 1, len(_FIFTHS) + 1))
        codes = pd.Series(np.searchsorted(edges[1:-1], values.astype(float)), values.index)
        spans = [f"{low:.3g} to {high:.3g}" for low, high in pairwise(edges)]
        return Labelled(codes, list(_FIFTHS), spans, True)
    if not is_number:
        values = values.astype(str)
    common = sorted(values.value_counts().index[:_MOST_VALUES])
    codes = values.map({value: place for place, value in enumerate(common)}).fillna(len(common)).astype(int)
    return Labelled(codes, [*map(in_words, common), OTHER], [""] * (len(common) + 1), is_number)


def rank_of(label: str) -> float | None:
    """Of a number or a fifth. Any other label has none."""
    if label in _FIFTHS:
        return _FIFTHS.index(label)
    try:
        return float(label)
    except ValueError:
        return None


def in_order(labels: Iterable[str]) -> list[int]:
    """The places of the labels, from the lowest on. Those of several datasets may be mixed."""
    keys = [(label == OTHER, label in _FIFTHS, rank_of(label) or 0, label) for label in labels]
    return sorted(range(len(keys)), key=keys.__getitem__)


def stage_of(steps: pd.Series, timesteps: pd.Series | int) -> pd.Series:
    """Of the step that follows so many. After the first, they fall into thirds."""
    third = np.ceil(3 * steps / np.maximum(timesteps - 1, 1)).clip(0, 3).astype(int)
    return third.map(dict(enumerate(STAGES)))
