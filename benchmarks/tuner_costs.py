"""`Tuner`'s workers and memory.

The first table tunes 30 steps that each stay busy until one second has passed, with `start` and `anneal`. The times
include starting the workers. The second tunes a state of 200 MB for 30 steps, each case in a new process. It gives
the peak memory above what the process held with the user's own first state, in states, and whether `replay` gave
exactly the tuner's score.
"""

import json
import re
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from onmar.pipeline import Interval, Tuner

from .harness import python, table

SPACE = {"rate": Interval(1e-4, 1, log=True), "decay": Interval(0, 1)}
RECIPE: dict[str, Any] = {"budget": 30, "start": {"rate": 0.003, "decay": 0.1}, "anneal": "rate"}
STATE_BYTES = 200 * 10**6
_PARTS = 20
CASES = {
    "`anneal`, torch, `max_states=3`": ("torch", RECIPE | {"max_states": 3}),
    "`frugal`, NumPy, `max_states=3`": ("numpy", {"timesteps": 10, "max_states": 3}),
}


def _step(parts: list[Any], design: dict[str, Any]) -> list[Any]:
    for part in parts:
        part *= 1 - design["rate"] * (1 - design["decay"] / 2) * np.random.rand()  # noqa: NPY002
    return parts


def _busy_step(parts: list[Any], design: dict[str, Any]) -> list[Any]:
    end = time.perf_counter() + 1
    while time.perf_counter() < end:
        pass
    return _step(parts, design)


def _score(parts: list[Any]) -> float:
    return sum(float(part[0]) for part in parts)


def _seconds(workers: int) -> float:
    start = time.perf_counter()
    Tuner(SPACE, [np.ones(1)], _busy_step, _score, workers=workers, **RECIPE).run()
    return time.perf_counter() - start


def _memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _measure_here(case: str) -> None:
    library, arguments = CASES[case]
    state: list[Any] = [np.ones(STATE_BYTES // _PARTS // 8) for _ in range(_PARTS)]
    if library == "torch":
        import torch

        state = [torch.from_numpy(part) for part in state]
    before = _memory("VmRSS")
    tuner = Tuner(SPACE, state, _step, _score, **arguments).run()
    is_exact = _score(tuner.replay()) == tuner.score
    print(json.dumps([(_memory("VmHWM") - before) / STATE_BYTES, is_exact]))


def measure(scratch: Path) -> str:
    one, two = _seconds(1), _seconds(2)
    speed = table(["one worker", "two workers", "speed-up"], [[f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f}"]])
    rows = []
    for case in CASES:
        peak, is_exact = json.loads(python("-m", __name__, case).output)
        rows.append([case, f"{peak:.1f}", "yes" if is_exact else "no"])
    return f"{speed}\n\n{table(['', 'peak, in states', 'exact replay'], rows)}"


if __name__ == "__main__":
    _measure_here(sys.argv[1])
