import io
import json
import shutil
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import load_model
from onmar.pipeline.table_model.record import LABEL
from onmar.pipeline.templates.grammar import KINDS

from support import call, experiment, finished, loans

LINE = "ClassifierModel{Sigmoid}"


def predicted(output):
    return pd.read_csv(io.StringIO(output)).prediction.str.removeprefix("'")


def test_fit_prints_a_tree_and_a_held_out_score_and_predict_takes_columns_in_any_order(onmar, tmp_path):
    loans(tmp_path / "loans.csv")
    fit = "templates", "fit", tmp_path / "loans.csv", "--target", "Repaid", "--out", tmp_path / "model", "--time-limit"
    status, output, _ = onmar(*fit, 3)
    assert status == 0 and "template: " in output and "on 240 rows, and scored on 60 others" in output
    new = loans(tmp_path / "new.csv", 100, seed=1)
    new[["town", "age", "income"]].to_parquet(tmp_path / "new.parquet")
    status, answers, _ = onmar("templates", "predict", tmp_path / "model", tmp_path / "new.parquet")
    assert status == 0 and (predicted(answers) == new.repaid).mean() > 0.85 and ",=no" not in answers
    assert onmar(*fit, 3)[1] == output == onmar("templates", "show", tmp_path / "model")[1]
    assert "fitted with another time-limit" in onmar(*fit, 4)[2]
    new.drop(columns="age").to_csv(tmp_path / "new.csv")
    assert "column for age" in onmar("templates", "predict", tmp_path / "model", tmp_path / "new.csv")[2]


def test_the_held_out_score_of_noise_is_chance_and_a_leak_is_named(onmar, tmp_path):
    table = loans(tmp_path / "loans.csv", 1000)
    table.assign(repaid=np.random.default_rng(5).permutation(table.repaid)).to_csv(tmp_path / "noise.csv", index=False)
    table.assign(twin=table.repaid == "yes").to_csv(tmp_path / "leak.csv", index=False)
    options = "--target", "repaid", "--template", "KNN(k=1)", "--out"
    assert onmar("templates", "fit", tmp_path / "noise.csv", *options, tmp_path / "a")[::2] == (0, "")
    assert json.loads((tmp_path / "a/model.json").read_text())["accuracy"] < 0.6
    assert "twin gives the class away" in onmar("templates", "fit", tmp_path / "leak.csv", *options, tmp_path / "b")[2]


@pytest.mark.slow
def test_a_member_of_every_kind_is_read_back_and_one_that_is_lost_is_fitted_again(onmar, tmp_path):
    def smallest(name, kind):
        child = {"classifier": "Tree", "regressor": "Linear"}.get(kind.below)
        text = name + (f"{{{child}{f'; {child}' * kind.judged}}}" if child else "")
        return text if kind.role == "classifier" else f"ClassifierModel{{{text}}}"

    loans(table := tmp_path / "loans.csv", 100)
    members = ", ".join(smallest(name, kind) for name, kind in KINDS.items() if not kind.weighted)
    template, model = f"Blend(folds=2){{1 * Voting{{{members}}}}}", tmp_path / "model"
    assert onmar("templates", "fit", table, "--target", "repaid", "--template", template, "--out", model)[0] == 0
    status, first, messages = onmar("templates", "predict", model, table)
    assert (status, messages) == (0, "")
    shutil.rmtree(model / "members")
    _, second, messages = onmar("templates", "predict", model, table)
    assert first == second and "fitting it again" in messages
    (member,) = model.glob("members/*")
    with zipfile.ZipFile(member) as archive:  # So no change of our code, be it a comment or a name, can outdate it.
        assert "onmar.pipeline" not in archive.read("schema.json").decode()


def test_a_member_is_fitted_again_for_another_scikit_learn_and_needs_no_shard_otherwise(onmar, tmp_path, monkeypatch):
    loans(table := tmp_path / "loans.csv", 100)
    onmar("templates", "fit", table, "--target", "repaid", "--template", "Tree", "--out", model := tmp_path / "model")
    with monkeypatch.context() as other:
        other.setattr("sklearn.__version__", "9.0")
        _, expected, messages = onmar("templates", "predict", model, table)
        assert "scikit-learn 9.0; fitting it again" in messages and onmar("templates", "predict", model, table)[2] == ""
    shutil.rmtree(model / "shards")
    assert onmar("templates", "predict", model, table) == (0, expected, "")
    assert list(predicted(onmar("apply", model, table)[1])) == list(predicted(expected))
    assert list(load_model(model).predict(pd.read_csv(table))) == list(predicted(expected))


