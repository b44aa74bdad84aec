"""The estimate against the cost.

This compares `onmar plan --estimate` with the time that `onmar run --workers 1` then took, from the end of its first
cell to the end of its last, plus the first cell's own time. "Reuses" is how often the gates kept the design, and the
error is that of the matching point in the range. The first two experiments have the paper's seven approaches.
"""

import json
from pathlib import Path

import pandas as pd

from .harness import experiment, onmar, run_unreported, table

EXPERIMENTS = {
    "clustering, digits, GA 30 by 6": """
        runs = 1
        theta_p_relative = 0.99
        applications.clustering = { datasets = ["digits"], timesteps = 20, population = 30, generations = 6 }
    """,
    "clustering, Fashion-MNIST, GA 16 by 4": """
        runs = 1
        datasets.fashion-mnist.limit = 10000
        applications.clustering = { datasets = ["fashion-mnist"], timesteps = 10, population = 16, generations = 4 }
    """,
    "CNN, raced, GA 24 by 3": """
        runs = 2
        approaches = ["baseline"]
        applications.cnn = { datasets = ["digits"], timesteps = 4, population = 24, generations = 3, trials = "raced" }
    """,
    "100 cells of one timestep": """
        runs = 100
        approaches = ["baseline"]
        datasets.digits.limit = 200
        applications.clustering = { datasets = ["digits"], timesteps = 1, population = 2, generations = 1 }
    """,
    "onmar-xgb and offmar-xgb, 200 timesteps": """
        runs = 1
        approaches = ["onmar-xgb", "offmar-xgb"]
        theta_p = 0
        datasets.digits.limit = 300
        applications.clustering = { datasets = ["digits"], timesteps = 200, population = 2, generations = 1 }
    """,
}


def measure(scratch: Path) -> str:
    rows = []
    for index, (name, text) in enumerate(EXPERIMENTS.items()):
        file = experiment(scratch / str(index), text)
        hours = json.loads(onmar("plan", file, "--estimate", "--json").output)["estimate"]["core_hours"]
        low, high = (3600 * end for end in hours)
        out = run_unreported(file, "--workers", "1")
        ends = {path.stat().st_mtime: path for path in out.glob("results/*/*/*/*.parquet")}
        spent = max(ends) - min(ends) + pd.read_parquet(ends[min(ends)]).seconds[0]
        results = pd.read_parquet(out / "results")
        reused = results.gate_reused.sum() / max(1, results.gate_asked.sum())
        error = (high - reused * (high - low)) / spent - 1
        rows.append([name, f"{low:.0f} to {high:.0f} s", f"{spent:.0f} s", f"{reused:.0%}", f"{error:+.0%}"])
    return table(["experiment", "estimate", "measured", "reuses", "error"], rows)
