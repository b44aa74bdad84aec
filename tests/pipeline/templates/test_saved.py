"""Saved estimators and models.

templates-0.zip was written by commit 1b152b9, whose pickles have no format number, and templates-1.zip by the commit
that added it. Each holds the four estimators, a model's folder and an export, with their outputs for a table that has
wild cells, durations, zones and groups. The first misread all of those, and must go on predicting as it did.
templates-2.zip holds the same for a table with free text and weights, and an estimator for a wide sparse matrix.
"""

import copy
import io
import pickle
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.feature_extraction.text import HashingVectorizer

from onmar.pipeline import InputError, TemplateClassifier, TemplateRegressor
from onmar.pipeline.templates import saved
from onmar.pipeline.templates.grammar import KINDS

from support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ESTIMATORS = ["classifier", "regressor", "search-classifier", "search-regressor"]


@pytest.fixture(scope="module", params=["templates-0", "templates-1", "templates-2"])
def stored(request, tmp_path_factory):
    with zipfile.ZipFile(ROOT / f"tests/stored/{request.param}.zip") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"))
    return folder


def assert_as_then(stored, name, now):
    # Single precision differs between CPUs.
    np.testing.assert_allclose(now, pd.read_parquet(stored / "outputs.parquet")[name], atol=1e-4)


def outputs(model, stored):
    table = pd.read_parquet(stored / "table.parquet").drop(columns=["client", "y"])
    return model.predict_proba(table)[:, 1] if hasattr(model, "classes_") else model.predict(table)


def our_modules(model):
    return set(re.findall(rb"onmar\.[\w.]+", pickle.dumps(model, protocol=0)))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_pickle_predicts_as_it_did_and_is_saved_again_without_private_names(stored, name):
    model = pickle.loads((stored / f"{name}.pickle").read_bytes())
    assert our_modules(model) == {type(model).__module__.encode()}
    for each in model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model):
        assert_as_then(stored, name, outputs(each, stored))


def test_what_a_format_has_of_decisions_findings_and_sparse_columns_is_kept(stored):
    search = pickle.loads((stored / "search-classifier.pickle").read_bytes())
    table = pd.read_parquet(stored / "table.parquet")
    inputs = table.drop(columns=["client", "y"])
    assert pickle.loads((stored / "search-regressor.pickle").read_bytes()).get_params()["metadatabase"] is None
    if not (stored / "sparse.pickle").exists():
        assert list(search.predict(inputs)) == list(search.classes_[search.predict_proba(inputs).argmax(axis=1)])
        with pytest.raises(AttributeError, match="fitted by an earlier onmar"):
            _ = search.leaderboard_
        return
    assert_as_then(stored, "decisions", search.predict(inputs))
    assert set(search.importances_.index) == set(inputs) and search.leaderboard_.weight.sum() == pytest.approx(1)
    matrix = HashingVectorizer(n_features=1000).transform(table.note)
    assert_as_then(stored, "sparse", pickle.loads((stored / "sparse.pickle").read_bytes()).predict(matrix))


def test_a_skops_file_predicts_as_it_did(stored):
    path = stored / "regressor.skops"
    model = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
    assert_as_then(stored, "regressor", outputs(model, stored))


@pytest.mark.parametrize(("name", "command"), [("model", ["templates", "predict"]), ("exported", ["apply"])])
def test_a_folder_predicts_as_it_did(stored, name, command, onmar):
    status, answers, messages = onmar(*command, stored / name, stored / "table.parquet")
    assert status == 0, messages
    assert_as_then(stored, name, pd.read_csv(io.StringIO(answers)).prediction)


@pytest.mark.parametrize("name", KINDS)
def test_no_kind_of_model_leaves_a_private_name_in_a_pickle(name):
    kind = KINDS[name]
    child = {"classifier": "Tree", "regressor": "Linear"}.get(kind.below)
    text = (
        name
        + "(rounds=2)" * ("rounds" in kind.parameters)
        + (f"{{{child}{f'; {child}' * kind.judged}}}" if child else "")
    )
    estimator = TemplateClassifier if kind.role == "classifier" else TemplateRegressor
    model = estimator(text, 0).fit(np.linspace(0, 1, 12)[:, None], np.arange(12) // 6)
    assert our_modules(model) == {estimator.__module__.encode()}


def test_a_newer_format_is_refused_before_its_parts_are_read(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(saved, "FORMAT", saved.FORMAT + 1)
        newer.setattr(saved, "_LABELS", dict.fromkeys(saved._LABELS, "not yet invented"))
        content = pickle.dumps(TemplateRegressor().fit([[0.0], [1.0]], [0, 1]))
    with pytest.raises(InputError, match="saved by a newer onmar"):
        pickle.loads(content)
