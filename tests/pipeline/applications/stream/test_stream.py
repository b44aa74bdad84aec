from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from onmar.pipeline.applications.stream.ensemble import SPACE, Ensemble, Replay
from onmar.pipeline.applications.stream.history import History
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine.lineage import Held
from onmar.pipeline.engine.loop import run_cell

from support import experiment, houses, loans, problem_of, trace_of, untimed


def stream_file(folder, approaches=("baseline",), data=None, **settings):
    loans(folder / "loans.csv", rows=250)
    top = {"datasets": {"own": {"path": "loans.csv", "label_column": "repaid"} | (data or {})}, "keep_models": True}
    settings = {"datasets": ["own"], "timesteps": 4, "population": 3, "generations": 1, "theta_t": 1} | settings
    return experiment(folder, "stream", approaches=approaches, top=top, **settings)


def test_a_replay_predicts_what_the_live_ensemble_did_and_every_option_matters():
    rng = np.random.default_rng(0)
    history, live, found = History(330, False), Ensemble.new(False, 0), []
    for index, values in enumerate(rng.normal(size=(330, 2))):
        row = history.new_row(values)
        guesses = live.guesses(history, SPACE.start, row) if index > 1 else None
        found.append(guesses is not None and live.mixture.mix(guesses))
        history.add(row, 1 - index if index < 2 else int(values.sum() + rng.normal() > 0))
        live.learn(history, SPACE.start, guesses)
    replay = Replay(Ensemble.new(False, 0), history, range(2, 330))
    np.testing.assert_allclose(replay.under(SPACE.start)[1], found[2:], atol=1e-4)
    for gene, options in SPACE.genes.items():
        longer = sum(option > 330 for option in options) if gene.endswith("_window") else 0  # Those hold every row.
        outputs = {replay.under(SPACE.start | {gene: option})[1].tobytes() for option in options}
        assert len(outputs) == len(options) - max(0, longer - 1), gene


@pytest.mark.parametrize("approach", ["baseline", "onmar-knn", "guarded", "frugal", "pbt", "random-search", "optuna"])
def test_no_prediction_depends_on_its_own_label_or_a_later_one(tmp_path, approach):
    problem = problem_of(stream_file(tmp_path))
    labels = problem.dataset.labels.copy()
    labels[170:] = 1 - labels[170:]
    found = []
    for each in (problem, replace(problem, dataset=replace(problem.dataset, labels=labels))):
        progress, application = run_cell(each, APPROACHES[approach], lambda *_: None)
        found.append(application.predict_proba(progress.state, "test"))
    first = 50  # The rows of the first window are not tested.
    np.testing.assert_array_equal(found[0][: 171 - first], found[1][: 171 - first])
    assert len(found[0]) == 200 and not np.array_equal(found[0][171 - first], found[1][171 - first])


@pytest.mark.parametrize("approach", ["baseline", "frugal"])
def test_it_resumes_from_anywhere_and_its_score_is_that_of_its_windows(tmp_path, approach):
    problem = problem_of(stream_file(tmp_path, metric="log_loss"))
    saved = []

    def observe(progress, application):
        lineages = tuple(replace(each, held=Held(application.save(each.state))) for each in progress.lineages)
        saved.append(replace(progress, lineages=lineages))

    trace = run_cell(problem, APPROACHES[approach], observe)[0].trace
    assert trace[-1].test_score == pytest.approx(np.mean([row.window_score for row in trace]))
    for start in saved[5::4]:
        assert untimed(run_cell(problem, APPROACHES[approach], lambda *_: None, start)[0].trace) == untimed(trace)


def own_stream(folder, labels, **settings):
    """The input `level` tells the label, but for some noise."""
    levels = np.unique(labels, return_inverse=True)[1] + np.random.default_rng(0).normal(0, 0.2, len(labels))
    pd.DataFrame({"level": levels, "label": labels}).to_csv(folder / "rows.csv", index=False)
    return stream_file(folder, data={"path": "rows.csv", "label_column": "label"}, **settings)


