"""What an epoch and its meta-features cost.

The modern CNN's starting design trains on 4,000 Fashion-MNIST images. Each figure is the lowest CPU time of 3 tries.
The meta-features include the landscape features.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from onmar.pipeline.engine.meta_features import meta_features

from .harness import cpu_seconds, experiment, problems_of, table


def _row(scratch: Path, precision: str) -> list[str]:
    text = f"""
        runs = 1
        datasets.fashion-mnist.limit = 13400
        applications.cnn = {{ datasets = ["fashion-mnist"], training = "modern", precision = "{precision}" }}
    """
    (problem,) = problems_of(experiment(scratch, text))
    cnn: Any = problem.application(2)
    fold, design, rng = problem.folds[2], cnn.space.start, np.random.default_rng(0)
    state = cnn.step(cnn.start(), design, rng)
    cnn.score(state, "validation")  # Every approach pays for this.
    epoch = cpu_seconds(partial(cnn.step, state, design, rng), 3)
    described = cpu_seconds(partial(meta_features, cnn, state, fold, problem.settings, 1, problem.rng), 3)
    return [precision, f"{epoch:.2f} s", f"{described / epoch:.2f} epochs"]


def measure(scratch: Path) -> str:
    rows = [_row(scratch, precision) for precision in ("float32", "bfloat16")]
    return table(["precision", "epoch", "meta-features"], rows)
