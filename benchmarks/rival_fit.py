"""python rival_fit.py FOLDER SECONDS: one fit of AutoGluon, in an environment that has no onmar."""

import sys
import time
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd


def autogluon(train: pd.DataFrame, unseen: pd.DataFrame, seconds: float, folder: Path) -> tuple[np.ndarray, float]:
    from autogluon.tabular import TabularPredictor

    is_regression = train.target.dtype.kind == "f"
    task = "regression" if is_regression else "binary" if train.target.nunique() == 2 else "multiclass"
    predictor = TabularPredictor("target", task, "rmse" if is_regression else "log_loss", str(folder / "fit"), 0)
    for library in ("catboost", "lightgbm", "torch", "xgboost"):  # Importing them should not use up its time.
        import_module(library)
    start = time.monotonic()
    predictor.fit(
        train,
        time_limit=seconds,
        presets="best",
        dynamic_stacking=False,
        num_stack_levels=0,
        num_cpus=1,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    taken = time.monotonic() - start
    return (predictor.predict if is_regression else predictor.predict_proba)(unseen).to_numpy(), taken


def _read(path: Path) -> pd.DataFrame:
    table = pd.read_parquet(path)
    for name in table.select_dtypes(exclude="number"):
        table[name] = table[name].astype(object).where(table[name].notna(), np.nan)
    return table


if __name__ == "__main__":
    home, seconds = Path(sys.argv[1]), float(sys.argv[2])
    outputs, taken = autogluon(_read(home / "train.parquet"), _read(home / "unseen.parquet"), seconds, home)
    np.savez(home / "outputs.npz", outputs=outputs, seconds=taken)