def test_shards_are_disjoint_and_stratified_and_only_a_missing_member_is_trained_again(onmar, tmp_path):
    table, model = loans(tmp_path / "loans.csv", 2000).sort_values("repaid"), tmp_path / "model"
    table.to_csv(tmp_path / "loans.csv", index=False)
    fit = "templates", "fit", tmp_path / "loans.csv", "--target", "repaid", "--template", LINE
    fit += "--shard-rows", 600, "--out", model
    assert "3 members" in onmar(*fit)[1]
    parts = [pd.read_parquet(path) for path in (*sorted(model.glob("shards/*")), model / "held-out.parquet")]
    assert sorted(pd.concat(parts).income) == sorted(table.income) and len(parts[-1]) == 400
    assert [part[LABEL].mean() for part in parts] == pytest.approx([(table.repaid == "yes").mean()] * 4, abs=0.005)
    assert (
        predicted(onmar("templates", "predict", model, tmp_path / "loans.csv")[1]) == table.repaid.values
    ).mean() > 0.98

    (model / "results/templates/table/member/run-001.parquet").unlink()
    before = finished(model)
    assert "2 of its 3 members" in onmar("templates", "predict", model, tmp_path / "loans.csv")[2]
    assert json.loads(onmar("status", model, "--json")[1])["missing"] == 1
    assert onmar(*fit)[0] == 0
    assert before.items() < finished(model).items()
    assert "holds a model" in onmar("run", experiment(tmp_path), "--out", model)[2]
    assert "holds a model" in onmar("report", model)[2]


def test_a_refused_fit_leaves_nothing_behind_and_touches_no_other_folder(onmar, tmp_path):
    loans(table := tmp_path / "loans.csv")
    status, _, message = onmar("templates", "fit", table, "--target", "repayed", "--out", tmp_path / "model")
    assert status == 2 and "did you mean 'repaid'" in message and list(tmp_path.iterdir()) == [table]
    assert "holds other files" in onmar("templates", "fit", table, "--target", "repaid", "--out", tmp_path)[2]


def test_a_quantity_is_fitted_and_predicted_without_torch(onmar, tmp_path):
    table = loans(tmp_path / "loans.csv").dropna()
    table.assign(limit=3 * table.income + 100).to_csv(file := tmp_path / "limits.csv", index=False)
    fit = "templates", "fit", file, "--target", "limit", "--task", "regression", "--metric", "mae", "--time-limit", 2
    script = "import atexit, sys, onmar.jobs.cli as c; atexit.register(lambda: print('torch' in sys.modules)); c.main()"
    output = call(sys.executable, "-c", script, *fit, "--out", tmp_path / "model").stdout
    assert "a constant prediction gets" in output and output.endswith("False\n")
    answers = pd.read_csv(io.StringIO(onmar("templates", "predict", tmp_path / "model", file)[1]))
    assert np.corrcoef(answers.prediction, table.income)[0, 1] > 0.98
    assert "needs classes" in onmar("templates", "predict", tmp_path / "model", file, "--probabilities")[2]


