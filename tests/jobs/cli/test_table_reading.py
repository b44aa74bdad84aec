"""How tables are read, from the command line."""

import io
import json

import pandas as pd
import pytest

from support import run_in_process

# The sign is + for an amount of over 1,000 with the allele T.
TRAINING = "amount;allèle;sign\n" + "".join(
    f"{amount}{row % 10},25;{allele};{'+' if allele == 'T' and '.' in amount else '-'}\n"
    for row in range(15)
    for amount in ("2.10", "40")
    for allele in "Tt"
)
NEW = "amount;allèle\n2.500;T\n2.500;t\n700;T\n"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.csv").write_text(TRAINING, "cp1252")
    (tmp_path / "new.csv").write_text(NEW, "utf-16")
    return tmp_path


def fit(onmar, *options):
    return onmar("templates", "fit", "train.csv", "--target", "sign", "--template", "Tree", "--out", "model", *options)


def predictions(output):
    return list(pd.read_csv(io.StringIO(output)).prediction)


def test_predict_reads_new_rows_as_fit_read_its_table(folder, onmar):
    status, _, message = fit(onmar)
    assert status == 2 and "--encoding cp1252" in message
    assert "'cp0' is not a text encoding" in fit(onmar, "--encoding", "cp0")[2]
    assert fit(onmar, "--encoding", "cp1252", "--text", "allèle")[0] == 0
    status, output, messages = onmar("templates", "predict", "model", "new.csv", "--encoding", "utf-16")
    assert (status, predictions(output), messages) == (0, ["+", "-", "-"], "")


def test_apply_reads_new_rows_as_the_experiment_read_its_table(folder, onmar):
    (folder / "experiment.toml").write_text(
        'runs = 1\napproaches = ["baseline"]\nkeep_models = true\n'
        '[datasets.own]\npath = "train.csv"\nlabel_column = "sign"\nencoding = "cp1252"\ntext_columns = ["allèle"]\n'
        '[applications.templates]\ndatasets = ["own"]\ntimesteps = 1\npopulation = 4\ngenerations = 1\ndepth = 1\n',
        "utf-8",
    )
    (folder / "train.csv").write_text(TRAINING + TRAINING * 3, "cp1252")
    run_in_process(folder / "experiment.toml", folder / "out")
    status, output, messages = onmar("apply", "out", "templates/own/baseline/0", "new.csv", "--encoding", "utf-16")
    assert (status, predictions(output), messages) == (0, ["+", "-", "-"], "")


def test_warnings_are_shown_again_with_the_scores_that_they_are_about(folder, onmar):
    (folder / "train.csv").write_text(TRAINING + "5,5;T;rare\n" * 2 + "6,5;t;few\n" * 4, "utf-8")
    for _, _, messages in (fit(onmar), fit(onmar), onmar("templates", "show", "model")):
        assert messages.count("'T' and 't'") == 1 and "too rare to be scored: 'rare' (2 rows)." in messages
        assert "each is scored on one row: 'few' (4 rows)." in messages


def test_a_model_of_format_1_goes_on_with_a_warning_if_its_table_is_now_read_differently(folder, onmar):
    (folder / "train.csv").write_text(TRAINING, "utf-8")
    assert fit(onmar, "--text", "allèle")[0] == 0
    record = json.loads((folder / "model/model.json").read_text()) | {"format": 1}
    del record["column_details"], record["warnings"], record["request"]["encoding"]
    del record["files"], record["checksum"]
    (folder / "model/model.json").write_text(json.dumps(record))
    status, _, messages = fit(onmar, "--text", "allèle")
    assert status == 0 and "an earlier onmar, which read train.csv differently" in messages
