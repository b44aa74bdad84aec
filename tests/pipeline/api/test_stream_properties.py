"""What must not change a stream estimator's results, and the rows that must not mislead it."""

import doctest
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, feature_extraction, preprocessing
from scipy import sparse

from onmar.pipeline import StreamClassifier, StreamRegressor
from onmar.pipeline.api import streams

KINDS = pytest.mark.parametrize("kind", [StreamClassifier, StreamRegressor])


def plain_rows(kind, count):
    rng = np.random.default_rng(0)
    for a, b, c, noise in rng.normal(size=(count, 4)).tolist():
        yield {"a": a, "b": b, "c": c}, a + b > 0 if kind is StreamClassifier else a + b / 2 + noise / 20


def untidy_rows(kind, count):
    """With a category, gaps, and more words than can get a place."""
    rng = np.random.default_rng(1)
    for x, y in plain_rows(kind, count):
        x |= {"town": f"town {rng.integers(30)}", 7: None if rng.random() < 0.2 else rng.random()}
        yield x | {f"word {each}": 1 for each in rng.integers(80, size=2)}, y


def answer(model, x):
    return model.predict_proba_one(x) if isinstance(model, StreamClassifier) else model.predict_one(x)


def answers(model, rows, delay=0, meddle=lambda: None):
    found = []
    for index, (x, _) in enumerate(rows):
        meddle()
        found.append(answer(model, x))
        if index >= delay:
            model.learn_one(*rows[index - delay])
    return found


def late_error(model, rows, count=100):
    """The share of mistakes, or the mean absolute error, in the last rows."""
    errors = []
    for index, (x, y) in enumerate(rows):
        if index >= len(rows) - count:
            errors.append(abs(float(model.predict_one(x)) - y))
        model.learn_one(x, y)
    return np.mean(errors)


@KINDS
def test_it_passes_all_of_rivers_checks(kind):
    assert not kind()._unit_test_skips()
    checks.check_estimator(kind())


def test_the_examples_in_the_docstrings_hold():
    failed, tried = doctest.testmod(streams)
    assert tried and not failed


@KINDS
@pytest.mark.parametrize("delay", [0, 7])
def test_neither_the_order_of_keys_nor_extra_predictions_change_a_result(kind, delay):
    rng = np.random.default_rng(2)
    rows = list(untidy_rows(kind, 120))
    shuffled = [({key: x[key] for key in sorted(x, key=lambda _: rng.random())}, y) for x, y in rows]
    model = kind()

    def meddle():
        x = rows[rng.integers(len(rows))][0]
        if rng.random() < 0.3:
            answer(model, x | {"a": 1e20, "town": "Atlantis", f"new {rng.random()}": 3.0})
        if rng.random() < 0.3 and (kind is StreamRegressor or len(model.classes_)):
            model.predict([x])

    assert answers(model, shuffled, delay, meddle) == answers(kind(), rows, delay)


@KINDS
def test_predicting_a_batch_before_it_is_learned_changes_nothing_and_nor_does_the_order_of_columns(kind):
    rows = list(plain_rows(kind, 60))
    table, labels = pd.DataFrame([x for x, _ in rows]), [y for _, y in rows]
    asked = kind().partial_fit(table[:20][["c", "a", "b"]], labels[:20])
    asked.predict(table)
    asked.partial_fit(table[20:], labels[20:])
    assert answer(asked, rows[0][0]) == answer(kind().partial_fit(table, labels), rows[0][0])


def test_a_remembered_prediction_is_not_given_for_another_row():
    model = StreamRegressor()
    for index in range(100):
        model.learn_one({"x": 10 * (index % 3), "z": 1}, index % 3)
    alone = model.predict([{"z": 1}])[0]
    assert model.predict_one({"x": 0, "z": 1}) != alone == model.predict_one({"z": 1})


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1e30, 0), (3, -1e5)])
def test_a_targets_unit_and_offset_change_nothing(unit, offset):
    rows = list(plain_rows(StreamRegressor, 150))
    found = answers(StreamRegressor(), [(x, offset + unit * y) for x, y in rows])
    np.testing.assert_allclose((np.array(found[1:]) - offset) / unit, answers(StreamRegressor(), rows)[1:], atol=1e-4)


