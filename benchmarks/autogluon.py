"""The template search against AutoGluon.

Each method gets 30 seconds on one core, and optimises log loss or RMSE. We developed the search and learned its
portfolio on 12 other tables, so these ten are not development data. Each figure is the mean of two random splits that
test on 30% of the rows.

AutoGluon runs without a preset, on five tree models that we chose: LightGBM with and without `extra_trees`, CatBoost, a
random forest and extra trees. It bags each over 5 folds and combines them in its weighted ensemble. It has no stacking
and no neural network, so this is not AutoGluon at its strongest. FLAML has the learners of its usual installation. It
does not get CatBoost, with which one fit was still running after 14 minutes. "Boosting" is scikit-learn's histogram
boosting with its defaults. In about 2 seconds it is as accurate as the search, whose clear gain over it is in log loss.

The first table gives accuracy and log loss, or R² for the last three tables. The second gives the lead of the
templates, with a 95% interval over the tables. For log loss, a negative lead is better. This benchmark needs
`ONMAR_RIVALS_PYTHON` to name a Python that has `autogluon.tabular[lightgbm,catboost]`, `flaml[automl]` and `pyarrow`.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from onmar.pipeline import TemplateSearchClassifier, TemplateSearchRegressor

from .harness import each, table
from .tables import REPORTED, Split, split, with_interval

SECONDS = 30
METHODS = ("templates", "AutoGluon", "FLAML", "boosting")


def _by_a_rival(rival: str, data: Split) -> tuple[np.ndarray, float]:
    with tempfile.TemporaryDirectory() as folder:
        names = [f"c{index}" for index in range(data.inputs.shape[1])]
        train = data.inputs.set_axis(names, axis=1).assign(target=data.targets)
        train.to_parquet(Path(folder, "train.parquet"), index=False)
        data.unseen.set_axis(names, axis=1).to_parquet(Path(folder, "unseen.parquet"), index=False)
        script = Path(__file__).with_name("rival_fit.py")
        subprocess.run(
            [os.environ["ONMAR_RIVALS_PYTHON"], "-I", script, rival, folder, str(SECONDS)], check=True, cwd=folder
        )
        with np.load(Path(folder, "outputs.npz")) as found:
            return found["outputs"], float(found["seconds"])


def scored(method: str, name: str, seed: int) -> dict[str, float]:
    data = split(name, seed)
    if method in ("AutoGluon", "FLAML"):
        outputs, seconds = _by_a_rival(method, data)
        return data.scores(outputs) | {"seconds": seconds}
    inputs, unseen = data.inputs, data.unseen
    model: Any
    if method == "boosting":
        words = inputs.select_dtypes("string")
        kinds = {name: pd.CategoricalDtype(words[name].dropna().unique().astype(object)) for name in words}
        varying = inputs.columns[inputs.nunique() > 1]
        inputs, unseen = (rows.astype(kinds)[varying] for rows in (inputs, unseen))
        model = (HistGradientBoostingRegressor if data.is_regression else HistGradientBoostingClassifier)(
            random_state=seed
        )
    elif data.is_regression:
        model = TemplateSearchRegressor(SECONDS, random_state=seed)
    else:
        model = TemplateSearchClassifier(SECONDS, random_state=seed, scoring="log_loss")
    start = time.monotonic()
    model.fit(inputs, data.targets)
    seconds = time.monotonic() - start
    return data.scores((model.predict if data.is_regression else model.predict_proba)(unseen)) | {"seconds": seconds}


def measure(scratch: Path) -> str:
    jobs = [(method, name, seed) for method in METHODS for name in REPORTED for seed in range(2)]
    found = pd.DataFrame(each(scored, jobs, scratch), pd.MultiIndex.from_tuples(jobs)).groupby(level=[0, 1]).mean()

    def cell(row: pd.Series) -> str:
        return f"{row.r2:.3f}" if pd.notna(row.r2) else f"{row.accuracy:.3f}, {row.log_loss:.3f}"

    rows = [[name, *(cell(found.loc[method, name]) for method in METHODS)] for name in REPORTED]
    rows.append(["mean time", *(f"{found.loc[method].seconds.mean():.1f} s" for method in METHODS)])
    ours = found.loc["templates"]
    leads = (
        [
            method,
            with_interval(ours.accuracy - found.loc[method].accuracy, 4),
            with_interval(100 * (ours.log_loss / found.loc[method].log_loss - 1), 1),
            with_interval(ours.r2 - found.loc[method].r2, 4),
        ]
        for method in METHODS[1:]
    )
    return "\n\n".join(
        [table(["", *METHODS], rows), table(["templates against", "accuracy", "log loss, in per cent", "R²"], leads)]
    )
