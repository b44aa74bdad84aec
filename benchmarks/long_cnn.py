"""Fashion-MNIST's official test set.

This is one run of `frugal` with `training = "modern"`, `split = "given"`, `precision = "bfloat16"`, 40 timesteps and
the default budget. It trains on 54,000 images and chooses its designs on 6,000. Fashion-MNIST is development data, and
the number of timesteps was not fixed in advance. We chose it after seeing that a run of 20 timesteps reached a test
accuracy of 0.9294 in 14 minutes.
"""

from pathlib import Path

from .harness import experiment, results_of, table

EXPERIMENT = """
runs = 1
approaches = ["frugal"]
datasets.fashion-mnist.split = "given"
applications.cnn = { datasets = ["fashion-mnist"], training = "modern", precision = "bfloat16", timesteps = 40 }
"""


def measure(scratch: Path) -> str:
    (cell,) = results_of(experiment(scratch, EXPERIMENT)).itertuples()
    return table(
        ["validation accuracy", "test accuracy", "CPU time on one core"],
        [[f"{cell.validation_score:.4f}", f"{cell.test_score:.4f}", f"{cell.cpu_seconds / 60:.0f} minutes"]],
    )
