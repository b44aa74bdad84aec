"""The 1,797 handwritten digits that come with scikit-learn (Alpaydin and Kaynak, UCI)."""

import numpy as np
from sklearn.datasets import load_digits

from .source import Batch, Source, single


def source() -> Source:
    digits = load_digits()
    images = np.round(digits.images[..., None] * (255 / 16)).astype(np.uint8)
    return Source(len(images), lambda: [Batch(images, single(digits.target))])
