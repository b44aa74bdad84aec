"""How fast a CNN's trial multiplies.

The table gives billions of multiply-adds a second, for ten random designs on Fashion-MNIST. The rest of a trial's time
goes into batch norm, activations and pooling, which multiply little.
"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .harness import cpu_seconds, experiment, problems_of, table


def measure(scratch: Path) -> str:
    text = """
        runs = 1
        datasets.fashion-mnist.limit = 20000
        applications.cnn.datasets = ["fashion-mnist"]
    """
    (problem,) = problems_of(experiment(scratch, text))
    cnn: Any = problem.application(2)
    designs = [cnn.space.sample(np.random.default_rng(seed)) for seed in range(10)]
    scored = len(cnn.fold.rows["validation"])
    trained = cnn._settings.trial_batches * cnn._settings.batch_size
    seconds = {"whole": np.zeros(2), "raced": np.zeros(2)}
    for design in designs:
        for trials, total in seconds.items():
            states: list[Any] = []
            total[0] += cpu_seconds(partial(_train, cnn, design, trials, states))
            total[1] += cpu_seconds(partial(cnn.score, states[0], "validation"))
    # Training also multiplies for the gradients of the weights and of the inputs.
    work = sum(sum(cnn.space.costs(design)) for design in designs) * np.array([3 * trained, scored]) / 1e9
    square = torch.ones(1024, 1024)
    product = 1024**3 / 1e9 / cpu_seconds(lambda: square @ square, 10)
    rows = [[trials, *(f"{rate:.1f}" for rate in work / total), f"{product:.0f}"] for trials, total in seconds.items()]
    return table(["trial", "training", "scoring", "a matrix product"], rows)


def _train(cnn: Any, design: Any, trials: str, states: list[Any]) -> None:
    rng = partial(np.random.default_rng, 0)
    if trials == "whole":
        states.append(cnn.trial(cnn.start(), design, rng()))
    else:
        states.append(cnn.finish_trial(cnn.begin_trial(cnn.start(), design, rng()), design, rng()))
