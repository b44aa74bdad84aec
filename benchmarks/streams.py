"""`StreamClassifier` and `StreamRegressor` against River.

Each row is predicted before it is learned, and every model has its defaults and one seed. River's adaptive random
forest and its streaming random patches have 10 trees each. Our learners derive more inputs from a row: the last label,
each input's change since the last labelled row, and its distance from its recent mean. A rival marked "derived" gets
these too.

All of these streams are development data, and we chose our defaults on their first 3,000 to 14,000 rows, which the
figures include. "40 classes" is synthetic, with ten rows of each class at a time.

The first three tables give accuracy in per cent and the CPU time for a row, which other work on the machine changed by
up to a factor of two. Late labels come after 100 rows, and there another seed can move our score by a point or two. The
last table gives the mean absolute error in regression, where River's models are behind a standard scaler.
"""

import json
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from river import datasets, dummy, ensemble, forest, linear_model, neighbors, preprocessing, tree

from onmar.pipeline import StreamClassifier, StreamRegressor
from onmar.pipeline.common import provenance

from .harness import experiment, problems_of, shared_data, table

Rows = list[tuple[dict[Any, Any], Any]]
DELAY = 100


class Ran(NamedTuple):
    score: float
    microseconds: float
    searches: int

    def __str__(self) -> str:
        return f"{self.score:.1f} in {self.microseconds:.0f} µs"