@KINDS
def test_one_wild_value_does_no_lasting_harm(kind):
    rng = np.random.default_rng(3)
    rows = list(plain_rows(kind, 680))
    clean = late_error(kind(), rows)
    cases = [(0, "a", 1e20), (rng.integers(5, 80), "b", -9999)]
    if kind is StreamRegressor:
        cases += [(0, None, 1e300), (rng.integers(5, 80), None, -1e40), (79, None, 20)]
    for at, column, wild in cases:
        x, y = rows[at]
        spoiled = [*rows[:at], (x | {column: wild}, y) if column else (x, wild), *rows[at + 1 :]]
        assert late_error(kind(), spoiled) <= (clean + 0.02 if kind is StreamClassifier else 1.2 * clean), (at, column)


@pytest.mark.parametrize("constant", [0.0, 0.1])
def test_a_target_that_starts_constant_or_moves_far_is_followed(constant):
    rows = [
        (x, constant if index < 60 else y + 1e4 * (index >= 200)) for index, (x, y) in enumerate(plain_rows(0, 340))
    ]
    found = np.array(answers(StreamRegressor(), rows))
    assert np.abs(found[:200]).max() < 20
    assert np.abs(found).max() < 2e4 and np.abs(found[-20:] - 1e4).mean() < 1e3


def test_a_word_decides_among_thousands_and_few_of_them_are_dense():
    rng = np.random.default_rng(4)
    rows = []
    for y in (rng.random(600) < 0.5).tolist():
        words = [f"filler{each}" for each in rng.integers(3000, size=8)] + [f"sign{y}{rng.integers(10)}"]
        rows.append((" ".join(words), y))
    model = StreamClassifier()
    with warnings.catch_warnings(action="error"):
        assert late_error(feature_extraction.BagOfWords() | model, rows) < 0.1
    assert len(model._online.columns.blank) < 60


def test_a_column_that_comes_late_among_many_words_is_learned_as_a_number():
    rng = np.random.default_rng(6)
    rows = []
    for index, price in enumerate(rng.uniform(1000, 1100, 400).tolist()):
        words = {f"filler{each}": 1 for each in rng.integers(3000, size=8)}
        rows.append((words | {"price": price} if index > 50 else words, price > 1050))
    assert late_error(StreamClassifier(), rows) < 0.15


def test_a_tiny_value_of_a_rare_key_does_no_harm():
    model = StreamRegressor()
    for index in range(100):
        model.learn_one({f"word {index}": 1e-30 if index == 90 else 1.0, "day": index % 7}, index % 2)
    assert abs(model.predict_one({"word 90": 1.0, "day": 3})) < 5


def test_a_sparse_matrix_and_a_polars_frame_are_read_as_their_rows():
    rng = np.random.default_rng(7)
    values = rng.normal(size=(40, 3)) * (rng.random((40, 3)) < 0.6)
    rows = [{column: value for column, value in enumerate(row) if value} for row in values.tolist()]
    frame = pl.DataFrame(values, schema=["a", "b", "c"])
    for given, plain in ((sparse.csr_array(values), rows), (frame, pd.DataFrame(values, columns=frame.columns))):
        model = StreamRegressor().partial_fit(given, values[:, 0])
        assert (
            model.predict(plain).tolist() == StreamRegressor().partial_fit(plain, values[:, 0]).predict(given).tolist()
        )


def test_one_hot_rows_without_their_zeros_are_learned():
    towns = np.random.default_rng(5).integers(6, size=300).tolist()
    model = preprocessing.OneHotEncoder(drop_zeros=True) | StreamRegressor()
    assert late_error(model, [({"town": f"town {each}"}, each**2) for each in towns]) < 0.5


@pytest.mark.parametrize("text", ["3", " -0.25", "1e-3", "1,250.50"])
def test_a_number_that_comes_as_text_gets_a_warning(text):
    with pytest.warns(UserWarning, match="'level' has numbers as text") as said:
        StreamRegressor().learn_one({"level": text, "host": "10.0.0.1", "floor": "3rd"}, 1)
    assert len(said) == 1 and said[0].filename == __file__


def test_a_row_with_no_known_column_gets_a_warning():
    model = StreamRegressor().partial_fit(pd.DataFrame({"income": range(9)}), range(9))
    for use in (model.predict, lambda rows: model.partial_fit(rows, [1])):
        with pytest.warns(UserWarning, match="has 0, and the model has learned 'income'"):
            use(np.ones((1, 1)))
