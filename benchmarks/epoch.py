"""What an epoch and its meta-features cost.

The fixed network described above trains on 4,000 Fashion-MNIST images, once as an onmar design and once in a plain
PyTorch loop. The plain loop keeps its images in memory as `channels_last` tensors. Each figure is the lowest CPU time
of 7 alternating tries. The meta-features include the landscape features.
"""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from onmar.pipeline.engine.meta_features import meta_features

from . import fixed_network
from .harness import cpu_seconds, experiment, problems_of, table

EXPERIMENT = 'runs = 1\ndatasets.fashion-mnist.limit = 13400\napplications.cnn.datasets = ["fashion-mnist"]'
_LAYER = {"batch_norm": False, "activation": "relu", "dropout": 0.0}
DESIGN = {
    "convolutions": [_LAYER | {"width": width, "pooling": "max"} for width in (16, 32)],
    "dense": [_LAYER | {"width": 64}],
    "optimiser": "adam",
    "learning_rate_factor": 1.0,
}


def measure(scratch: Path) -> str:
    (problem,) = problems_of(experiment(scratch, EXPERIMENT))
    cnn = problem.application(2)
    fold = problem.folds[2]
    rng = np.random.default_rng(0)
    state = cnn.step(cnn.start(), DESIGN, rng)
    model = fixed_network.network((28, 28, 1), 10)
    cnn.score(state, "validation")  # Every approach pays for this.
    works = (
        partial(
            fixed_network.epoch, model, torch.optim.Adam(model.parameters()), *fixed_network.tensors(fold, "train")
        ),
        partial(cnn.step, state, DESIGN, rng),
        partial(meta_features, cnn, state, fold, problem.setup.settings, 1, problem.rng),
    )
    plain, ours, described = np.min([[cpu_seconds(work) for work in works] for _ in range(7)], axis=0)
    return table(
        ["plain epoch", "onmar's epoch", "meta-features"],
        [
            [
                f"{plain:.2f} s",
                f"{ours:.2f} s ({ours / plain:.2f}x)",
                f"{described:.2f} s ({described / ours:.2f} epochs)",
            ]
        ],
    )
