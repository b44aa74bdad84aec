"""What a blend does with the mean of its members' outputs, as its parameters say."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_FLOOR = 1e-4  # No class gets a probability of nothing.
_BALANCE = {"none": 0.0, "half": 0.5, "full": 1.0}


@dataclass(frozen=True)
class Finish:
    parameters: dict[str, Any]
    shares: np.ndarray  # Of the classes. It is empty for regression.
    centre: float = 0.0
    spread: float = 1.0
    span: tuple[float, float] = (-math.inf, math.inf)  # Of the targets, in standard deviations from the centre.

    def outputs(self, mean: np.ndarray) -> np.ndarray:
        """Probabilities, or numbers."""
        if len(self.shares):
            return adjusted(mean, self.parameters["sharpness"], self.parameters["balance"], self.shares)
        values = mean + self.parameters["shift"]
        if self.parameters["within"] == "targets":
            values = values.clip(0.99 * self.span[0], 0.99 * self.span[1])  # Above 0, if that is the lowest target.
        return self.centre + self.spread * values

    def decided(self, probabilities: np.ndarray) -> np.ndarray:
        return decided(probabilities, self.parameters, self.shares)


def adjusted(probabilities: np.ndarray, sharpness: float, balance: str, shares: np.ndarray) -> np.ndarray:
    """Raised to a power, and with rare classes favoured if `balance` says so."""
    powers = (probabilities + _FLOOR) ** sharpness / (shares + 1e-9) ** _BALANCE[balance] * (shares > 0)
    return powers / powers.sum(axis=1, keepdims=True)


def decided(probabilities: np.ndarray, parameters: Mapping[str, Any], shares: np.ndarray) -> np.ndarray:
    """The classes that a blend predicts.

    Of two, the second needs a probability above `threshold`. Each class's probability is first divided by its share
    to the power `favour`.
    """
    factors = np.where(shares > 0, shares, 1) ** -parameters["favour"]
    factors[1:2] *= (1 - parameters["threshold"]) / parameters["threshold"]
    return (probabilities * factors).argmax(axis=1)
