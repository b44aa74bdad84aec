"""python rival_fit.py RIVAL FOLDER SECONDS: one fit of AutoGluon or FLAML, in an environment that has no onmar."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd


def autogluon(train: pd.DataFrame, unseen: pd.DataFrame, seconds: float, folder: Path) -> tuple[np.ndarray, float]:
    from autogluon.tabular import TabularPredictor

    is_regression = train.target.dtype.kind == "f"
    task = "regression" if is_regression else "binary" if train.target.nunique() == 2 else "multiclass"
    predictor = TabularPredictor("target", task, "rmse" if is_regression else "log_loss", str(folder / "fit"), 0)
    start = time.monotonic()
    predictor.fit(
        train,
        time_limit=seconds,
        hyperparameters={"GBM": [{"extra_trees": True}, {}], "CAT": {}, "RF": {}, "XT": {}},
        num_bag_folds=5,
        num_cpus=1,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    taken = time.monotonic() - start
    return (predictor.predict if is_regression else predictor.predict_proba)(unseen).to_numpy(), taken


def flaml(train: pd.DataFrame, unseen: pd.DataFrame, seconds: float, folder: Path) -> tuple[np.ndarray, float]:
    from flaml import AutoML

    sys.modules["catboost"] = None  # FLAML takes up CatBoost if it can import it, and then overruns its limit.
    is_regression = train.target.dtype.kind == "f"
    task, metric = ("regression", "rmse") if is_regression else ("classification", "log_loss")
    model = AutoML(task=task, metric=metric, time_budget=seconds, n_jobs=1, verbose=0)
    start = time.monotonic()
    model.fit(train.drop(columns="target"), train.target)
    taken = time.monotonic() - start
    return (model.predict if is_regression else model.predict_proba)(unseen), taken


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(object).where(table[name].notna(), np.nan)
    return table


if __name__ == "__main__":
    rival, home = {"AutoGluon": autogluon, "FLAML": flaml}[sys.argv[1]], Path(sys.argv[2])
    outputs, taken = rival(_read(home / "train.parquet"), _read(home / "unseen.parquet"), float(sys.argv[3]), home)
    np.savez(home / "outputs.npz", outputs=outputs, seconds=taken)
