"""`frugal` against the baseline and its rivals.

`frugal` has one set of defaults, which we chose with seed 0. These results use seed 2. The baseline has a GA of 10 by
3. `frugal`, `random-search`, `optuna` and `pbt` all have the application's default budget. The "small GA" is the
baseline with a GA of about that budget: 4 by 2, or 4 by 1 for the CNN.

- Clustering has 40 timesteps and 30 runs. Its data is digits, Fashion-MNIST with `limit = 10000`, and 5,000 CIFAR-10
  images.
- The CNN has `training = "plain"`, 12 epochs and 10 runs. Its data is digits, and 698 photographs of fruit at 16
  pixels.
- Video has 20 epochs and 10 runs. Its data is 90 UCF-101 clips, of which only 9 are tested.

The first table gives the test accuracy of `frugal`, and its lead over each other approach in points, with a paired 95%
interval. The second gives each approach's evaluations and CPU time, as shares of the baseline's. The third gives the
lead of `frugal` over the baseline with smaller budgets. "Bookkeeping" is the share of a cell's time in which `frugal`
itself is deciding.

On these small datasets, a CNN's trial is as long as an epoch. On large ones the GA's trials are shorter, while every
evaluation of `frugal` is a whole epoch, so it saves less CPU time than evaluations.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.analysis.statistics.inference import interval
from onmar.pipeline import load_results, run_once

from .harness import experiment, results_of, shared_data, table

RIVALS = ("baseline", "random-search", "optuna", "pbt", "small-ga")
SMALLER = {"tenth": 2.5, "twentieth": 1.3}  # Evaluations in a timestep, of which the baseline makes about 25.
_VIDEO = 'backbones = ["resnet50"]\nweights = { resnet50 = "timm/resnet50.a1_in1k" }'


def _file(scratch: Path, application: str, datasets: list[str], runs: int, timesteps: int) -> Path:
    variants = "\n".join(
        f'variants.{name} = {{ approach = "frugal", budget = {round(each * timesteps)} }}'
        for name, each in SMALLER.items()
    )
    generations = 1 if application == "cnn" else 2
    text = f"""
        seed = 2
        runs = {runs}
        approaches = {["frugal", *RIVALS, *SMALLER]}
        variants.small-ga = {{ approach = "baseline", population = 4, generations = {generations} }}
        {variants}
        datasets.fashion-mnist.limit = 10000
        datasets.cifar10.path = "{shared_data("cifar10")}"
        datasets.fruit = {{ path = "{shared_data("fruit-photos")}", image_size = 16 }}
        datasets.ucf101.path = "{shared_data("ucf101")}"
        [applications.{application}]
        datasets = {datasets}
        timesteps = {timesteps}
        population = 10
        generations = 3
        {_VIDEO if application == "video" else ""}
    """
    return experiment(scratch / application, text)


def _lead(pairs: list[pd.DataFrame], approach: str, versus: str) -> str:
    scores = [cells.pivot_table("test_score", "run", "approach") for cells in pairs]
    gaps = [100 * (each[approach] - each[versus]).to_numpy() for each in scores]
    low, high = interval(*gaps)
    return f"{np.mean([each.mean() for each in gaps]):+z.1f} ({low:+z.1f} to {high:+z.1f})"


def _mean(pairs: list[pd.DataFrame], approach: str, column: str, versus: str | None = None) -> float:
    means = [cells.groupby("approach")[column].mean() for cells in pairs]
    return float(np.mean([each[approach] / (each[versus] if versus else 1) for each in means]))


def _cost(pairs: list[pd.DataFrame], approach: str) -> str:
    return ", ".join(f"{_mean(pairs, approach, column, 'baseline'):.2f}" for column in ("evaluations", "cpu_seconds"))


def _bookkeeping(trace: pd.DataFrame) -> float:
    return trace.learner_seconds.sum() / trace.filter(regex="^(setup|search|step|learner)_seconds").sum().sum()


def _other_figures(clustering: Path) -> str:
    traces = load_results(clustering.parent / "out", "traces")
    share = traces[traces.approach == "frugal"].groupby("dataset").apply(_bookkeeping).max()
    short, long = (
        run_once("clustering", "digits", "frugal", timesteps=timesteps).trace.learner_seconds.sum()
        for timesteps in (100, 1000)
    )
    scores = [
        run_once("clustering", "digits", "frugal", seed=2, run=run, timesteps=10, budget=30).result.test_score
        for run in range(200)
    ]
    rows = [
        ["bookkeeping in clustering, on the dataset where it is largest", f"{share:.1%}"],
        ["time of bookkeeping for 1,000 timesteps, against 100", f"{long / short:.1f}x"],
        ["lowest accuracy of 200 runs on digits, with 10 timesteps and a budget of 30", f"{min(scores):.3f}"],
    ]
    return table(["", "`frugal`"], rows)


def measure(scratch: Path) -> str:
    files = [
        _file(scratch, "clustering", ["digits", "fashion-mnist", "cifar10"], 30, 40),
        _file(scratch, "cnn", ["digits", "fruit"], 10, 12),
        _file(scratch, "video", ["ucf101"], 10, 20),
    ]
    by_pair = pd.concat(map(results_of, files)).groupby(["application", "dataset"], sort=False)
    groups = {", ".join(pair): [cells] for pair, cells in by_pair} | {"mean": [cells for _, cells in by_pair]}

    def by_group(headings: list[str], cells: Callable[[list[pd.DataFrame]], list[str]]) -> str:
        return table(headings, ([name, *cells(pairs)] for name, pairs in groups.items()))

    names = [name.replace("small-ga", "small GA") for name in RIVALS]
    tables = [
        by_group(
            ["", "frugal", *(f"minus {name}" for name in names)],
            lambda pairs: [
                f"{_mean(pairs, 'frugal', 'test_score'):.3f}",
                *(_lead(pairs, "frugal", name) for name in RIVALS),
            ],
        ),
        by_group(
            ["evaluations, CPU time", "frugal", *names[1:]],
            lambda pairs: [_cost(pairs, name) for name in ("frugal", *RIVALS[1:])],
        ),
        by_group(
            ["", *(f"a {name} of the baseline's evaluations" for name in SMALLER)],
            lambda pairs: [_lead(pairs, name, "baseline") for name in SMALLER],
        ),
    ]
    return "\n\n".join([*tables, _other_figures(files[0])])
