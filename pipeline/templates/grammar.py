"""The kinds of node that a template may hold: what each predicts, what it takes, and what may stand below it.

A template's text leaves out parameters that have their default, so the defaults here are part of the stored format.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

Role = Literal["classifier", "regressor"]
Value = int | float | str


@dataclass(frozen=True)
class Number:
    """Whole if its default is. It is searched on a logarithmic scale."""

    default: int | float
    low: float
    high: float

    def place(self, value: Value) -> float:
        """From 0 at `low` to 1 at `high`."""
        return math.log(float(value) / self.low) / math.log(self.high / self.low)

    def moved(self, value: Value, spread: float, rng: np.random.Generator) -> Value:
        """By Gaussian noise, whose `spread` is a share of the whole range."""
        noise = rng.normal(0, spread)
        number = self.low * (self.high / self.low) ** (self.place(value) + noise)
        if isinstance(self.default, int):
            number = round(number) if round(number) != value else round(number) + math.copysign(1, noise)
        return type(self.default)(min(max(float(f"{number:.3g}"), self.low), self.high))

    def checked(self, value: Value) -> Value:
        whole = isinstance(self.default, int)
        if isinstance(value, str) or not self.low <= value <= self.high or (whole and value != int(value)):
            number = "whole number" if whole else "number"
            raise ValueError(f"should be a {number} from {self.low:g} to {self.high:g}")
        return type(self.default)(value)


@dataclass(frozen=True)
class Word:
    options: tuple[str, ...]

    @property
    def default(self) -> str:
        return self.options[0]

    def place(self, value: Value) -> float:
        return self.options.index(str(value)) / (len(self.options) - 1)

    def moved(self, value: Value, spread: float, rng: np.random.Generator) -> Value:
        return str(rng.choice([option for option in self.options if option != value]))

    def checked(self, value: Value) -> Value:
        if str(value).lower() not in self.options:
            raise ValueError(f"should be one of {', '.join(self.options)}")
        return str(value).lower()


@dataclass(frozen=True)
class Kind:
    role: Role
    parameters: Mapping[str, Number | Word] = field(default_factory=dict)
    below: Role | None = None  # Of its children. A base model has none.
    several: bool = False  # Whether it takes a list of children, which its members are made from in turn.
    judged: bool = False  # Whether it takes a judge: the meta-model of stacking, or the referee of arbitrating.
    is_modern: bool = False  # Whether it goes beyond the paper. The wildcard `?` never stands for such a kind.
    weighted: bool = False  # Whether it is a blend, whose children have weights and which stands only at the top.
    is_gene: bool = True  # Whether the `templates` application knows it. One kind more would change its scores.


_UNIT = {"ridge": Number(1e-8, 1e-10, 1), "iterations": Number(60, 10, 500)}
_RIDGE = {"ridge": Number(1e-3, 1e-10, 10)}
_MANY = {"members": Number(5, 2, 200)}
_FEW = {"members": Number(5, 2, 12)}
_SURE = _FEW | {"confidence": Number(0.8, 0.5, 0.999)}

KINDS: dict[str, Kind] = {
    "KNN": Kind(
        "classifier",
        {"k": Number(5, 1, 60), "weights": Word(("distance", "uniform")), "metric": Word(("euclidean", "manhattan"))},
    ),
    "Tree": Kind(
        "classifier",
        {
            "depth": Number(32, 1, 32),
            "leaf": Number(1, 1, 40),
            "features": Number(1.0, 0.1, 1),
            "splitter": Word(("best", "random")),
        },
    ),
    "NaiveBayes": Kind("classifier", {"smoothing": Number(1e-3, 1e-9, 1)}),
    "SVM": Kind("classifier", {"c": Number(3.0, 0.01, 1e4), "gamma": Number(1.0, 0.003, 300)}),
    "NeuralNetwork": Kind(
        "classifier", {"units": Number(16, 2, 128), "decay": Number(0.3, 1e-4, 30), "iterations": Number(50, 10, 300)}
    ),
    "ClassifierModel": Kind("classifier", below="regressor"),
    "Bagging": Kind("classifier", _MANY, "classifier"),
    "Boosting": Kind("classifier", _MANY, "classifier"),
    "Stacking": Kind("classifier", _FEW, "classifier", several=True, judged=True),
    "CascadeGen": Kind("classifier", _FEW, "classifier", several=True),
    "Delegating": Kind("classifier", _SURE, "classifier", several=True),
    "Cascading": Kind("classifier", _SURE, "classifier", several=True),
    "Arbitrating": Kind("classifier", _FEW, "classifier", several=True, judged=True),
    "Voting": Kind("classifier", {}, "classifier", several=True),
    "Linear": Kind("regressor", _RIDGE),
    "Polynomial": Kind("regressor", {"degree": Number(2, 2, 6)} | _RIDGE),
    "LocalPolynomial": Kind(
        "regressor", {"degree": Number(1, 1, 2), "neighbours": Number(20, 3, 200), "ridge": Number(0.01, 1e-6, 10)}
    ),
    "Sigmoid": Kind("regressor", _UNIT),
    "SigmoidNorm": Kind("regressor", _UNIT),
    "Sine": Kind("regressor", _UNIT),
    "Gaussian": Kind("regressor", _UNIT),
    "Exponential": Kind("regressor", _UNIT),
    "BaggingRegressor": Kind("regressor", _MANY, "regressor"),
    "BoostingRT": Kind("regressor", _MANY | {"threshold": Number(0.2, 0.01, 0.9)}, "regressor"),
    "StackingRegressor": Kind("regressor", _FEW, "regressor", several=True, judged=True),
    "CascadeGenRegressor": Kind("regressor", _FEW, "regressor", several=True),
}

_BOOSTING = {
    "rate": Number(0.08, 0.01, 0.4),
    "depth": Number(6, 1, 12),
    "leaf": Number(1.0, 0.01, 50),
    "features": Number(0.7, 0.05, 1),
    "rows": Number(0.8, 0.3, 1),
    "ridge": Number(1.0, 0.01, 100),
    "rounds": Number(2000, 1, 10_000),
}
_FOREST = {"trees": Number(50, 5, 500), "features": Number(0.3, 0.02, 1), "leaf": Number(1, 1, 40)}
_DEEP = {
    "units": Number(128, 8, 512),
    "layers": Number(2, 1, 4),
    "rate": Number(3e-3, 1e-4, 0.03),
    "decay": Number(0.01, 1e-5, 10),
    "rounds": Number(150, 1, 1000),
}
_KERNEL = {"c": Number(10.0, 0.01, 1e5), "gamma": Number(0.5, 0.003, 300), "centres": Number(500, 20, 3000)}
_MACHINE: dict[str, Number | Word] = {
    "ridge": Number(0.03, 1e-4, 10),
    "width": Number(3.0, 0.1, 50),
    "power": Number(1.0, 0.7, 2),
    "stretch": Word(("columns", "directions")),
    "rate": Number(0.6, 0.1, 1),
    "centres": Number(1000, 50, 4000),
    "rounds": Number(5, 1, 20),
}
_SCALED = {
    "units": Number(64, 8, 512),
    "layers": Number(2, 1, 4),
    "rate": Number(0.01, 5e-4, 0.1),
    "decay": Number(0.1, 1e-3, 5),
    "dropout": Number(0.05, 0.001, 0.6),
    "rounds": Number(150, 1, 5000),
}
_FOLDS = {"folds": Number(5, 2, 20), "trained": Number(20, 1, 20), "rows": Number(10**9, 20, 10**9)}
_ADJUSTED: dict[str, Number | Word] = {
    "sharpness": Number(1.0, 0.1, 10),
    "balance": Word(("none", "half", "full")),  # Of older searches. Unlike the next two, it bends the probabilities.
    "threshold": Number(0.5, 1e-6, 1 - 1e-6),
    "favour": Number(0.0, -2, 2),  # A blend's parameters are never mutated, so they may be negative.
}
_SHIFTED: dict[str, Number | Word] = {"shift": Number(0.0, -100, 100), "within": Word(("any", "targets"))}
_MODERN = {
    "GradientBoosting": Kind("classifier", _BOOSTING),
    "RandomForest": Kind("classifier", _FOREST),
    "ExtraTrees": Kind("classifier", _FOREST),
    "DeepNetwork": Kind("classifier", _DEEP),
    "Logistic": Kind("classifier", {"c": Number(1.0, 1e-4, 1e3)}),
    "KernelLogistic": Kind("classifier", _KERNEL),
    "FeatureMachine": Kind("classifier", _MACHINE | {"sharpness": Number(4.0, 0.5, 30)}, is_gene=False),
    "ScaledNetwork": Kind("classifier", _SCALED, is_gene=False),
    "Blend": Kind("classifier", _FOLDS | _ADJUSTED, "classifier", several=True, weighted=True),
    "GradientBoostingRegressor": Kind("regressor", _BOOSTING),
    "RandomForestRegressor": Kind("regressor", _FOREST),
    "ExtraTreesRegressor": Kind("regressor", _FOREST),
    "DeepNetworkRegressor": Kind("regressor", _DEEP),
    "KernelRidge": Kind("regressor", _KERNEL),
    "FeatureMachineRegressor": Kind("regressor", _MACHINE, is_gene=False),
    "ScaledNetworkRegressor": Kind("regressor", _SCALED, is_gene=False),
    "BlendRegressor": Kind("regressor", _FOLDS | _SHIFTED, "regressor", several=True, weighted=True),
}
KINDS |= {name: replace(kind, is_modern=True) for name, kind in _MODERN.items()}


def ensembles(role: Role) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.role == kind.below == role and not kind.is_modern]