class _WithDerivedInputs:
    """Gives a River model the inputs that our learners derive. Labels must come in the order of the predictions."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._waiting: deque[dict[Any, float]] = deque()
        self._count = 0
        self._label = 0.0
        self._last: dict[Any, float] = {}
        self._means: dict[Any, float] = {}

    def predict_one(self, x: dict[Any, float]) -> Any:
        row = {"last label": self._label}
        for name, value in x.items():
            row[f"{name}"] = value
            row[f"{name}, change"] = value - self._last.get(name, value)
            row[f"{name}, from its mean"] = value - self._means.get(name, value)
        self._waiting.append(row)
        return self._model.predict_one(row)

    def learn_one(self, x: dict[Any, float], y: Any) -> None:
        self._model.learn_one(self._waiting.popleft(), y)
        self._count += 1
        self._label, self._last = float(y), x
        rate = max(1 / 32, 1 / self._count)
        self._means = {name: (1 - rate) * self._means.get(name, 0) + rate * value for name, value in x.items()}


def _scaled(model: Any) -> Any:
    return preprocessing.StandardScaler() | model


CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "adaptive random forest": lambda: forest.ARFClassifier(seed=0),
    "the forest, derived": lambda: _WithDerivedInputs(forest.ARFClassifier(seed=0)),
    "streaming random patches": lambda: ensemble.SRPClassifier(seed=0),
    "the patches, derived": lambda: _WithDerivedInputs(ensemble.SRPClassifier(seed=0)),
    "previous label": dummy.NoChangeClassifier,
}
REGRESSORS: dict[str, Callable[[], Any]] = {
    "adaptive random forest": lambda: _scaled(forest.ARFRegressor(seed=0)),
    "the forest, derived": lambda: _WithDerivedInputs(_scaled(forest.ARFRegressor(seed=0))),
    "streaming random patches": lambda: _scaled(ensemble.SRPRegressor(seed=0)),
    "the patches, derived": lambda: _WithDerivedInputs(_scaled(ensemble.SRPRegressor(seed=0))),
    "adaptive tree": lambda: _scaled(tree.HoeffdingAdaptiveTreeRegressor(seed=0)),
    "nearest neighbours": lambda: _scaled(neighbors.KNNRegressor()),
    "linear": lambda: _scaled(linear_model.LinearRegression()),
}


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


def _kept(folder: Path, name: str, make: Callable[[], Any], rows: Rows, delay: int = 0) -> Ran:
    """A benchmark that was interrupted goes on from the runs that had finished."""
    file = folder / f"{name}, delay {delay}.json"
    if not file.exists():
        folder.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(_run(make(), rows, delay)))
    return Ran(*json.loads(file.read_text()))


def _ours(folder: Path, kind: Callable[..., Any], rows: Rows, delay: int = 0, search: str = "drift") -> Ran:
    return _kept(folder, f"onmar {provenance.code()}, {search}", lambda: kind(search=search), rows, delay)


def _forty_classes() -> Rows:
    rng = np.random.default_rng(1)
    centres, light, rows = rng.normal(size=(40, 21)), np.zeros(21), []
    for label in rng.permutation(np.repeat(np.arange(40), 10)).tolist():
        light = 0.9 * light + 0.35 * rng.normal(size=21)
        views = 0.8 * rng.normal(size=21) + 0.25 * rng.normal(size=(10, 21)).cumsum(axis=0)
        rows += [(dict(enumerate(each)), label) for each in np.exp((centres[label] + light + views) / 2).tolist()]
    return rows


def classification_streams() -> dict[str, Rows]:
    streams = {}
    for name in ("electricity", "weather", "insects-gradual"):
        read = pd.read_csv(shared_data("streams") / f"{name}.csv")
        labels = pd.factorize(read.iloc[:, -1], sort=True)[0]
        streams[name] = list(zip(read.iloc[:, :-1].to_dict("records"), labels.tolist(), strict=True))
    return streams | {"40 classes": _forty_classes()}


def regression_streams(scratch: Path) -> dict[str, Rows]:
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
    return {"California houses, first 8,000": list(houses)[:8000], "Friedman with drift": list(drifting.take(6000))}


def _formula_score(rows: Rows) -> float:
    """Of electricity: whether the price in New South Wales is above its mean over the 48 rows before."""
    prices = pd.Series([x["nswprice"] for x, _ in rows])
    is_above = prices > prices.shift().rolling(48, min_periods=1).mean()
    return 100 * float(np.mean(is_above == [y for _, y in rows]))


def _classification(scratch: Path) -> list[str]:
    streams = classification_streams()
    prompt, late, ablated = [], [], []
    for name, rows in streams.items():
        ours = _ours(scratch / name, StreamClassifier, rows)
        *rivals, previous = (_kept(scratch / name, rival, make, rows) for rival, make in CLASSIFIERS.items())
        prompt.append([name, ours, *rivals, f"{previous.score:.1f}"])
        delayed = [_ours(scratch / name, StreamClassifier, rows, DELAY)]
        delayed += [_kept(scratch / name, rival, make, rows, DELAY) for rival, make in CLASSIFIERS.items()]
        late.append([name, *(f"{each.score:.1f}" for each in delayed)])
        runs = [_ours(scratch / name, StreamClassifier, rows, search=each) for each in ("never", "drift", "always")]
        scores = [f"{each.score:.2f} in {each.microseconds:.0f} µs" for each in runs]
        ablated.append([name, *scores, f"{ours.searches} of {runs[2].searches}"])
    names = ["`StreamClassifier`", *CLASSIFIERS]
    return [
        table(["", *names], prompt),
        "The label of electricity is a formula of its inputs: whether the price is above the mean of the last 48. "
        f"That formula scores {_formula_score(streams['electricity']):.2f} with no learning.",
        table(["with late labels", *names], late),
        table(["", "never searching", "searching after drift", "always searching", "searches"], ablated),
    ]


def _regression(scratch: Path) -> str:
    found = []
    for name, rows in regression_streams(scratch).items():
        rivals = [_kept(scratch / name, rival, make, rows).score for rival, make in REGRESSORS.items()]
        previous = np.abs(np.diff([y for _, y in rows])).mean()
        scores = [_ours(scratch / name, StreamRegressor, rows).score, *rivals, previous]
        found.append([name, *(f"{each:,.0f}" if each > 100 else f"{each:.2f}" for each in scores)])
    return table(["", "`StreamRegressor`", *REGRESSORS, "previous value"], found)


def measure(scratch: Path) -> str:
    return "\n\n".join([*_classification(scratch), _regression(scratch)])
