"""The small datasets that come with scikit-learn."""

from collections.abc import Sequence

import numpy as np
from sklearn import datasets

from ..tabular.header import column_name
from .source import Batch, Source, single


def digits() -> Source:
    """1,797 handwritten digits (Alpaydin and Kaynak, UCI)."""
    found = datasets.load_digits()
    images = np.round(found.images[..., None] * (255 / 16)).astype(np.uint8)
    return Source(len(images), lambda: [Batch(images, single(found.target))])


def breast_cancer() -> Source:
    """569 tumours in two classes (Wolberg, Street and Mangasarian, UCI)."""
    found = datasets.load_breast_cancer()
    batch = Batch(found.data, single(found.target_names[found.target]))
    return Source(len(found.data), lambda: [batch], about=_numeric_columns(found.feature_names))


def diabetes() -> Source:
    """442 patients, with how far their disease has progressed after a year (Efron et al. 2004)."""
    found = datasets.load_diabetes(scaled=False)
    batch = Batch(found.data, [()] * len(found.data))
    return Source(len(found.data), lambda: [batch], about=_numeric_columns(found.feature_names), numbers=found.target)


def _numeric_columns(names: Sequence[str]) -> dict[str, dict[str, None]]:
    return {"columns": {column_name(str(name)): None for name in names}}
