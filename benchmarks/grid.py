"""What shared work and a second worker save.

The paper's seven approaches cluster Fashion-MNIST with `limit = 10000`. There are 40 timesteps, a GA of 30 by 5,
`theta_p_relative = 0.9` and 4 runs. Wall time covers all of `onmar run`, including its report.
"""

import json
from pathlib import Path

from .harness import experiment, onmar, table

EXPERIMENT = """
runs = 4
theta_p_relative = 0.9
datasets.fashion-mnist.limit = 10000
applications.clustering = { datasets = ["fashion-mnist"], timesteps = 40, population = 30, generations = 5 }
"""


def _run(folder: Path, share: bool, workers: int) -> tuple[float, float]:
    """Wall seconds, and the seconds that all workers were busy."""
    file = experiment(folder, f"share_work = {str(share).lower()}{EXPERIMENT}")
    onmar("prepare", file)
    wall = onmar("run", file, "--out", folder / "out", "--workers", workers).seconds
    notes = json.loads((folder / "out" / "jobs" / "0001" / "task-0.json").read_text())
    return wall, sum(seconds for _, seconds in notes["finished"].values())


def measure(scratch: Path) -> str:
    alone, two, one = (_run(scratch / str(index), *how) for index, how in enumerate([(False, 2), (True, 2), (True, 1)]))
    savings = [
        ["sharing: core time", f"{alone[1]:.0f} s", f"{two[1]:.0f} s", f"{alone[1] / two[1]:.2f}x"],
        ["a second worker: wall time", f"{one[0]:.0f} s", f"{two[0]:.0f} s", f"{one[0] / two[0]:.2f}x"],
    ]
    return table(["", "without", "with", "gain"], savings)
