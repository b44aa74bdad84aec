"""What OnMAR's meta-learner adds.

This is the shipped experiment `learners`, which clusters digits in 30 runs. Digits is development data. The costs are
shares of the baseline's.
"""

from pathlib import Path

from onmar.pipeline.config import tomlfile

from .harness import difference, experiment, results_of, table

_CONTROLS = ("last-score", "half-search")


def measure(scratch: Path) -> str:
    results = results_of(experiment(scratch, tomlfile.shipped("onmar.experiments")["learners"].read_text()))
    scores = results.pivot_table("test_score", "run", "approach")
    totals = results.groupby("approach")[["evaluations", "cpu_seconds"]].sum()
    shares = totals / totals.loc["baseline"]
    rows = []
    for name in ("baseline", "onmar-knn", "onmar-rf", "onmar-xgb", "last-score", "half-search"):
        gaps = ("" if name == other else difference(scores[name], scores[other]) for other in _CONTROLS)
        rows.append([f"`{name}`", f"{scores[name].mean():.3f}", *gaps, *(f"{share:.2f}" for share in shares.loc[name])])
    return table(["", "test accuracy", *(f"minus `{name}`" for name in _CONTROLS), "evaluations", "CPU time"], rows)
