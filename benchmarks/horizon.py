"""Short-horizon bias in the modern CNN.

A search that looks one epoch ahead prefers a low learning rate, because that removes noise at once (Wu et al. 2018).
To measure this, the starting design trains on 1,500 CIFAR-10 images for 3 of 12 epochs. It then goes on twice, with its
learning rate as it is and with a quarter of it. The table gives the lead of the full rate in points of test accuracy,
with a paired 95% interval over 5 runs. onmar judges a candidate by the averaged weights.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from onmar.pipeline.applications.cnn.modern.application import LAST
from onmar.pipeline.experiment.problem import Problem

from .harness import difference, experiment, problems_of, shared_data, table

EPOCHS, BRANCH = 12, 3


def _scores(cnn: Any, state: Any, factor: float, rng: np.random.Generator) -> list[float]:
    design = cnn.space.start | {"learning_rate_factor": factor}
    state = cnn.step(state, design, rng)
    last = {name: state.memory[name + LAST].clone() for name in state.weights}
    cnn.calibrate(design, last)
    judged = [replace(state, weights=last, predictions={}), state]
    for _ in range(BRANCH + 1, EPOCHS):
        state = cnn.step(state, design, rng)
    return [cnn.score(each, "test").accuracy for each in (*judged, state)]


def _branches(problem: Problem) -> list[list[float]]:
    cnn: Any = problem.application(2)
    state = cnn.start()
    for epoch in range(BRANCH):
        state = cnn.step(state, cnn.space.start, problem.rng(epoch))
    return [_scores(cnn, state, factor, problem.rng("branch")) for factor in (1.0, 0.25)]


def measure(scratch: Path) -> str:
    text = f"""
        runs = 5
        datasets.cifar10.path = "{shared_data("cifar10")}"
        applications.cnn = {{ datasets = ["cifar10"], training = "modern", timesteps = {EPOCHS} }}
    """
    full, quarter = map(pd.DataFrame, zip(*map(_branches, problems_of(experiment(scratch, text))), strict=True))
    return table(
        ["after one epoch, by its last weights", "after one epoch, by its averaged weights", "at the end"],
        [[difference(full[column], quarter[column]) for column in full]],
    )
