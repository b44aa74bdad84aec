"""The estimate against the cost.

This compares `onmar plan --estimate` with the CPU time that the cells of the paper's seven approaches then took, with
shared work counted once. The estimate is a range, from gates that always keep the design to gates that never do.
"Reuses" is how often the gates really kept it. The error is that of the matching point in the range.
"""

import json
from pathlib import Path

from .harness import experiment, onmar, results_of, table

EXPERIMENTS = {
    "clustering, digits, GA 30 by 6": """
        runs = 3
        theta_p_relative = 0.99
        applications.clustering = { datasets = ["digits"], timesteps = 30, population = 30, generations = 6 }
    """,
    "clustering, Fashion-MNIST, GA 16 by 4": """
        runs = 2
        datasets.fashion-mnist.limit = 20000
        applications.clustering = { datasets = ["fashion-mnist"], timesteps = 20, population = 16, generations = 4 }
    """,
}


def measure(scratch: Path) -> str:
    rows = []
    for index, (name, text) in enumerate(EXPERIMENTS.items()):
        file = experiment(scratch / str(index), text)
        hours = json.loads(onmar("plan", file, "--estimate", "--json").output)["estimate"]["core_hours"]
        low, high = (3600 * end for end in hours)
        results = results_of(file)
        spent = (results.cpu_seconds - results.shared_cpu_seconds).sum()
        reused = results.gate_reused.sum() / results.gate_asked.sum()
        error = (high - reused * (high - low)) / spent - 1
        rows.append([name, f"{low:.0f} to {high:.0f} s", f"{spent:.0f} s", f"{reused:.0%}", f"{error:+.0%}"])
    return table(["experiment", "estimate", "measured", "reuses", "error"], rows)
