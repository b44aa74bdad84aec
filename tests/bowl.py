"""A training loop that takes microseconds: noisy gradient descent in a bowl.

stored/tuner-2.zip names these functions, and holds what they gave.
"""

import random

import numpy as np

from onmar.pipeline import Interval, Tuner

SPACE = {"rate": Interval(1e-4, 1, log=True), "decay": Interval(0, 1)}
START = {"rate": 0.001, "decay": 0.1}
FIRST = np.array([3.0, -2.0, 4.0, 1.0])
_CURVATURES = np.array([4.0, 1.0, 0.25, 0.125])


def step(weights, design):
    for _ in range(4):
        noise = np.array([random.random() - 0.5 for _ in weights])
        weights = weights - design["rate"] * (_CURVATURES * (weights - 1) + noise + design["decay"] * weights / 16)
    return weights


def loss(weights):
    return sum((_CURVATURES * (weights - 1) * (weights - 1)).tolist())


def tuner(space=SPACE, state=FIRST, step=step, score=loss, **options):
    return Tuner(space, state, step, score, **{"start": START, "anneal": "rate", "budget": 30} | options)


def stored(folder):
    return tuner(budget=60, folder=folder, keep_best=2)


def outcome(tuner):
    table = tuner.evaluations.drop(columns="seconds")
    return list(tuner.state), tuner.score, tuner.schedule, table.to_json(double_precision=15)
