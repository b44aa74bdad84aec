"""The CNN against a fixed network.

onmar's baseline has 12 epochs and a GA of 6 by 2. The fixed network has two convolutions of 16 and 32 filters and a
dense layer of 64 units, and trains with Adam on the same splits. The figures are medians of 5 runs. "Changes" counts
the epochs, after the first, at which onmar changed the size, kind or number of the layers.

Fashion-MNIST has `limit = 13400`, which leaves about 4,000 training images. CIFAR-10 is half of its test set, with
1,500 training images. The fruit are 698 photographs from the Grocery Store dataset at 32 pixels, with 210 for training.
"""

import json
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from . import fixed_network
from .harness import experiment, problems_of, results_of, shared_data, table

EPOCHS = 12
RUNS = 5


def _fixed(file: Path, index: int) -> tuple[str, float, float]:
    problem = problems_of(file)[index]
    return problem.setup.dataset, *fixed_network.train(problem.folds[2], EPOCHS, problem.run)


def _changes(designs: pd.Series) -> int:
    shapes = (
        [[layer | {"dropout": 0} for layer in json.loads(design)[stack]] for stack in ("convolutions", "dense")]
        for design in designs
    )
    return sum(before != after for before, after in pairwise(shapes))


def measure(scratch: Path) -> str:
    text = f"""
        runs = {RUNS}
        approaches = ["baseline"]
        [datasets]
        fashion-mnist.limit = 13400
        cifar10.path = "{shared_data("cifar10")}"
        fruit = {{ path = "{shared_data("fruit-photos")}", image_size = 32 }}
        [applications.cnn]
        datasets = ["fashion-mnist", "cifar10", "fruit"]
        timesteps = {EPOCHS}
        population = 6
        generations = 2
    """
    file = experiment(scratch, text)
    ours = results_of(file).groupby("dataset").median(numeric_only=True)
    changes = pd.read_parquet(scratch / "out" / "traces").groupby(["dataset", "run"]).design.agg(_changes)
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        fixed = pd.DataFrame(pool.map(_fixed, [file] * 3 * RUNS, range(3 * RUNS))).groupby(0, sort=False).median()
    return table(
        ["dataset", "onmar", "fixed network", "onmar's CPU time", "fixed network's CPU time", "changes"],
        (
            [
                *(name, f"{ours.test_accuracy[name]:.3f}", f"{accuracy:.3f}", f"{ours.cpu_seconds[name]:.0f} s"),
                *(f"{seconds:.0f} s", f"{np.median(changes[name]):.0f}"),
            ]
            for name, (accuracy, seconds) in fixed.iterrows()
        ),
    )
