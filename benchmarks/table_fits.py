"""One fit on one table: by the template search, by default boosting or by AutoGluon."""

import os
import subprocess
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from onmar.pipeline import TemplateSearchClassifier, TemplateSearchRegressor
from onmar.pipeline.templates import search
from onmar.pipeline.templates.text import parse

from .harness import each
from .tables import Split, split

_SEED = 1  # The pool has another split.


def _timed(model: Any, data: Split) -> dict[str, float]:
    start = time.monotonic()
    model.fit(data.inputs, data.targets)
    seconds = time.monotonic() - start
    outputs = model.predict(data.unseen) if data.is_regression else model.predict_proba(data.unseen)
    return data.scores(outputs) | {"seconds": seconds}


def _by_templates(data: Split, seconds: int, first: list[str]) -> dict[str, float]:
    """With no seconds, there is no search."""
    import_module("xgboost")
    options = {"time_limit": seconds} if seconds else {"generations": 0}
    model: Any = TemplateSearchRegressor() if data.is_regression else TemplateSearchClassifier(scoring="log_loss")
    model.set_params(random_state=_SEED, **options)
    with mock.patch.object(search, "portfolio", lambda role, rows: [parse(text, role) for text in first]):
        scores = _timed(model, data)
    members = model.leaderboard_.query("weight > 0")
    return scores | {"in_members": members.seconds.sum() / scores["seconds"]}


def _by_boosting(data: Split) -> dict[str, float]:
    words = data.inputs.select_dtypes("string")
    kinds = {name: pd.CategoricalDtype(words[name].dropna().unique().astype(object)) for name in words}
    varying = data.inputs.columns[data.inputs.nunique() > 1]
    inputs, unseen = (rows.astype(kinds)[varying] for rows in (data.inputs, data.unseen))
    model = HistGradientBoostingRegressor if data.is_regression else HistGradientBoostingClassifier
    return _timed(model(random_state=_SEED), data._replace(inputs=inputs, unseen=unseen))


def _by_autogluon(data: Split, seconds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        names = [f"c{index}" for index in range(data.inputs.shape[1])]
        train = data.inputs.set_axis(names, axis=1).assign(target=data.targets)
        train.to_parquet(Path(folder, "train.parquet"), index=False)
        data.unseen.set_axis(names, axis=1).to_parquet(Path(folder, "unseen.parquet"), index=False)
        script = Path(__file__).with_name("rival_fit.py")
        subprocess.run([os.environ["ONMAR_RIVALS_PYTHON"], "-I", script, folder, str(seconds)], check=True, cwd=folder)
        with np.load(Path(folder, "outputs.npz")) as found:
            return data.scores(found["outputs"]) | {"seconds": float(found["seconds"])}


def fit(method: str, seconds: int, name: str, first: list[str]) -> dict[str, float]:
    data = split(name, _SEED)
    if method == "boosting":
        return _by_boosting(data)
    return _by_autogluon(data, seconds) if method == "AutoGluon" else _by_templates(data, seconds, first)


def fits(method: str, seconds: int, firsts: dict[str, list[str]], scratch: Path) -> pd.DataFrame:
    """A row for each table that `firsts` names, with the templates that our search starts from there."""
    jobs = [(method, seconds, name, first) for name, first in firsts.items()]
    return pd.DataFrame(each(fit, jobs, scratch), list(firsts))
