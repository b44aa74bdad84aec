"""Columns of free text, as distinct from categories and identifiers."""

import re
from collections.abc import Sequence

import pandas as pd

_FEWEST_TEXTS = 30
_SAMPLED = 500
_FEWEST_WORDS = 3  # A person's or a town's name has fewer.
_SENTENCE = 10  # Words. No category has so long a name, however often it is repeated.
_DISTINCT = 1 / 3
_WORD = re.compile(r"\W*[^\W\d_]{2}\D*")  # A code has digits, and a word has none.


def is_free_text(column: pd.Series) -> bool:
    """A column of pandas' type for categories never is."""
    if isinstance(column.dtype, pd.CategoricalDtype) or pd.api.types.infer_dtype(column) != "string":
        return False
    present = column.dropna()
    texts = present.unique()
    words = words_per_text(texts)
    return words >= _SENTENCE or (words >= _FEWEST_WORDS and len(texts) >= _DISTINCT * (present != "").sum())


def words_per_text(distinct: Sequence[str]) -> float:
    """On average. It is 0 if the texts are too few to learn words from."""
    if len(distinct) < _FEWEST_TEXTS:
        return 0
    sample = distinct[:: 1 + len(distinct) // _SAMPLED]
    return sum(bool(_WORD.fullmatch(word)) for text in sample for word in text.split()[:100]) / len(sample)


def are_phrases(distinct: Sequence[str]) -> bool:
    """For a reader that has only the distinct values, and not how often each occurs."""
    return words_per_text(distinct) >= _FEWEST_WORDS and len(distinct) > 10 * _FEWEST_TEXTS
