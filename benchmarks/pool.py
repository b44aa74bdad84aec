"""A broad pool of templates, each evaluated once on every table. Portfolios are then compared without training."""

import math
import pickle
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.stats import qmc

from onmar.pipeline.common import atomic
from onmar.pipeline.common.resources import available_cores
from onmar.pipeline.engine.metrics import METRICS
from onmar.pipeline.templates.blend import Examples, Folds, outputs_of
from onmar.pipeline.templates.candidates import cross_validated
from onmar.pipeline.templates.deadline import fitting
from onmar.pipeline.templates.finish import adjusted
from onmar.pipeline.templates.fitness import Judge
from onmar.pipeline.templates.grammar import KINDS, Role, Word
from onmar.pipeline.templates.metadatabase import statistics
from onmar.pipeline.templates.portfolio import Experience
from onmar.pipeline.templates.text import parse
from onmar.pipeline.templates.tree import Node, Template, modern_forms

from .tables import all_tables, split

_MOST_ROWS, _MOST_TEST_ROWS, _HELD_OUT_ROWS = 4000, 2000, 800
_MOST_SECONDS = 3  # For one template.
# For each kind, how many are drawn, and from which ranges. A parameter that is not named keeps its default.
_DRAWN = {
    "GradientBoosting": (16, {"rate": (0.05, 0.3), "depth": (1.6, 10), "leaf": (0.05, 8), "features": (0.12, 1),
                              "rows": (0.5, 1), "ridge": (0.1, 20)}),
    "ScaledNetwork": (16, {"units": (32, 160), "layers": (1, 3.4), "rate": (0.004, 0.04), "decay": (0.02, 1),
                           "dropout": (0.005, 0.5)}),
    "FeatureMachine": (16, {"ridge": (0.002, 1), "width": (0.7, 8), "power": (0.9, 2), "stretch": (1, 2),
                            "rate": (0.3, 1)}),
}  # fmt: skip
_OTHERS = {
    "classifier": (
        *("ExtraTrees(trees=25, features=0.6)", "ExtraTrees(trees=25, features=0.5, leaf=4)"),
        *("RandomForest(trees=25, leaf=4)", "Logistic(c=0.05)", "Logistic(c=100)", "SVM", "SVM(c=30, gamma=0.3)"),
        *("KNN", "KNN(k=25, metric=manhattan)", "NaiveBayes", "Tree", "Tree(depth=4, leaf=8)", "NeuralNetwork"),
        *("ClassifierModel{Linear}", "ClassifierModel{Polynomial(ridge=0.03)}", "Boosting(members=10){Tree(depth=3)}"),
    ),
    "regressor": (
        *("ExtraTreesRegressor(trees=25, features=1)", "ExtraTreesRegressor(trees=25, features=0.8, leaf=4)"),
        *("RandomForestRegressor(trees=25, features=0.5, leaf=4)", "Linear", "Linear(ridge=0.1)", "Polynomial"),
        *("Polynomial(ridge=0.03)", "LocalPolynomial", "LocalPolynomial(neighbours=80, ridge=0.1)", "Sigmoid"),
        *("SigmoidNorm", "KernelRidge(c=40, gamma=0.2, centres=120)", "CascadeGenRegressor(members=3){SigmoidNorm}"),
    ),
}


@dataclass(frozen=True)
class Trial:
    seconds: float  # Of CPU time.
    held_out: np.ndarray | None  # The outputs, if it finished.
    test: np.ndarray | None

    @property
    def has_finished(self) -> bool:
        return self.test is not None


