"""streams-0.zip is from before pickles had a format, and streams-1.zip has format 1. Neither may ever change.

Each holds both estimators after 450 of the rows in rows.json, and what they then predicted for the next 20. The first
also holds an experiment with one finished cell of the application `stream`, and one that was interrupted.
"""

import copy
import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import InputError, StreamClassifier, StreamRegressor

from support import ROOT, checkpoints

OLDEST = ROOT / "tests/stored/streams-0.zip"
ROWS = json.loads(zipfile.Path(OLDEST, "rows.json").read_text())


@pytest.mark.parametrize("archive", ["streams-0", "streams-1"])
@pytest.mark.parametrize(("name", "error"), [("classifier", 0.1), ("regressor", 0.2)])
def test_a_stored_estimator_predicts_as_it_did_and_goes_on_learning(archive, name, error):
    with zipfile.ZipFile(ROOT / f"tests/stored/{archive}.zip") as stored:
        model, then = pickle.loads(stored.read(f"{name}.pickle")), json.loads(stored.read(f"{name}.json"))
    predict = model.predict_proba if name == "classifier" else model.predict
    np.testing.assert_allclose(predict([row["x"] for row in ROWS[450:470]]), then, atol=1e-4)
    errors = []
    for row in ROWS[450:]:  # They pass the end of a window, where it searches.
        errors.append(abs(model.predict_one(row["x"]) - row[name]))
        model.learn_one(row["x"], row[name])
    assert np.mean(errors) < error and model.searches == 2


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.startswith("numpy") or (module, name) == ("onmar.pipeline.api.streams", "StreamRegressor")
        return super().find_class(module, name)


def test_a_pickle_names_only_the_public_class_and_goes_on_exactly_with_labels_outstanding():
    rows = [(row["x"] | {f"word {index % 70}": 1}, row["regressor"]) for index, row in enumerate(ROWS[:160])]

    def go_on(model, start, stop):
        for index in range(start, stop):
            yield model.predict_one(rows[index][0])
            if index >= 5:
                model.learn_one(*rows[index - 5])

    model = StreamRegressor(seed=3)
    list(go_on(model, 0, 125))
    loaded, copied = PublicOnly(io.BytesIO(pickle.dumps(model))).load(), copy.copy(model)
    assert list(go_on(loaded, 125, 160)) == list(go_on(copied, 125, 160)) == list(go_on(model, 125, 160))


def test_a_newer_format_is_refused():
    state = StreamClassifier().__getstate__()
    with pytest.raises(InputError, match="newer onmar"):
        StreamClassifier().__setstate__({"format": state["format"] + 1})


def test_an_old_experiment_resumes_and_its_report_warns_of_the_two_versions(tmp_path, monkeypatch, onmar):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(OLDEST) as stored:
        stored.extractall(tmp_path)
    out = tmp_path / "out"
    assert len(checkpoints(out)) == 1
    assert onmar("run", tmp_path / "experiment.toml", "--out", out)[0] == 0
    results = pd.read_parquet(out / "results").set_index("approach")
    assert " + " in results.code["frugal"] and results.test_score.min() > 0.8
    assert "different versions of the code" in (out / "report/index.html").read_text()
