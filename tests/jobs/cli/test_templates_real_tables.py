"""Weights, scorers and free text on the command line."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from onmar.pipeline import load_model
from onmar.pipeline.table_model.record import LABEL

from support import loans
from text_tables import notes


def answers(onmar, *command):
    status, output, messages = onmar(*command)
    assert (status, messages) == (0, "")
    return pd.read_csv(io.StringIO(output))


def test_free_text_is_learned_without_a_warning_and_show_says_that_it_matters(onmar, tmp_path):
    notes(700).to_csv(tmp_path / "notes.csv", index=False)
    (new := notes(300, seed=1)).to_csv(tmp_path / "new.csv", index=False)
    fit = "templates", "fit", tmp_path / "notes.csv", "--target", "topic", "--generations", 0, "--metric", "f1"
    model = tmp_path / "model"
    assert onmar(*fit, "--workers", 1, "--out", model)[::2] == (0, "")
    first = answers(onmar, "templates", "predict", model, tmp_path / "new.csv")
    assert (first.prediction == new.topic).mean() > 0.88
    shown = onmar("templates", "show", model)[1]
    assert "by their cross-validated F1 for 't" in shown and shown.index("  note\n") < shown.index("  size\n")
    shutil.rmtree(model / "members")
    assert onmar("templates", "predict", model, tmp_path / "new.csv")[1] == first.to_csv(
        index=False, float_format="%.4f"
    )


@pytest.mark.parametrize("shard_rows", [1000, 150])
def test_every_way_to_predict_decides_by_the_threshold(onmar, tmp_path, shard_rows):
    table = loans(file := tmp_path / "loans.csv")
    fit = "templates", "fit", file, "--target", "repaid", "--template", "Blend(threshold=0.1){1 * Logistic(c=0.1)}"
    fit += "--metric", "f1", "--positive", "=NO", "--shard-rows", shard_rows, "--workers", 1
    output = onmar(*fit, "--out", model := tmp_path / "model")[1]
    chances = load_model(model).predict_proba(table)[:, 1]
    expected = np.where(chances > 0.1, "yes", "=no")
    assert ((chances > 0.1) & (chances < 0.5)).any() and list(load_model(model).predict(table)) == list(expected)
    for command in ("templates", "predict"), ("apply",):
        assert list(answers(onmar, *command, model, file).prediction.str.removeprefix("'")) == list(expected)
    if shard_rows == 150:
        held_out = pd.read_parquet(model / "held-out.parquet")
        score = f1_score(held_out[LABEL] == 0, load_model(model).predict(held_out) == "=no")
        assert f"held-out F1 for '=no' of {score:.4g}" in output


@pytest.mark.parametrize("shard_rows", [1000, 200])
def test_weights_count_in_training_and_in_the_score_and_are_no_input(onmar, tmp_path, shard_rows):
    size = np.random.default_rng(0).normal(size=600)
    table = pd.DataFrame({"size": size, "price": size + [0, 10, 1000] * 200, "Trust": [9, 1, 0] * 200})
    table.to_csv(tmp_path / "a.csv", index=False)
    table[["size"]].to_csv(tmp_path / "new.csv", index=False)
    fit = "templates", "fit", tmp_path / "a.csv", "--target", "price", "--task", "regression", "--template", "Linear"
    output = onmar(*fit, "--weight", "Trust", "--shard-rows", shard_rows, "--workers", 1, "--out", tmp_path / "model")[
        1
    ]
    predicted = answers(onmar, "templates", "predict", tmp_path / "model", tmp_path / "new.csv").prediction
    assert np.mean(predicted - size) == pytest.approx(1, abs=0.5) and "held-out weighted RMSE" in output
    assert json.loads((tmp_path / "model/model.json").read_text())["score"] == pytest.approx(3, abs=0.7)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--weight", "incme"], "did you mean 'income'"),
        (["--weight", "town"], "should hold numbers"),
        (["--weight", "repaid"], "neither the target"),
        (["--weight", "income"], "line 3: income should be a weight of 0 or more, and is -0.1321"),
        (["--weight", "age"], "and is empty"),
        (["--weight", "nothing"], "too few rows have a weight above 0"),
        (["--positive", "yes"], "--positive needs"),
        (["--metric", "f1", "--positive", "yess"], "did you mean 'yes'"),
        (["--metric", "avg_precision"], "did you mean 'average_precision'"),
        (["--seed-from-same-data"], "needs a --metadatabase"),
    ],
)
def test_a_bad_option_is_refused_and_leaves_nothing(onmar, tmp_path, options, cause):
    loans(file := tmp_path / "loans.csv").assign(nothing=0).to_csv(file, index=False)
    status, _, message = onmar("templates", "fit", file, "--target", "repaid", "--out", tmp_path / "model", *options)
    assert status == 2 and cause in " ".join(message.split()) and list(tmp_path.iterdir()) == [file]
