"""The tables that the template benchmarks read, and their outer cross-validation."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from onmar.pipeline.common.resources import available_cores
from onmar.pipeline.tabular.table import table_to_learn

from .harness import shared_data

FOLDS = 5
UCI = ("balance.scale", "breast.w", "ecoli", "glass", "heart.statlog", "pendigits", "wine")
NAMES = (*UCI, "spirals", "airlines")


@cache
def load(name: str) -> tuple[pd.DataFrame, np.ndarray]:
    if name in UCI:
        return table_to_learn(shared_data("uci") / f"{name}.arff", "type" if name == "glass" else "class").whole()
    file, target, twin = {
        "spirals": ("spirals.txt", "!spiral1", "!spiral2"),
        "airlines": ("fg_airlines_13_IsDepDelayed_3k.csv", "!IsDepDelayed-yes", "!IsDepDelayed-no"),
    }[name]
    return table_to_learn(shared_data("templates-paper") / file, target, [twin]).whole()


def outer_fold(name: str, fold: int, folds: int = FOLDS) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame, np.ndarray]:
    """Inputs and labels to train on, and to test on."""
    inputs, labels = load(name)
    train, test = list(StratifiedKFold(folds, shuffle=True, random_state=0).split(inputs, labels))[fold]
    return inputs.iloc[train], labels[train], inputs.iloc[test], labels[test]


def each(work: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], scratch: Path) -> list[Any]:
    """Side by side. Each answer is kept in `scratch`, so that a run that was stopped goes on."""
    scratch.mkdir(parents=True, exist_ok=True)
    files = [scratch / f"{work.__name__}-{'-'.join(str(part) for part in job[:3])}.json" for job in jobs]
    with ProcessPoolExecutor(available_cores(), get_context("spawn")) as pool:
        pending = {file: pool.submit(work, *job) for file, job in zip(files, jobs, strict=True) if not file.exists()}
        for file, future in pending.items():
            file.write_text(json.dumps(future.result()))
    return [json.loads(file.read_text()) for file in files]
