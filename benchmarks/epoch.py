"""What an epoch and its meta-features cost.

The modern CNN's starting design trains on 4,000 Fashion-MNIST images. Its rate counts the multiply-adds of its
convolutions, forwards and backwards. It is set beside the rate at which the same core multiplies two matrices of 1,024
by 1,024. Each figure is the lowest CPU time of 3 tries. The meta-features include the landscape features.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from onmar.pipeline.applications.cnn.modern.network import layers
from onmar.pipeline.engine.meta_features import meta_features

from .harness import cpu_seconds, experiment, problems_of, table

SIDE = 1024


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
    # The first layer is fixed, so it has no backward pass.
    costs = [9 * each.area * each.inputs * each.outputs for each in layers(cnn.image, design["width"], design["depth"])]
    rate = len(fold.rows["train"]) * (costs[0] + 3 * sum(costs[1:])) / epoch
    matrix = torch.rand(SIDE, SIDE).to(getattr(torch, precision))
    peak = SIDE**3 / cpu_seconds(lambda: matrix @ matrix, 5)
    return [
        precision,
        f"{epoch:.2f} s",
        f"{rate / 1e9:.0f}",
        f"{peak / 1e9:.0f}",
        f"{rate / peak:.0%}",
        f"{described / epoch:.2f} epochs",
    ]


def measure(scratch: Path) -> str:
    headings = [
        "precision",
        "epoch",
        "billion multiply-adds a second",
        "the same for matrices",
        "share",
        "meta-features",
    ]
    return table(headings, [_row(scratch, precision) for precision in ("float32", "bfloat16")])
