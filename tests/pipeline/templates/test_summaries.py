"""Free text and sparse matrices."""

import pickle
import tracemalloc
import uuid

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from onmar.pipeline import TemplateClassifier, TemplateRegressor, TemplateSearchClassifier
from onmar.pipeline.tabular.free_text import is_free_text
from onmar.pipeline.templates import summaries
from onmar.pipeline.templates.lesson import Lesson

from text_tables import notes

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RNG = np.random.default_rng(0)
INPUTS = ["note", "size"]
NAMES = notes(200).note.str.split()


@pytest.mark.parametrize("topics", [2, 6])
def test_a_search_is_within_a_point_of_tf_idf_with_logistic_regression(topics, few_candidates):
    train, test = notes(900, topics), notes(3000, topics, seed=1)
    rival = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(train.note, train.topic)
    found = TemplateSearchClassifier(3600, 1, 0).fit(train[INPUTS], train.topic)
    accuracy = found.score(test[INPUTS], test.topic)
    assert accuracy > rival.score(test.note, test.topic) - 0.01 > 0.85
    assert found.cv_score_ == pytest.approx(accuracy, abs=0.04)
    assert found.importances_["note"] > 0.5 > 0.05 > found.importances_["size"]


def test_text_of_noise_is_not_believed_and_nor_is_a_groups_own_text(few_candidates):
    table = notes(400)
    assert TemplateSearchClassifier(3600, 1, 0).fit(table[INPUTS], RNG.permutation(table.topic)).cv_score_ < 0.6
    groups = np.arange(400) // 4
    copies, labels = table[["note"]].iloc[groups], RNG.integers(2, size=100)[groups]
    leaking, honest = (TemplateSearchClassifier(3600, 1, 0).fit(copies, labels, each) for each in (None, groups))
    assert leaking.cv_score_ > 0.9 and honest.cv_score_ < 0.7


def test_a_quantity_is_learned_from_text_with_gaps_and_the_model_holds_no_word():
    train, test = notes(600), notes(200, seed=1)
    train.loc[::9, "note"] = None
    model = TemplateRegressor("Linear", 0).fit(train[INPUTS], 1e6 * (train["size"] + 3 * (train.topic == "t1")))
    content = pickle.dumps(model)
    assert pickle.loads(content).score(test[INPUTS], 1e6 * (test["size"] + 3 * (test.topic == "t1"))) > 0.75
    assert np.isfinite(model.predict(pd.DataFrame({"note": [None, "", 7], "size": 0.0}))).all()
    assert train.note[1][:14].encode() not in content


@pytest.mark.parametrize(
    "column",
    [
        [str(uuid.UUID(int=int(each) ** 2)) for each in RNG.integers(2**62, size=200)],
        [f"INV 2024 {number:04d} AB{number}" for number in range(200)],
        NAMES.str[:2].str.join(" "),  # People's names.
        NAMES.str[:4].str.join(" ")[:40].repeat(20),  # Categories with long names.
        notes(200).note.astype("category"),
        notes(12).note.repeat(20),
    ],
)
def test_identifiers_and_categories_are_no_free_text(column):
    assert not is_free_text(pd.Series(column))


def test_short_titles_and_repeated_sentences_are_free_text():
    assert is_free_text(NAMES.str[:4].str.join(" ")) and is_free_text(notes(50).note.repeat(20).astype(object))


def test_with_little_time_a_summary_learns_from_fewer_rows(monkeypatch):
    monkeypatch.setattr(summaries, "_FEWEST_LEARNED", 60)
    table = notes(600)
    labels = (table.topic == "t1").to_numpy(int)
    whole, hurried = (summaries.Summary.of_text(table.note, Lesson(labels, 0, seconds=each))[1] for each in (60, 1e-9))
    assert 0.2 < np.corrcoef(hurried[:, 0], labels)[0, 1] < np.corrcoef(whole[:, 0], labels)[0, 1] - 0.05


def test_a_narrow_sparse_matrix_is_the_same_as_its_array():
    inputs = RNG.random((80, 6)) * (RNG.random((80, 6)) < 0.4)
    dense, packed = (
        TemplateClassifier("KNN", 0).fit(each, inputs[:, 0] > 0) for each in (inputs, sparse.coo_array(inputs))
    )
    np.testing.assert_array_equal(packed.predict_proba(inputs), dense.predict_proba(sparse.csc_matrix(inputs)))


def test_a_wide_sparse_matrix_is_never_made_dense_and_its_full_column_is_kept(few_candidates):
    table = notes(1600)
    words = TfidfVectorizer().fit_transform(table.note)
    inputs = sparse.hstack([words, sparse.csr_matrix((1600, 10**6)), 1000 * table[["size"]].to_numpy()], "csr")
    labels = (table.topic == "t1") & (table["size"].abs() < 1)
    tracemalloc.start()
    found = TemplateSearchClassifier(3600, 1, 0).fit(inputs[:1000], labels[:1000])
    accuracy, peak = found.score(inputs[1000:], labels[1000:]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.87 and peak < 100e6  # Dense, it would take 8 GB.
    assert set(found.importances_.index[:2]) == {str(inputs.shape[1] - 1), "(all columns, through a linear model)"}
    row = inputs[-1]
    np.testing.assert_allclose(pickle.loads(pickle.dumps(found)).predict_proba(row), found.predict_proba(inputs)[-1:])
    with pytest.raises(ValueError, match="features"):
        found.predict(words)
