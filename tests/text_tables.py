"""Generated text, for the tests of columns of free text."""

import itertools

import numpy as np
import pandas as pd

_SYLLABLES = [first + second for first in "bdfgklmnprst" for second in "aeiou"]
_WORDS = np.array(["".join(pair) for pair in itertools.product(_SYLLABLES, repeat=2)])[:1200]


def notes(rows, topics=2, seed=0):
    """A table whose `topic` shows in about a third of the words of its `note`, and not in its `size`."""
    rng = np.random.default_rng(seed)
    topic = rng.integers(topics, size=rows)
    is_telling = rng.random((rows, 14)) < 0.3
    words = np.where(
        is_telling, 40 * topic[:, None] + rng.integers(40, size=(rows, 14)), rng.integers(1200, size=(rows, 14))
    )
    texts = [" ".join(each).capitalize() + "." for each in _WORDS[words]]
    return pd.DataFrame(
        {"note": texts, "size": rng.normal(size=rows).round(3), "topic": [f"t{each}" for each in topic]}
    )
