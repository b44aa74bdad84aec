"""Two workers against one.

The wall time of `onmar run`, start-up and report included: clustering on Fashion-MNIST with `limit = 10000`, 40
timesteps, a GA of 20 by 3, 7 approaches and 4 runs.
"""

from pathlib import Path

from .harness import experiment, onmar, table

EXPERIMENT = """
runs = 4
theta_p_relative = 0.9
datasets.fashion-mnist.limit = 10000
applications.clustering = { datasets = ["fashion-mnist"], timesteps = 40, population = 20, generations = 3 }
"""


def measure(scratch: Path) -> str:
    file = experiment(scratch, EXPERIMENT)
    onmar("prepare", file)
    one, two = (onmar("run", file, "--out", scratch / f"{count}", "--workers", count).seconds for count in (1, 2))
    return table(["one worker", "two workers", "speed-up"], [[f"{one:.0f} s", f"{two:.0f} s", f"{one / two:.2f}x"]])