def test_a_class_that_is_still_to_come_changes_nothing(tmp_path):
    labels = np.random.default_rng(1).choice(["calm", "windy"], 250)
    with_a_third = np.where(np.arange(250) >= 220, "alarm", labels)
    problem = problem_of(own_stream(tmp_path, with_a_third))
    dataset = problem.dataset
    two = replace(dataset, labels=np.maximum(dataset.labels - 1, 0), class_names=dataset.class_names[1:])
    found = []
    for each in (problem, replace(problem, dataset=two)):
        progress, application = run_cell(each, APPROACHES["onmar-knn"], lambda *_: None)
        found.append(application.predict_proba(progress.state, "test"))
    until = 221 - 50  # The first alarm is predicted before its label comes.
    np.testing.assert_array_equal(found[0][:until, 1:], found[1][:until])
    assert not found[0][:until, 0].any() and found[0][-1].argmax() == 0


def test_roc_auc_leaves_out_a_window_with_one_class(tmp_path, onmar):
    labels = np.random.default_rng(1).integers(2, size=250)
    labels[:100] = 0
    file, out = own_stream(tmp_path, labels, approaches=["baseline", "frugal"], metric="roc_auc"), tmp_path / "out"
    assert onmar("run", file, "--out", out)[0] == 0
    trace = pd.read_parquet(out / "traces").query("approach == 'frugal'")
    assert trace.window_score.isna().tolist() == [True, False, False, False]
    stored = pd.read_parquet(out / "predictions").query("approach == 'frugal' and part == 'test'")
    assert trace.test_score.iloc[-1] == pytest.approx(
        roc_auc_score(labels[50:], stored.filter(like="probability").iloc[:, 1])
    )
    assert not (out / "report/tables/best-on-validation.csv").exists()


def test_a_wild_first_row_and_a_constant_start_do_the_application_no_harm(tmp_path):
    levels = np.random.default_rng(2).random(250) * (np.arange(250) > 30)
    table = pd.DataFrame({"level": levels, "label": 10 * levels})
    table.iloc[0] = 1e20, -1e30
    table.to_csv(tmp_path / "rows.csv", index=False)
    data = {"path": "rows.csv", "label_column": "label", "task": "regression"}
    assert trace_of(problem_of(stream_file(tmp_path, data=data)), "static")[-1].test_score < 1


def test_regression_beats_the_previous_value(tmp_path):
    houses(tmp_path / "houses.csv")
    data = {"path": "houses.csv", "label_column": "price", "task": "regression", "split": "ordered"}
    last = trace_of(problem_of(stream_file(tmp_path, data=data)), "static")[-1]
    assert last.window_score < last.previous_label_score / 4


def test_the_report_shows_the_windows_and_the_previous_label(tmp_path, onmar):
    out = tmp_path / "out"
    assert onmar("run", stream_file(tmp_path, ["static", "frugal"]), "--out", out)[0] == 0
    labels = pd.read_csv(tmp_path / "loans.csv").repaid.to_numpy()
    table = pd.read_csv(out / "report/tables/windows.csv").set_index("approach")
    assert table.previous_label["static"] == pytest.approx(np.mean(labels[50:] == labels[49:-1]))
    stored = pd.read_parquet(out / "predictions").query("approach == 'frugal' and part == 'test'")
    assert table["mean"]["frugal"] == pytest.approx(np.mean(stored.predicted_class == labels[50:]))
    assert log_loss(stored.true_class, stored.filter(like="probability")) < 0.5
    assert list(out.glob("report/figures/windows*"))
    assert "StreamClassifier" in onmar("apply", out, "stream/own/static/0", tmp_path / "loans.csv")[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"approaches": ["offmar-knn"]}, "come only once"),
        ({"select_on": "test"}, "not yet arrived"),
        ({"data": {"split": [0.6, 0.2, 0.2]}}, "order of its rows"),
        ({"timesteps": 100}, "too few"),
    ],
)
def test_what_a_stream_cannot_do_is_refused(tmp_path, onmar, change, message):
    status, _, messages = onmar("prepare", stream_file(tmp_path, **change))
    assert status == 2 and message in " ".join(messages.split())
