"""The templates paper's cases, and the time limit.

The first table gives the accuracy of `TemplateSearchClassifier` on the two tables of the templates paper, in an outer
5-fold cross-validation with 30 seconds for each fold. Both are development data.

The second table gives the wall time of a fit on synthetic tables, on one core. The time of the command runs from the
start of Python to its exit, and includes reading a Parquet file and saving the model.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from onmar.pipeline import TemplateSearchClassifier
from onmar.pipeline.tabular.table import table_to_learn

from .harness import each, onmar, shared_data, table

SECONDS = 30
CASES = {  # The file, its target, and the column that repeats the target.
    "spirals": ("spirals.txt", "!spiral1", "!spiral2"),
    "airlines": ("fg_airlines_13_IsDepDelayed_3k.csv", "!IsDepDelayed-yes", "!IsDepDelayed-no"),
}
LIMITS = ((1000, 20, 5), (1000, 2000, 5), (1000, 2000, 15), (500_000, 20, 15))  # Rows, columns and seconds.


def accuracy(name: str, fold: int) -> float:
    file, target, twin = CASES[name]
    inputs, labels = table_to_learn(shared_data("templates-paper") / file, target, [twin]).whole()
    train, test = list(StratifiedKFold(5, shuffle=True, random_state=0).split(inputs, labels))[fold]
    model = TemplateSearchClassifier(SECONDS, random_state=fold).fit(inputs.iloc[train], labels[train])
    return float(model.score(inputs.iloc[test], labels[test]))


def _timed(folder: Path, rows: int, columns: int, seconds: int) -> list[str]:
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(rng.standard_normal((rows, columns))).add_prefix("x")
    labels = inputs.x0 * inputs.x1 + inputs.x2 + 0.3 * rng.standard_normal(rows) > 0
    start = time.monotonic()
    TemplateSearchClassifier(seconds, random_state=0).fit(inputs, labels)
    in_python = time.monotonic() - start
    folder.mkdir(parents=True)
    inputs.assign(answer=labels).to_parquet(file := folder / "table.parquet")
    options = "--target", "answer", "--time-limit", seconds, "--workers", 1, "--out", folder / "model"
    command = onmar("templates", "fit", file, *options).seconds
    return [f"{rows:,}", f"{columns:,}", f"{seconds} s", f"{in_python:.1f} s", f"{command:.1f} s"]


def measure(scratch: Path) -> str:
    scores = (np.mean(each(accuracy, [(name, fold) for fold in range(5)], scratch)) for name in CASES)
    times = (_timed(scratch / f"limit-{time.time_ns()}", *limit) for limit in LIMITS)
    return "\n\n".join(
        [
            table(list(CASES), [[f"{score:.3f}" for score in scores]]),
            table(["rows", "columns", "limit", "`fit` in Python", "`onmar templates fit`"], times),
        ]
    )