def test_groups_and_the_last_rows_are_held_out_as_such_and_probabilities_sum_to_one(onmar, tmp_path):
    table = loans(tmp_path / "loans.csv").assign(family=np.arange(300) // 10)
    table.to_csv(file := tmp_path / "loans.csv", index=False)
    fit = "templates", "fit", file, "--target", "repaid", "--template", LINE, "--shard-rows", 150
    assert onmar(*fit, "--group", "family", "--out", tmp_path / "groups")[0] == 0
    assert set(pd.read_parquet(tmp_path / "groups/held-out.parquet").family.value_counts()) == {10}
    assert onmar(*fit, "--ordered", "--out", tmp_path / "last")[0] == 0
    assert list(pd.read_parquet(tmp_path / "last/held-out.parquet").income) == list(table.income[240:])
    answers = pd.read_csv(io.StringIO(onmar("templates", "predict", tmp_path / "last", file, "--probabilities")[1]))
    assert answers.shape[1] == 5 and answers.iloc[:, 3:].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("shard_rows", [1000, 100])
def test_wild_cells_and_identifiers_are_named_and_do_no_harm(onmar, tmp_path, shard_rows):
    table = loans(tmp_path / "clean.csv").assign(number=np.random.default_rng(0).permutation(300))
    table.to_csv(tmp_path / "clean.csv", index=False)
    table.assign(income=table.income.where(table.index != 200, 1e20)).to_csv(file := tmp_path / "wild.csv", index=False)
    fit = "templates", "fit", file, "--target", "repaid", "--template", "Logistic", "--workers", 1
    messages = onmar(*fit, "--shard-rows", shard_rows, "--out", tmp_path / "model")[2]
    assert "income is 1e+20 on line 202" in messages and "number has a different whole number" in messages
    assert onmar("templates", "show", tmp_path / "model")[2] == messages
    _, answers, messages = onmar("templates", "predict", tmp_path / "model", tmp_path / "clean.csv")
    assert (predicted(answers) == table.repaid).mean() > 0.95 and messages == ""
    assert onmar("templates", "predict", tmp_path / "model", file)[2].count("income is 1e+20 on line 202") == 1


def test_the_clock_is_followed_in_files_and_a_change_of_zone_is_told(onmar, tmp_path):
    hours = np.random.default_rng(0).integers(6, 12, 200)

    def table(start, zone):
        clock = pd.Timestamp(start) + pd.to_timedelta(np.arange(200) // 4 * 24 + hours, "h")
        return pd.DataFrame({"time": clock.tz_localize(zone), "shift": np.where(hours % 2, "odd", "even")})

    table("2025-06-01", "Europe/Berlin").to_parquet(tmp_path / "summer.parquet")
    fit = "templates", "fit", tmp_path / "summer.parquet", "--target", "shift", "--template", "Tree"
    assert onmar(*fit, "--out", tmp_path / "model")[0] == 0
    for zone, warnings in ("Europe/Berlin", 0), ("Asia/Tokyo", 1):
        (new := table("2025-10-01", zone)).to_csv(tmp_path / "new.csv", index=False)
        _, answers, messages = onmar("templates", "predict", tmp_path / "model", tmp_path / "new.csv")
        assert list(predicted(answers)) == list(new["shift"])
        assert messages.count("warning") == messages.count("time has times in another time zone") == warnings


@pytest.mark.parametrize(("unit", "offset"), [(1e-12, 0), (1, 1e11)])
def test_a_quantity_is_learned_in_any_unit(onmar, tmp_path, unit, offset):
    table = loans(file := tmp_path / "limits.csv")
    table.assign(limit=unit * table.income + offset).to_csv(file, index=False)
    fit = "templates", "fit", file, "--target", "limit", "--task", "regression", "--shard-rows", 150, "--workers", 1
    assert onmar(*fit, "--template", "GradientBoostingRegressor(rate=0.3)", "--out", tmp_path / "model")[0] == 0
    answers = pd.read_csv(io.StringIO(onmar("templates", "predict", tmp_path / "model", file)[1])).prediction
    assert np.std((answers - offset) / unit - table.income) < 0.3


@pytest.mark.parametrize("shard_rows", [1000, 100])
@pytest.mark.parametrize(
    "how", [["roc_auc", "--template", "Tree"], ["r2", "--template", "Linear", "--task", "regression"]]
)
def test_a_held_out_score_that_is_undefined_is_explained(onmar, tmp_path, how, shard_rows):
    loans(file := tmp_path / "a.csv").assign(repaid=np.arange(300) % 2 * (np.arange(300) < 200)).to_csv(
        file, index=False
    )
    fit = "templates", "fit", file, "--target", "repaid", "--ordered", "--shard-rows", shard_rows, "--workers", 1
    status, output, _ = onmar(*fit, "--out", tmp_path / "model", "--metric", *how)
    assert status == 0 and "is undefined, since all held-out rows have the same" in output
    assert " nan" not in output and "NaN" not in (tmp_path / "model/model.json").read_text()
