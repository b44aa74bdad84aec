"""`StreamClassifier` and `StreamRegressor` against River.

Each row is predicted before it is learned, and every model has its defaults. River's adaptive random forest has 10
trees. We chose our defaults on the first 14,000, 8,000 and 9,000 rows of the three classification streams, and on the
first 3,000 rows of the houses. The figures cover the whole streams, so they include those rows. "40 classes" is
synthetic, with ten rows of each class at a time. The label of electricity compares the price with its recent mean, and
our learners see each input's distance from its recent mean. That explains much of the lead there.

The first table gives accuracy in per cent and the CPU time for a row. The second has labels that come 100 rows late.
The third shows what redesigning adds to the fixed starting design, and what the gate saves. The last gives the mean
absolute error in regression, where River's models are behind a standard scaler.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from river import datasets, dummy, forest, linear_model, neighbors, preprocessing, tree

from onmar.pipeline import StreamClassifier, StreamRegressor

from .harness import experiment, problems_of, shared_data, table

Rows = list[tuple[dict[Any, Any], Any]]
DELAY = 100


class Ran(NamedTuple):
    score: float
    microseconds: float
    searches: int

    def __str__(self) -> str:
        return f"{self.score:.1f} in {self.microseconds:.0f} µs"


def _run(model: Any, rows: Rows, delay: int = 0) -> Ran:
    predicted = []
    start = time.process_time()
    for index, (x, _) in enumerate(rows):
        predicted.append(model.predict_one(x))
        if index >= delay:
            model.learn_one(*rows[index - delay])
    microseconds = 1e6 * (time.process_time() - start) / len(rows)
    truth = np.array([y for _, y in rows])
    is_regression = truth.dtype.kind == "f"
    score = np.abs(truth - predicted)[1:].mean() if is_regression else 100 * np.mean(truth == np.array(predicted))
    return Ran(float(score), microseconds, getattr(model, "searches", 0))


def _forty_classes() -> Rows:
    rng = np.random.default_rng(1)
    centres, light, rows = rng.normal(size=(40, 21)), np.zeros(21), []
    for label in rng.permutation(np.repeat(np.arange(40), 10)).tolist():
        light = 0.9 * light + 0.35 * rng.normal(size=21)
        views = 0.8 * rng.normal(size=21) + 0.25 * rng.normal(size=(10, 21)).cumsum(axis=0)
        rows += [(dict(enumerate(each)), label) for each in np.exp((centres[label] + light + views) / 2).tolist()]
    return rows


def _classification() -> list[str]:
    streams = {}
    for name in ("electricity", "weather", "insects-gradual"):
        read = pd.read_csv(shared_data("streams") / f"{name}.csv")
        streams[name] = list(zip(read.iloc[:, :-1].to_dict("records"), read.iloc[:, -1].tolist(), strict=True))
    streams["40 classes"] = _forty_classes()
    makers = StreamClassifier, partial(forest.ARFClassifier, seed=0), dummy.NoChangeClassifier
    prompt, late, ablated = [], [], []
    for name, rows in streams.items():
        ours, theirs, previous = (_run(make(), rows) for make in makers)
        prompt.append([name, ours, theirs, f"{previous.score:.1f}", f"{ours.microseconds / theirs.microseconds:.1f}x"])
        late.append([name, *(f"{_run(make(), rows, DELAY).score:.1f}" for make in makers)])
        runs = _run(StreamClassifier(search="never"), rows), ours, _run(StreamClassifier(search="always"), rows)
        ablated.append(
            [
                name,
                *(f"{each.score:.2f} in {each.microseconds:.0f} µs" for each in runs),
                f"{ours.searches} of {runs[2].searches}",
            ]
        )
    names = ["`StreamClassifier`", "adaptive random forest", "previous label"]
    return [
        table(["", *names, "CPU time against the forest"], prompt),
        table(["with late labels", *names], late),
        table(["", "never searching", "searching after drift", "always searching", "searches"], ablated),
    ]


def _regression(scratch: Path) -> str:
    text = f"""
        runs = 1
        datasets.houses.path = "{shared_data("tables")}/regression/cal.housing.arff"
        datasets.houses.label_column = "medianHouseValue"
        datasets.houses.task = "regression"
        applications.templates.datasets = ["houses"]
    """
    dataset = problems_of(experiment(scratch, text))[0].dataset
    houses = zip(pd.DataFrame(dataset.inputs).to_dict("records"), dataset.labels.tolist(), strict=True)
    drifting = datasets.synth.FriedmanDrift(drift_type="gra", position=(2000, 4000), seed=0)
    streams = {"California houses, first 8,000": list(houses)[:8000], "Friedman with drift": list(drifting.take(6000))}
    rivals: dict[str, Callable[[], Any]] = {
        "adaptive random forest": partial(forest.ARFRegressor, seed=0),
        "adaptive tree": partial(tree.HoeffdingAdaptiveTreeRegressor, seed=0),
        "nearest neighbours": neighbors.KNNRegressor,
        "linear": linear_model.LinearRegression,
    }
    found = []
    for name, rows in streams.items():
        models = StreamRegressor(), *(preprocessing.StandardScaler() | make() for make in rivals.values())
        previous = np.abs(np.diff([y for _, y in rows])).mean()
        scores = [*(_run(model, rows).score for model in models), previous]
        found.append([name, *(f"{each:,.0f}" if each > 100 else f"{each:.2f}" for each in scores)])
    return table(["", "`StreamRegressor`", *rivals, "previous value"], found)


def measure(scratch: Path) -> str:
    return "\n\n".join([*_classification(), _regression(scratch)])
