import math
import pickle

import numpy as np
import pandas as pd
import pytest
from river import evaluate, metrics, preprocessing

from onmar.pipeline import InputError, StreamClassifier, StreamRegressor
from onmar.pipeline.applications.stream import columns, history, online


def drifting(rows, turn=math.inf, seed=0):
    rng = np.random.default_rng(seed)
    for index, (first, second) in enumerate(rng.normal(size=(rows, 2)).tolist()):
        yield {"first": first, "second": second}, "up" if (first > 0) == (index < turn) else "down"


def predictions(model, rows, delay=0):
    found = []
    for index, (x, _) in enumerate(rows):
        found.append(model.predict_proba_one(x) if isinstance(model, StreamClassifier) else model.predict_one(x))
        if index >= delay:
            model.learn_one(*rows[index - delay])
    return found


@pytest.mark.parametrize("delay", [0, 30])
@pytest.mark.parametrize("kind", [StreamClassifier, StreamRegressor])
def test_no_prediction_depends_on_its_own_label_or_a_later_one(kind, delay):
    rows = [(x, int(y == "up")) for x, y in drifting(480)]
    changed = [(x, 1 - y if index >= 430 else y) for index, (x, y) in enumerate(rows)]
    honest, other = (predictions(kind(search="always"), each, delay) for each in (rows, changed))
    assert honest[: 431 + delay] == other[: 431 + delay]
    assert honest[431 + delay] != other[431 + delay]


def test_it_searches_after_drift_and_rests_otherwise():
    steady, turning = StreamClassifier(), StreamClassifier()
    assert evaluate.progressive_val_score(drifting(1600), steady, metrics.Accuracy()).get() > 0.95
    assert evaluate.progressive_val_score(drifting(1600, 900), turning, metrics.Accuracy()).get() > 0.9
    assert steady.searches == 0 < turning.searches <= 2


def test_it_takes_categories_gaps_and_new_columns_and_classes():
    rng = np.random.default_rng(0)
    model, right = StreamClassifier(), []
    for index in range(900):
        town = rng.choice(["Oslo", "Pune", "Lima"] if index > 300 else ["Oslo", "Pune"]).item()
        x = {"town": town, "age": [None, math.nan, pd.NA, math.inf, 3][index % 5], "id": f"row {index}"}
        x |= {"late": rng.normal()} if index > 500 else {}
        right.append(model.predict_one(x) == town.upper())
        model.learn_one(x, town.upper())
    assert np.mean(right[-300:]) > 0.98 and set(model.classes_) == {"OSLO", "PUNE", "LIMA"}


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1, 0), (1e6, 1e12)])
def test_the_regressor_needs_no_scaling_and_works_in_a_river_pipeline(unit, offset):
    rows = [
        ({name: offset + unit * each for name, each in x.items()}, offset + unit * (x["first"] + x["second"] ** 2))
        for x, _ in drifting(700)
    ]
    errors = (np.array(predictions(StreamRegressor(), rows)) - [y for _, y in rows]) / unit
    assert np.abs(errors[-200:]).mean() < 0.3
    model = preprocessing.StandardScaler() | StreamRegressor(seed=1).clone()
    assert math.isfinite(evaluate.progressive_val_score(rows[:50], model, metrics.MAE()).get())


def test_batches_equal_single_rows_and_a_saved_model_goes_on():
    rows = list(drifting(200))
    table, labels = pd.DataFrame([x for x, _ in rows]), [y for _, y in rows]
    single = StreamClassifier()
    predictions(single, rows)
    batched = pickle.loads(pickle.dumps(StreamClassifier().partial_fit(table[:90], labels[:90])))
    batched.partial_fit(table[90:], labels[90:])
    np.testing.assert_array_equal(batched.predict_proba(table), single.predict_proba(table))
    assert np.mean(batched.predict(table) == labels) > 0.95
    assert StreamRegressor().partial_fit(table.to_numpy(), table["first"]).predict(table.to_numpy()[:3]).shape == (3,)


def test_memory_is_bounded_when_every_row_is_new_and_most_get_no_label(monkeypatch):
    monkeypatch.setattr(columns, "MOST_PLACES", 8)
    monkeypatch.setattr(columns, "MOST_RARE_KEYS", 30)
    monkeypatch.setattr(online, "MOST_WAITING", 20)
    model, sizes = StreamClassifier(), []
    for index in range(1500):
        x = {f"column {index}": 1.0, "word": f"word {index}", "number": float(index)}
        model.predict_one(x)
        if index < 100:
            model.learn_one(x, index % 2)
        if index in (700, 1499):
            sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < sizes[0] + 100


def test_the_history_forgets_its_oldest_rows():
    kept = history.History(5, is_regression=True)
    for value in range(12):
        kept.add(kept.new_row(np.array([float(value)])), value)
    assert kept.targets(np.arange(7, 12))[:, 0].tolist() == [7, 8, 9, 10, 11]
    assert kept.features(11)[:3].tolist() == [10, 11, 1]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: StreamClassifier().learn_one({"a": 1}, None), "label is missing"),
        (lambda: StreamRegressor().learn_one({"a": 1}, "tall"), "finite number"),
        (lambda: StreamClassifier().predict_one([1, 2]), "dictionary"),
        (lambda: StreamClassifier().partial_fit([[1], [2]], [0]), "2 rows, but 1"),
        (lambda: StreamClassifier().partial_fit([[1]] * 300, range(300)), "use StreamRegressor"),
        (lambda: StreamClassifier(search="drfit"), "drift"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
