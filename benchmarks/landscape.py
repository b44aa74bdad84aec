"""Landscape features against pflacco.

Both engines compute all five feature sets for a noisy quadratic function, at 100 points in 8 dimensions. Each figure is
the lowest CPU time of 10 tries.
"""

from functools import partial
from pathlib import Path

import numpy as np

from onmar.pipeline.features.landscape import describe, latin_hypercube

from .harness import cpu_seconds, table


def measure(scratch: Path) -> str:
    rng = np.random.default_rng(0)
    points = latin_hypercube(100, 8, rng)
    values = np.sum((points - 0.3) ** 2, axis=1) + 0.1 * rng.standard_normal(100)
    ours, theirs = (cpu_seconds(partial(describe, points, values, engine), 10) for engine in ("numpy", "pflacco"))
    return table(
        ["numpy", "pflacco", "speed-up"], [[f"{1e3 * ours:.1f} ms", f"{1e3 * theirs:.0f} ms", f"{theirs / ours:.0f}x"]]
    )
