"""A million rows on the test cluster.

A synthetic CSV file of 14 columns goes through `onmar templates fit --site` on [the test cluster](development.md), with
the template `Tree(depth=12)`. The memory is the peak of each process. The accuracies are those of one tree that is
trained on 3,000 rows, and of the members' vote.
"""

import re
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

from .harness import onmar, python, table

_AT_ONCE = 50_000


def _write(path: Path, rows: int) -> Path:
    rng = np.random.default_rng(0)
    for start in range(0, rows, _AT_ONCE):
        numbers = rng.standard_normal((_AT_ONCE, 12))
        words = rng.integers(8, size=(_AT_ONCE, 2))
        signal = numbers[:, 0] * numbers[:, 1] + np.sin(2 * numbers[:, 2]) + (words[:, 0] > 3) - 0.5
        part = pd.DataFrame(np.where(rng.random(numbers.shape) < 0.01, np.nan, numbers)).add_prefix("x")
        part[["colour", "town"]] = np.char.add("w", words.astype(str))
        part["answer"] = np.where(signal + 0.3 * rng.standard_normal(_AT_ONCE) > 0, "yes", "no")
        part.to_csv(path, mode="a" if start else "w", header=not start, index=False, float_format="%.4f")
    return path


def measure(scratch: Path) -> str:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    scratch.mkdir(parents=True, exist_ok=True)
    site = scratch / "site.toml"
    site.write_text('cores = 1\nmemory = "8G"\nmax_tasks = 2\nmin_task_minutes = 0\n')
    found = []
    files = {rows: _write(scratch / f"{rows}.csv", rows) for rows in (200_000, 1_000_000)}
    with import_module("slurm_cluster").cluster() as slurm:
        for rows, shard in ((200_000, 50_000), (1_000_000, 50_000), (1_000_000, 250_000)):
            file = files[rows]
            out = scratch / f"{rows}-{shard}"
            options = [
                "--target",
                "answer",
                "--shard-rows",
                shard,
                "--out",
                out,
                "--site",
                site,
                "--template",
                "Tree(depth=12)",
            ]
            ran = python("-m", "onmar.jobs", "templates", "fit", file, *options, prefix=slurm.prefix)
            slurm.drain(3600)
            members = pd.read_parquet(out / "results")
            shown = onmar("templates", "show", out).output
            memory = (f"{peak / 2**20:.0f} MB" for peak in (ran.peak_bytes, members.peak_bytes.max()))
            found.append([f"{rows:,}", f"{shard:,}", len(members), *memory, *re.findall(r"accuracy (\S+)", shown)])
    sizes = ["rows", "shard rows", "members", "command's memory", "worker's memory"]
    headings = [*sizes, "accuracy from 3,000 rows", "accuracy of the vote"]
    return table(headings, found)
