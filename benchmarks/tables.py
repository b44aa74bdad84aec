"""The tables that the template benchmarks read, and how a fit on one is scored."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import train_test_split

from onmar.analysis.statistics.inference import interval
from onmar.pipeline.tabular.formats import read_batches
from onmar.pipeline.tabular.table import table_to_learn, table_to_regress

from .harness import shared_data

# Every second table in alphabetical order. We developed on the first half, and report on the second.
DEVELOPMENT = (
    *("bank", "cmc", "credit.g", "eucalyptus", "kr.vs.kp", "page.blocks", "spambase", "telco"),
    *("abalone", "cal.housing", "elevators", "kin8nm"),
)
REPORTED = (
    "car",
    "credit.a",
    "diabetes",
    "hypothyroid",
    "optdigits",
    "soybean",
    "splice",
    "autompg",
    "cpu.small",
    "housing",
)
_CSV_TARGETS = {"bank": "y", "telco": "Churn"}


class Split(NamedTuple):
    inputs: pd.DataFrame
    unseen: pd.DataFrame
    targets: np.ndarray  # The numbers of classes, or floats.
    truth: np.ndarray

    @property
    def is_regression(self) -> bool:
        return self.targets.dtype.kind == "f"

    def scores(self, outputs: np.ndarray) -> dict[str, float]:
        if self.is_regression:
            return {"r2": r2_score(self.truth, outputs)}
        probabilities = np.clip(np.asarray(outputs, float), 1e-6, 1)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return {
            "accuracy": float(np.mean(probabilities.argmax(axis=1) == self.truth)),
            "log_loss": log_loss(self.truth, probabilities, labels=np.arange(probabilities.shape[1])),
        }


@cache
def load(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Classes with fewer than 10 rows are left out, as AutoGluon would leave them out."""
    (path,) = [each for each in shared_data("tables").glob("*/*") if each.stem == name]
    names = list(next(read_batches(path, lambda _: [], "utf-8", [])).columns)
    target, ignored = _CSV_TARGETS.get(name, names[-1]), {"customerid", "instance_name"}.intersection(names)
    if path.parent.name == "regression":
        return table_to_regress(path, target).whole()
    inputs, labels = table_to_learn(path, target, sorted(ignored)).whole()
    common = pd.Series(labels).map(pd.Series(labels).value_counts()).to_numpy() >= 10
    return inputs[common], np.unique(labels[common], return_inverse=True)[1]


def split(name: str, seed: int) -> Split:
    inputs, targets = load(name)
    strata = None if targets.dtype.kind == "f" else targets
    return Split(*train_test_split(inputs, targets, test_size=0.3, random_state=seed, stratify=strata))


def with_interval(gaps: pd.Series, digits: int) -> str:
    low, high = interval(gaps.dropna().to_numpy())
    return f"{gaps.mean():+z.{digits}f} ({low:+z.{digits}f} to {high:+z.{digits}f})"