@dataclass(frozen=True)
class Evaluated:
    name: str
    role: Role
    rows: int
    columns: int
    folds: int  # Those of five that were trained.
    statistics: dict[str, float]
    shares: np.ndarray
    held_out: np.ndarray  # The targets.
    test: np.ndarray
    trials: dict[str, Trial]

    @cached_property
    def judge(self) -> Judge:
        return Judge(METRICS["log_loss" if self.role == "classifier" else "rmse"], self.held_out)

    @cached_property
    def experience(self) -> Experience:
        """All that a portfolio learns from. It holds nothing of the test rows."""
        essences = {text: self.judge.essence(each.held_out) for text, each in self.trials.items() if each.has_finished}
        return Experience(self.role, {text: each.seconds for text, each in self.trials.items()}, essences)

    def weights(self, texts: list[str]) -> np.ndarray:
        return self.judge.weights([self.experience.essences[text] for text in texts], lambda _: True)

    def test_loss(self, texts: list[str]) -> float:
        """Of the blend that a search would make of these."""
        trials, weights = [self.trials[text] for text in texts], self.weights(texts)
        outputs = np.average([each.test for each in trials], axis=0, weights=weights)
        if self.role == "regressor":
            return float(np.square(outputs - self.test).mean())
        held_out = np.average([each.held_out for each in trials], axis=0, weights=weights)
        outputs = adjusted(outputs, self.judge.sharpness(held_out, self.shares), "none", self.shares)
        return float(-np.log(outputs[np.arange(len(outputs)), self.test]).mean())


def _drawn(kind: str, count: int, ranges: dict[str, tuple[float, float]]) -> list[Node]:
    """A Latin hypercube, on logarithmic scales."""
    found = []
    for point in qmc.LatinHypercube(len(ranges), rng=0).random(count):
        values = {}
        for place, (name, (low, high)) in zip(point, ranges.items(), strict=True):
            known, value = KINDS[kind].parameters[name], float(f"{low * (high / low) ** place:.2g}")
            if isinstance(known, Word):
                values[name] = known.options[int(place * len(known.options))]
            else:
                values[name] = round(value) if isinstance(known.default, int) else value
        found.append(Node(kind).having(**values))
    return found


def pool(role: Role) -> list[Template]:
    ending = "Regressor" if role == "regressor" else ""
    drawn = [node for kind, (count, ranges) in _DRAWN.items() for node in _drawn(kind + ending, count, ranges)]
    return [*modern_forms(role), *drawn, *(parse(text, role) for text in _OTHERS[role])]


def evaluate(name: str) -> Evaluated:
    data = split(name, 0)
    table = data.inputs[:_MOST_ROWS]
    examples = Examples.of(table, data.targets[:_MOST_ROWS])
    trained = min(5, math.ceil(5 * _HELD_OUT_ROWS / len(table)))
    folds = Folds(examples, {"folds": 5, "trained": trained, "rows": len(table)}, 0)
    judge = folds.judge(METRICS["log_loss" if examples.classes else "rmse"])
    unseen, truth = examples.features(data.unseen[:_MOST_TEST_ROWS]), data.truth[:_MOST_TEST_ROWS]
    trials = {}
    with fitting():
        for template in pool(examples.role):
            start = time.process_time()
            tried = cross_validated(template, folds, judge, time.monotonic() + _MOST_SECONDS, None, trained)
            seconds = time.process_time() - start
            if not tried:
                trials[str(template)] = Trial(seconds, None, None)
                continue
            pairs = zip(tried.models, folds.folds, strict=True)
            outputs = [outputs_of(model, fold.encoding(unseen), folds.classes) for model, fold in pairs]
            trials[str(template)] = Trial(seconds, tried.outputs, np.mean(outputs, axis=0, dtype=np.float32))
    test = truth if examples.classes else (truth - folds.centre) / folds.spread
    facts = statistics(table, examples.inputs, examples.targets)
    return Evaluated(
        name, examples.role, *examples.inputs.shape, trained, facts, folds.shares, judge.truth, test, trials
    )


def _kept(folder: Path, name: str) -> None:
    found = evaluate(name)
    with atomic.writing(folder / f"{name}.pickle") as file:
        pickle.dump(found, file)


def evaluated(folder: Path) -> list[Evaluated]:
    """What the folder lacks is computed, which takes about a core-hour for all tables."""
    missing = [name for name in all_tables() if not (folder / f"{name}.pickle").exists()]
    with ProcessPoolExecutor(available_cores(), get_context("spawn")) as workers:
        list(workers.map(partial(_kept, folder), missing))
    return [pickle.loads((folder / f"{name}.pickle").read_bytes()) for name in all_tables()]
