"""The labelled rows of a stream, as they looked when they were predicted."""

from typing import NamedTuple

import numpy as np

VIEWS = 3  # Of each input: its value, its change since the last labelled row, and its distance from its recent mean.
VALUES = slice(1, None, VIEWS)  # Among a row's features, of which the first is the last label.
LONGEST_WINDOW = 4000
_RECENT = 1 / 32
RESCALE_EVERY = 200
_FARTHEST = 6.0  # Standard deviations.


class Row(NamedTuple):
    features: np.ndarray
    known: int  # How many labels had arrived when it was predicted.


class Scale(NamedTuple):
    until: int  # It describes rows before this one.
    mean: np.ndarray
    factor: np.ndarray  # It is zero for a feature that has not varied.
    target_mean: float
    target_spread: float

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum((features - self.mean) * self.factor, -_FARTHEST), _FARTHEST).astype(np.float32)


def padded(array: np.ndarray, *shape: int) -> np.ndarray:
    """With zeros for the columns and classes that have come since."""
    if array.shape == shape:
        return array
    return np.pad(array, [(0, new - old) for old, new in zip(array.shape, shape, strict=True)])


class History:
    """It keeps the last `capacity` rows. A target is a number or, for classes, a row of indicators."""

    def __init__(self, capacity: int, is_regression: bool) -> None:
        self.is_regression = is_regression
        self.count = 0
        self._capacity = capacity
        self._features = np.zeros((capacity, 1))
        self._targets = np.zeros((capacity, 1))
        self._labels = np.zeros(capacity)
        self._known = np.zeros(capacity, int)
        self._recent = np.zeros(0)
        self._scales: dict[tuple[int, int], Scale] = {}

    @property
    def width(self) -> int:
        return self._features.shape[1]

    @property
    def outputs(self) -> int:
        return self._targets.shape[1]

    def new_row(self, values: np.ndarray) -> Row:
        """A missing value gets its column's recent mean."""
        if len(values) > len(self._recent):
            self._recent = padded(self._recent, len(values))
            self._features = padded(self._features, self._capacity, 1 + VIEWS * len(values))
        last = (self.count - 1) % self._capacity
        values = np.where(np.isnan(values), self._recent, values)
        features = np.empty(self.width)
        features[0] = self._labels[last]
        features[VALUES] = values
        features[2::VIEWS] = values - self._features[last, VALUES]
        features[3::VIEWS] = values - self._recent
        return Row(features, self.count)

    def add(self, row: Row, label: float) -> None:
        """`label` is the number of a class, or the quantity."""
        at = self.count % self._capacity
        self._features[at] = padded(row.features, self.width)
        self._labels[at], self._known[at] = label, row.known
        if self.is_regression:
            self._targets[at] = label
        else:
            self._targets = padded(self._targets, self._capacity, max(self.outputs, int(label) + 1))
            self._targets[at] = 0
            self._targets[at, int(label)] = 1
        self.count += 1
        self._recent += max(_RECENT, 1 / self.count) * (self._features[at, VALUES] - self._recent)

    def row(self, index: int) -> Row:
        return Row(self.features(index), int(self._known[index % self._capacity]))

    def features(self, indices: int | np.ndarray) -> np.ndarray:
        return self._features[indices % self._capacity]

    def targets(self, indices: int | np.ndarray) -> np.ndarray:
        return self._targets[indices % self._capacity]

    def scale(self, known: int) -> Scale:
        """From rows before that one alone. It is renewed often at first, and then now and again."""
        step = min(RESCALE_EVERY, 1 << max(0, known.bit_length() - 3))
        key = known - known % step, self.width
        if key not in self._scales:
            if len(self._scales) > 16:
                del self._scales[next(iter(self._scales))]
            self._scales[key] = self._scale_of(key[0])
        return self._scales[key]

    def _scale_of(self, until: int) -> Scale:
        rows = np.arange(max(0, until - LONGEST_WINDOW // 2), until)
        features = self.features(rows)
        spread = features.std(axis=0)
        varies = spread > 1e-9 * np.abs(features[0])
        factor = np.divide(1, spread, out=np.zeros(self.width), where=varies)
        if not self.is_regression:
            return Scale(until, features.mean(axis=0), factor, 0.0, 1.0)
        targets = self.targets(rows)
        return Scale(until, features.mean(axis=0), factor, float(targets.mean()), float(targets.std()) or 1e-9)
