"""`guarded` against the baseline and the controls.

`guarded` has one set of defaults, which we chose with seeds 0 and 100. These results use seed 1.

- Clustering has 40 timesteps, a GA of 10 by 3 and 30 runs. Its data is Fashion-MNIST with `limit = 10000`, 5,000
  CIFAR-10 images, and digits.
- The CNN has 12 epochs, a GA of 6 by 2 and 10 runs. Its data is digits and 698 photographs of fruit.
- Video has 20 epochs, a GA of 8 by 2 and 10 runs. Its data is 90 UCF-101 clips.

The column "baseline" is the baseline's mean test accuracy. Each "minus" column is the accuracy of `guarded` minus that
of another approach, in points, with a paired 95% interval. "Evaluations" and "CPU time" are those of `guarded`, as a
share of the baseline's. The square brackets give the same share for a control's evaluations.

In clustering, a control that keeps a design repeats its merge or split without checking the result. That makes the
controls weak opponents there.
"""

from pathlib import Path

import pandas as pd

from .harness import difference, experiment, results_of, shared_data, table


def files(scratch: Path) -> list[Path]:
    head = f"""
        seed = 1
        approaches = ["baseline", "guarded", "periodic", "random-gate"]
        datasets.fashion-mnist.limit = 10000
        datasets.cifar10.path = "{shared_data("cifar10")}"
        datasets.fruit = {{ path = "{shared_data("fruit-photos")}", image_size = 32 }}
        datasets.ucf101.path = "{shared_data("ucf101")}"
    """
    clustering = """
        runs = 30
        [applications.clustering]
        datasets = ["fashion-mnist", "cifar10", "digits"]
        timesteps = 40
        population = 10
        generations = 3
    """
    networks = """
        runs = 10
        applications.cnn = { datasets = ["digits", "fruit"], timesteps = 12, population = 6, generations = 2 }
        [applications.video]
        datasets = ["ucf101"]
        backbones = ["resnet50"]
        weights = { resnet50 = "timm/resnet50.a1_in1k" }
        timesteps = 20
        population = 8
        generations = 2
    """
    return [experiment(scratch / str(index), head + text) for index, text in enumerate([clustering, networks])]


def measure(scratch: Path) -> str:
    rows = []
    for pair, cells in pd.concat(map(results_of, files(scratch))).groupby(["application", "dataset"], sort=False):
        scores = cells.pivot_table("test_accuracy", "run", "approach")
        totals = cells.groupby("approach").sum(numeric_only=True)
        shares = totals / totals.loc["baseline"]
        rows.append(
            [
                *(", ".join(pair), f"{scores.baseline.mean():.3f}", difference(scores.guarded, scores.baseline)),
                *(f"{shares.evaluations['guarded']:.2f}", f"{shares.cpu_seconds['guarded']:.2f}"),
                *(
                    f"{difference(scores.guarded, scores[name])} [{shares.evaluations[name]:.2f}]"
                    for name in ("periodic", "random-gate")
                ),
            ]
        )
    return table(
        ["", "baseline", "minus baseline", "evaluations", "CPU time", "minus periodic", "minus random-gate"], rows
    )
