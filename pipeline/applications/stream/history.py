"""The labelled rows of a stream, as they looked when they were predicted."""

import copy
from typing import NamedTuple

import numpy as np

VIEWS = 3  # Of each input: its value, its change since the last labelled row, and its distance from its recent mean.
VALUES = slice(1, None, VIEWS)  # Among a row's features, of which the first is the last label.
LONGEST_WINDOW = 4000
_RECENT = 1 / 32
RESCALE_EVERY = 200
_LOWEST, _HIGHEST = np.array(-6.0), np.array(6.0)  # Standard deviations. NumPy would convert floats at every call.


class Rare(NamedTuple):
    """The keys of a sparse row that have no place among its features."""

    places: np.ndarray
    values: np.ndarray


class Row(NamedTuple):
    features: np.ndarray
    known: int  # How many labels had arrived when it was predicted.
    rare: Rare | None = None


class Scale(NamedTuple):
    until: int  # It describes rows before this one.
    mean: np.ndarray
    factor: np.ndarray  # It is zero for a feature that has not varied.
    target_mean: float
    target_spread: float  # It is zero for a target that has not varied.

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return np.minimum(np.maximum((features - self.mean) * self.factor, _LOWEST), _HIGHEST).astype(np.float32)

    def in_spreads(self, errors: np.ndarray) -> np.ndarray:
        """Errors or differences of the target."""
        return errors / self.target_spread if self.target_spread else np.zeros(errors.shape)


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
        self._rare: list[Rare | None] = [None] * capacity
        self._shapes = np.ones((capacity, 2), int)  # The width and the outputs once each row was added.
        self._recent = np.zeros(0)
        self._scales: dict[tuple[int, int], Scale] = {}

    @property
    def width(self) -> int:
        return self._features.shape[1]

    @property
    def outputs(self) -> int:
        return self._targets.shape[1]

    @property
    def last_label(self) -> float:
        return self._labels.item((self.count - 1) % self._capacity)

    def as_of(self, known: int) -> "History":
        """A view without the columns and classes that came after so many labels."""
        width, outputs = self._shapes[(known - 1) % self._capacity].tolist() if known else (1, 1)
        if (width, outputs) == (self.width, self.outputs):
            return self
        view = copy.copy(self)
        view._features, view._targets = self._features[:, :width], self._targets[:, :outputs]
        return view

    def new_row(self, values: np.ndarray, rare: Rare | None = None) -> Row:
        """A missing value gets its column's recent mean."""
        last = (self.count - 1) % self._capacity
        recent = padded(self._recent, len(values))
        values = np.where(np.isnan(values), recent, values)
        features = np.empty(1 + VIEWS * len(values))
        features[0] = self._labels[last]
        features[VALUES] = values
        features[2::VIEWS] = values - padded(self._features[last, VALUES], len(values))
        features[3::VIEWS] = values - recent
        return Row(features, self.count, rare)

    def add(self, row: Row, label: float) -> None:
        """`label` is the number of a class, or the quantity."""
        at = self.count % self._capacity
        if len(row.features) > self.width:
            self._features = padded(self._features, self._capacity, len(row.features))
            self._recent = padded(self._recent, self.width // VIEWS)
        self._features[at] = row.features
        self._labels[at], self._known[at], self._rare[at] = label, row.known, row.rare
        if self.is_regression:
            self._targets[at] = label
        else:
            self._targets = padded(self._targets, self._capacity, max(self.outputs, int(label) + 1))
            self._targets[at] = 0
            self._targets[at, int(label)] = 1
        self._shapes[at] = self.width, self.outputs
        self.count += 1
        self._recent += max(_RECENT, 1 / self.count) * (self._features[at, VALUES] - self._recent)

    def row(self, index: int) -> Row:
        at = index % self._capacity
        return Row(self._features[at], self._known.item(at), self._rare[at])

    def features(self, indices: int | np.ndarray, which: slice = slice(None)) -> np.ndarray:
        return self._features[indices % self._capacity, which]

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
        mean = features.mean(axis=0)
        centred = features - mean
        spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(rows))
        varies = spread > 1e-9 * np.abs(features[0])
        factor = np.divide(1, spread, out=np.zeros(self.width), where=varies)
        if not self.is_regression:
            return Scale(until, mean, factor, 0.0, 1.0)
        targets = self.targets(rows)
        target_spread = float((targets - targets[0]).std())  # A constant gives exactly zero.
        return Scale(until, mean, factor, float(targets.mean()), target_spread)
