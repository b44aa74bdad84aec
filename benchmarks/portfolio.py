"""What the learned portfolio adds.

Each search has 5 seconds on one core. The portfolio was learned on 12 tables, and these are 10 others that are not
development data, each with three random splits. An unseeded search starts from every base model with its default
parameters, with the strongest kinds first. The loss is the log loss or the mean squared error on the test rows. The
gain is 100 times the natural logarithm of the unseeded search's loss over the portfolio's, so a small gain is about a
percentage. The mean has a 95% interval over the tables.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.pipeline.engine.metrics import METRICS
from onmar.pipeline.templates.blend import Examples
from onmar.pipeline.templates.search import Budget, Search

from .harness import each, table
from .tables import REPORTED, split, with_interval

SECONDS = 5


def loss(start: str, name: str, seed: int) -> float:
    data = split(name, seed)
    examples = Examples.of(data.inputs, data.targets)
    metric = METRICS["rmse" if data.is_regression else "log_loss"]
    search = Search(examples, metric, Budget(SECONDS), seed, time.monotonic())
    outcome = search.run(first=[] if start == "unseeded" else None)
    scores = data.scores(outcome.model.predict(examples.features(data.unseen)))
    return 1 - scores["r2"] if data.is_regression else scores["log_loss"]


def measure(scratch: Path) -> str:
    jobs = [(start, name, seed) for name in REPORTED for seed in range(3) for start in ("unseeded", "portfolio")]
    losses = pd.Series(each(loss, jobs, scratch), pd.MultiIndex.from_tuples(jobs)).groupby(level=[0, 1]).mean()
    gains = 100 * np.log(losses["unseeded"] / losses["portfolio"])
    return table(
        ["", *REPORTED, "mean"], [["gain", *(f"{gains[name]:+z.1f}" for name in REPORTED), with_interval(gains, 1)]]
    )
