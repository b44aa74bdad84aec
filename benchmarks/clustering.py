"""Clustering against k-means.

The data is Fashion-MNIST with `limit = 10000`, which leaves 3,000 training images. onmar's baseline has 40 timesteps
and a GA of 10 by 3. k-means is scikit-learn's `KMeans(10, n_init=10)` on the raw pixels of the same splits, and its
clusters are matched to classes in the same way. The figures are medians of 10 runs.

The comparison favours onmar, because the labels guide its search, while k-means never sees them.
"""

import time
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

from onmar.pipeline.applications.clustering.features import pixels
from onmar.pipeline.applications.clustering.matching import contingency, match

from .harness import experiment, problems_of, results_of, table

EXPERIMENT = """
runs = 10
approaches = ["baseline"]
datasets.fashion-mnist.limit = 10000
applications.clustering = { datasets = ["fashion-mnist"], timesteps = 40, population = 10, generations = 3 }
"""


def measure(scratch: Path) -> str:
    file = experiment(scratch, EXPERIMENT)
    ours = results_of(file)
    theirs = []
    for problem in problems_of(file):
        fold = problem.folds[2]
        train = pixels(fold.inputs("train"))
        start = time.process_time()
        model = KMeans(10, n_init=10, random_state=problem.run).fit(train)
        seconds = time.process_time() - start
        classes = match(contingency(model.labels_, fold.labels("train"), 10, 10))
        theirs.append((np.mean(classes[model.predict(pixels(fold.inputs("test")))] == fold.labels("test")), seconds))
    accuracy, seconds = np.median(theirs, axis=0)
    spent = ours.cpu_seconds.median()
    return table(
        ["", "test accuracy", "CPU seconds", "against k-means"],
        [
            ["onmar's baseline", f"{ours.test_accuracy.median():.3f}", f"{spent:.1f}", f"{spent / seconds:.1f}x"],
            ["k-means", f"{accuracy:.3f}", f"{seconds:.1f}", "1x"],
        ],
    )
