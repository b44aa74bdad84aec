"""The 1,797 handwritten digits that come with scikit-learn (Alpaydin and Kaynak, UCI)."""

from collections.abc import Iterator

import numpy as np

from .source import Batch, Source


def _batches() -> Iterator[Batch]:
    from sklearn.datasets import load_digits

    digits = load_digits()
    yield Batch(np.round(digits.images[..., None] * (255 / 16)).astype(np.uint8), digits.target.astype(str))


DIGITS = Source((), _batches)
