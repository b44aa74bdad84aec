"""Takes the unit and the offset out of a column or a target, and keeps a wild value from entering the history."""

import math
from dataclasses import dataclass, field
from statistics import median

import numpy as np

FIRST_VALUES = 5  # They give the origin and the first range, and are not learned from.
_TARGET_REPEATS = 10  # So often the very same outlier must come. In an input it is usually a code, such as -9999.
_ALIKE = 10  # Two outliers support each other if their distances from the range are within this factor.
_MEMORY = 1000  # An outlier is remembered for so many values.
_MOST_OUTLIERS = 50
_LARGEST = 1e30  # Trees are grown in single precision.


@dataclass
class Normaliser:
    """An outlier lies farther outside the range of the values than that range is wide.

    It is not believed until another one like it shows that the stream has really moved there. Until then it is clipped.
    """

    is_target: bool = False
    count: int = 0
    origin: float = 0.0
    unit: float = 0.0  # It is zero until the values have varied.
    low: float = 0.0  # The range of the values that were believed.
    high: float = 0.0
    first: list[float] = field(default_factory=list)
    outliers: list[tuple[int, float]] = field(default_factory=list)  # Each after the count at which it came.

    def normalised(self, value: float) -> float:
        if not self.unit:
            return 0.0
        if self.low <= value <= self.high or self._is_believed(value):
            normalised = (value - self.origin) / self.unit
        else:
            span = self.high - self.low
            normalised = (min(max(value, self.low - span), self.high + span) - self.origin) / self.unit
        return normalised if -_LARGEST < normalised < _LARGEST else math.copysign(_LARGEST, normalised)

    def restored(self, normalised: np.ndarray) -> np.ndarray:
        return self.origin + self.unit * normalised

    def learn(self, value: float) -> None:
        self.count += 1
        if self.count <= FIRST_VALUES:
            self.first = sorted([*self.first, value])
            self.origin = median(self.first)
            if self.count == FIRST_VALUES:
                self.low, self.high = self.first[1], self.first[-2]
                self.unit = self.high - self.low
        elif self.low <= value <= self.high:
            return
        elif self._is_believed(value):
            self.low, self.high = min(self.low, value), max(self.high, value)
            self.unit = self.unit or self.high - self.low
        else:
            self.outliers = [*self.outliers[1 - _MOST_OUTLIERS :], (self.count, value)]

    def learned_target(self, value: float, last: float) -> float:
        """Normalised. An outlier is taken for the `last` target, since even a clipped one would mislead for long."""
        self.learn(value)
        return self.normalised(value) if self.low <= value <= self.high else last

    def _is_believed(self, value: float) -> bool:
        """Of a value outside the range."""
        edge = self.high if value > self.high else self.low
        span = self.high - self.low
        if abs(value - edge) <= span:
            return True
        alike = [other for _, other in self.outliers if 1 / _ALIKE < (other - edge) / (value - edge) < _ALIKE]
        if not span:  # Nothing gives a scale yet, and the column may be a rare flag.
            return bool(alike)
        recent = [other for count, other in self.outliers if other in alike and count > self.count - _MEMORY]
        return any(other != value for other in recent) or (self.is_target and len(recent) >= _TARGET_REPEATS)
