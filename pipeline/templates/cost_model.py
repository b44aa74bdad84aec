"""How long a template will take, from its tree and the size of the data alone.

The figures are seconds on one core of a 2020s server, and right to within a factor of about three. A search corrects
them by what it measures, unless it has to be repeatable.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .building import INNER_FOLDS, fits_all_classes_at_once
from .modern import MOST_ROWS_IN_A_TREE
from .polynomials import MOST_LOCAL_TERMS, MOST_TERMS, monomials
from .tree import Template, Wildcard, is_blend

_MOST_BINS = 255


class Size(NamedTuple):
    rows: int
    columns: int
    classes: int
    values: float = _MOST_BINS  # That a column has on average. Boosting tries a split between each two.

    @classmethod
    def of(cls, inputs: np.ndarray, classes: int) -> "Size":
        sample = np.sort(inputs[:: 1 + len(inputs) // 1000, :: 1 + inputs.shape[1] // 200], axis=0)
        values = 1 + np.count_nonzero(np.diff(sample, axis=0), axis=0)
        return cls(len(inputs), inputs.shape[1], classes or 1, float(values.clip(max=_MOST_BINS).mean()))


class Cost(NamedTuple):
    fit: float
    predict: float  # For each row.


_BaseCost = Callable[[str, dict[str, Any], Size], Cost]


def seconds(template: Template, size: Size, predicted_rows: int = 0) -> float:
    found = _cost(template, size, _of_a_base_model)
    return found.fit + predicted_rows * found.predict


def seconds_in_an_experiment(template: Template, size: Size, predicted_rows: int) -> float:
    """It is too low for boosting on large tables. But it decides which designs are allowed, so it may not change."""
    found = _cost(template, size, _of_a_base_model_in_an_experiment)
    return found.fit + predicted_rows * found.predict


def _cost(template: Template, size: Size, of_a_base_model: _BaseCost) -> Cost:
    cost = partial(_cost, of_a_base_model=of_a_base_model)
    if isinstance(template, Wildcard):
        return _mean([cost(option, size) for option in template.options])
    if not template.children:
        return of_a_base_model(template.kind, template.parameters, size)
    if is_blend(template):
        p: dict[str, Any] = template.parameters
        rows = min(size.rows, p["rows"]) * (p["folds"] - 1) // p["folds"]
        each = _mean([cost(child, size._replace(rows=rows)) for child in template.children])
        return Cost(*(min(p["folds"], p["trained"]) * template.members * part for part in each))
    kind = template.kind
    count = template.members
    if kind == "ClassifierModel":
        count = 1 if fits_all_classes_at_once(template.children[0]) else size.classes
    if kind.startswith("CascadeGen"):
        size = size._replace(columns=size.columns + count * size.classes // 2)
    member = _mean([cost(child, size) for child in template.children])
    on_train = 0 if kind in ("ClassifierModel", "Voting", "Bagging", "BaggingRegressor") else size.rows
    judge = Cost(0, 0)
    judges = 0
    if template.judge and kind == "Arbitrating":
        judge = cost(template.judge, size._replace(classes=2))
        judges = count
    elif template.judge:
        judge = cost(template.judge, size._replace(columns=count * size.classes))
        judges = 1
    fit = (1.5e-3 + member.fit) * (INNER_FOLDS + 1 if judges else 1) + on_train * member.predict
    return Cost(count * fit + judges * judge.fit, count * member.predict + judges * judge.predict)


def _mean(costs: list[Cost]) -> Cost:
    return Cost(*(sum(each) / len(costs) for each in zip(*costs, strict=True)))


def usual_rounds(kind: str, p: dict[str, Any], rows: int) -> float:
    """Of a model that stops early, with those that it runs to see that it should."""
    match kind.removesuffix("Regressor"):
        case "GradientBoosting":
            usual = 8 + (1.5 + 0.3 * min(rows, 20_000) ** 0.5) / p["rate"]
        case "ScaledNetwork":
            usual = 8 + 1.2 * min(rows, 4000) ** 0.25 / p["rate"] ** 0.3
        case "FeatureMachine":
            usual = 3
        case _:
            usual = 40
    return min(p["rounds"], usual)


def _of_a_base_model_in_an_experiment(kind: str, p: dict[str, Any], size: Size) -> Cost:
    if not kind.startswith("GradientBoosting"):
        return _of_a_base_model(kind, p, size)
    rows, columns, classes, _ = size
    cells = rows * columns
    trees = min(p["rounds"], 12 / p["rate"]) * (classes if classes > 2 else 1)
    nodes = min(2 ** p["depth"], 8 + rows / 50)
    each = 6e-5 + p["depth"] * (6e-9 * rows + 1.2e-10 * cells) + 3e-7 * nodes * columns * p["features"]
    return Cost(4e-3 + 4e-8 * cells + trees * each, 2e-8 * trees)


def _of_a_base_model(kind: str, p: dict[str, Any], size: Size) -> Cost:
    rows, columns, classes, _ = size
    cells = rows * columns
    match kind.removesuffix("Regressor"):
        case "GradientBoosting":
            rounds = usual_rounds(kind, p, rows)
            trees = rounds * (classes if classes > 2 else 1)
            nodes = min(2 ** p["depth"], 2 + rows / 40)
            bins = min(max(rows / 25, 32), size.values, _MOST_BINS if columns < 200 else 32)
            each = 3e-5 + p["depth"] * (1e-8 * rows + 3e-10 * cells) + nodes * (2e-6 + 8e-9 * columns * bins)
            return Cost(5e-3 + 1e-7 * cells + 3e-4 * rounds + trees * each, 2e-8 * trees)
        case "RandomForest" | "ExtraTrees":
            used = min(rows, MOST_ROWS_IN_A_TREE)
            sorting = 8e-9 if kind.startswith("Extra") else 2.5e-8
            each = 4e-4 + 5e-8 * rows + used * math.log2(used + 1) * (3e-8 + max(1, columns * p["features"]) * sorting)
            return Cost(p["trees"] * each, 1e-7 * p["trees"])
        case "DeepNetwork":
            weights = p["units"] * (columns + classes + (p["layers"] - 1) * p["units"])
            each = 2e-3 + 1e-7 * weights + min(rows, 16_000) * (1.5e-6 + 1.5e-10 * weights)
            return Cost(usual_rounds(kind, p, rows) * each, 5e-11 * weights)
        case "ScaledNetwork":
            weights = p["units"] * (columns + classes + (p["layers"] - 1) * p["units"])
            batch = min(max(rows / 16, 32), 256)
            steps = min(max(rows / batch, 16), 64) * usual_rounds(kind, p, rows)
            step = 6e-5 + 1e-8 * p["layers"] * batch * p["units"] + weights * (2e-9 + 1e-11 * batch)
            return Cost(steps * step, 1e-7 + 3e-11 * weights)
        case "FeatureMachine":
            centres = min(p["centres"], rows)
            mapping = centres * (1.5e-8 + 1e-10 * columns)
            slopes = (classes if classes > 2 else 1) * centres * (3e-7 + 1.5e-8 * columns)
            each = 7e-4 + centres * mapping + 2e-12 * centres**3 + slopes
            last = rows * (mapping + 4e-11 * centres**2) if rows > centres else 0
            return Cost(usual_rounds(kind, p, rows) * each + last, mapping)
        case "Logistic":
            return Cost(6e-3 + 30 * (3e-8 * rows * classes + 1e-9 * cells * classes**0.5), 1e-9 * columns * classes)
        case "KernelLogistic" | "KernelRidge":
            centres = min(p["centres"], rows)
            mapping = centres * (1.5e-8 + 5e-11 * (columns + centres))
            solving = 5e-11 * centres if kind == "KernelRidge" else 6e-8 * classes**0.5
            return Cost(8e-3 + 6e-10 * centres**3 + rows * (mapping + centres * solving), mapping)
        case "KNN":
            return Cost(3e-3, 5e-6 + rows * (4e-9 + columns * (1.5e-9 if p["metric"] == "manhattan" else 2e-10)))
        case "Tree":
            sorting = 1.2e-7 if p["splitter"] == "best" else 3e-8
            return Cost(1.5e-3 + cells * p["features"] * min(p["depth"], math.log2(rows + 1)) * sorting, 1e-6)
        case "NaiveBayes":
            return Cost(3e-3 + 5e-8 * cells, 2e-6 + 2e-8 * columns * classes)
        case "SVM":
            kernel = 1.5e-8 + 1.2e-9 * columns
            return Cost(3e-3 + rows * rows * kernel * (1 + p["c"] / 300) ** 0.5, 5e-6 + rows * kernel)
        case "NeuralNetwork":
            per_iteration = 5e-4 + rows * (p["units"] + classes) * (3e-8 + 3e-10 * (columns + classes))
            return Cost(3e-3 + p["iterations"] * per_iteration, 2e-6)
        case "Linear" | "Polynomial":
            terms = sum(map(len, monomials(columns, p.get("degree", 1), MOST_TERMS)))
            return Cost(1e-3 + rows * terms * (2e-8 + 1e-10 * terms) + 5e-11 * terms**3, 1e-6 + 2e-8 * terms)
        case "LocalPolynomial":
            terms = sum(map(len, monomials(columns, p["degree"], MOST_LOCAL_TERMS)))
            solving = terms * p["neighbours"] * (2e-8 + 5e-10 * terms) + 3e-10 * terms**3
            return Cost(1e-3, 1e-5 + rows * (1e-8 + 1e-9 * columns) + solving)
        case _:
            per_iteration = 1.2e-4 + rows * 4e-8 + cells * (8e-9 if kind == "Gaussian" else 2e-9)
            return Cost(1e-3 + p["iterations"] * per_iteration, 1e-6)
