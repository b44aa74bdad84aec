"""The tables that the template benchmarks read, and how a fit on one is scored."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from onmar.analysis.statistics.inference import interval
from onmar.pipeline.tabular.formats import read_batches
from onmar.pipeline.tabular.table import table_to_learn, table_to_regress

from .harness import shared_data, with_ends

_CSV_TARGETS = {"bank": "y", "telco": "Churn"}
_FEWEST_IN_A_CLASS = 10
_MOST_ROWS = 30_000
_NO_LOSS = 0.01  # Added to each loss, or one table that is all but solved would decide a mean of ratios.
# Tables that describe the same things, or come from the same generator. None is judged by what its relatives taught.
_RELATIVES = (
    ("mfeat_factors", "mfeat_fourier", "mfeat_morphological"),
    ("flare", "solar_flare_2"),
    ("cleveland", "heart.statlog"),
    ("auto", "195_auto_price"),
    ("ring", "twonorm"),
    ("215_2dplanes", "229_pwLinear"),
    ("225_puma8NH", "kin8nm"),
    ("1027_ESL", "1028_SWD", "1029_LEV", "1030_ERA"),
    ("1193_BNG_lowbwt", "1199_BNG_echoMonths"),
    ("breast.w", "breast_cancer", "wdbc"),
    ("car", "nursery"),
    ("kr.vs.kp", "krkopt"),
    ("hypothyroid", "new_thyroid"),
)
# The search was developed without these. The first ten are every second one in the folder `tables`. The others are
# every fourth of the remaining tables that have no relative, in alphabetical order.
REPORTED = (
    *("car", "credit.a", "diabetes", "hypothyroid", "optdigits", "soybean", "splice", "autompg"),
    *("cpu.small", "housing", "519_vinnie", "666_rmftsa_ladata", "analcatdata_authorship", "balance.scale"),
    *(
        "calendarDOW",
        "dermatology",
        "GAMETES_Epistasis_2_Way_20atts_0.4H_EDM_1_1",
        "Hill_Valley_with_noise",
    ),
    *("monk2", "prnn_crabs", "sleep", "tic_tac_toe", "wine"),
)


class Split(NamedTuple):
    inputs: pd.DataFrame
    unseen: pd.DataFrame
    targets: np.ndarray  # The numbers of classes, or floats.
    truth: np.ndarray

    @property
    def is_regression(self) -> bool:
        return self.targets.dtype.kind == "f"

    def scores(self, outputs: np.ndarray) -> dict[str, float]:
        """The loss is the log loss, or the mean squared error in units of the target's variance."""
        if self.is_regression:
            return {"loss": float(np.square(outputs - self.truth).mean() / self.targets.var())}
        probabilities = np.clip(np.asarray(outputs, float), 1e-6, 1)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        return {
            "accuracy": float(np.mean(probabilities.argmax(axis=1) == self.truth)),
            "loss": log_loss(self.truth, probabilities, labels=np.arange(probabilities.shape[1])),
        }


@cache
def _paths() -> dict[str, Path]:
    files = [*shared_data("tables").glob("*/*"), *shared_data("pmlb").glob("*/*"), *shared_data("uci").glob("*.arff")]
    return {Path(path.name.removesuffix(".gz")).stem: path for path in files}


def all_tables() -> list[str]:
    return sorted(_paths(), key=str.lower)


def relatives(name: str) -> tuple[str, ...]:
    """The table itself is among them."""
    return next((family for family in _RELATIVES if name in family), (name,))


def _whole(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    path = _paths()[name]
    is_regression = path.parent.name == "regression"
    if path.suffix == ".gz":
        inputs = pd.read_csv(path, sep="\t", dtype=float)
        targets = inputs.pop("target").to_numpy()
        return inputs, targets if is_regression else targets.astype(int)
    names = list(next(read_batches(path, lambda _: [], "utf-8", [])).columns)
    target = _CSV_TARGETS.get(name, names[0 if name == "wine" else -1])
    if is_regression:
        return table_to_regress(path, target).whole()
    return table_to_learn(path, target, sorted({"customerid", "instance_name"}.intersection(names))).whole()


@cache
def load(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Rare classes are left out, as AutoGluon would leave them out."""
    inputs, targets = _whole(name)
    rows = np.sort(np.random.default_rng(0).permutation(len(targets))[:_MOST_ROWS])
    inputs, targets = inputs.iloc[rows], targets[rows]
    if targets.dtype.kind == "f":
        return inputs, targets
    common = pd.Series(targets).map(pd.Series(targets).value_counts()).to_numpy() >= _FEWEST_IN_A_CLASS
    return inputs[common], np.unique(targets[common], return_inverse=True)[1]


def split(name: str, seed: int) -> Split:
    inputs, targets = load(name)
    strata = None if targets.dtype.kind == "f" else targets
    return Split(*train_test_split(inputs, targets, test_size=0.3, random_state=seed, stratify=strata))


def with_interval(gaps: pd.Series, digits: int) -> str:
    low, high = interval(gaps.dropna().to_numpy())
    return with_ends(gaps.mean(), low, high, digits)


GAIN_HEADINGS = ["mean gain", "median", "tables won"]


def gain(ours: pd.Series, theirs: pd.Series) -> list[str]:
    """From the losses on each table. A small gain is about a percentage."""
    gains = 100 * np.log((theirs + _NO_LOSS) / (ours + _NO_LOSS)).dropna()
    return [with_interval(gains, 1), f"{gains.median():+z.1f}", f"{(gains > 0).sum()} of {len(gains)}"]
