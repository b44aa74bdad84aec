"""What OnMAR saves.

Clustering on Fashion-MNIST with `limit = 10000`, 40 timesteps, a GA of 30 by 5 and `theta_p_relative = 0.9`; means of 6
runs. CPU time includes the meta-features and the meta-learner.
"""

from pathlib import Path

from .harness import experiment, results_of, table

APPROACHES = ["baseline", "onmar-knn", "onmar-rf", "onmar-xgb"]
EXPERIMENT = f"""
runs = 6
approaches = {APPROACHES}
theta_p_relative = 0.9
datasets.fashion-mnist.limit = 10000
applications.clustering = {{ datasets = ["fashion-mnist"], timesteps = 40, population = 30, generations = 5 }}
"""


def measure(scratch: Path) -> str:
    means = results_of(experiment(scratch, EXPERIMENT)).groupby("approach").mean(numeric_only=True).loc[APPROACHES]
    means["share"] = means.cpu_seconds / means.cpu_seconds["baseline"]
    return table(
        ["approach", "test accuracy", "searches", "CPU seconds", "against the baseline"],
        (
            [name, f"{row.test_accuracy:.3f}", f"{row.searches:.1f}", f"{row.cpu_seconds:.1f}", f"{row.share:.2f}x"]
            for name, row in means.iterrows()
        ),
    )
