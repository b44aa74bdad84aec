import io
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from onmar.pipeline import load_results, run_once
from onmar.pipeline.engine.metrics import METRICS

from support import experiment, houses, loans, run_in_process, write_toml

OF_CLASSES = {
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": partial(metrics.f1_score, average="macro"),
}
OF_PROBABILITIES = {"log_loss": metrics.log_loss, "roc_auc": partial(metrics.roc_auc_score, multi_class="ovr")}
OF_NUMBERS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "largest": metrics.max_error,
}
SMALL = {"timesteps": 2, "population": 3, "generations": 1}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """A dataset for each metric, named after it."""
    folder = tmp_path_factory.mktemp("metrics")
    loans(folder / "loans.csv")
    houses(folder / "houses.csv")
    towns = {"path": "loans.csv", "label_column": "town"}
    prices = {"path": "houses.csv", "label_column": "price", "task": "regression"}
    datasets = {name: towns | {"metric": name} for name in OF_CLASSES | OF_PROBABILITIES}
    datasets |= {name: prices | {"metric": name} for name in OF_NUMBERS}
    file = write_toml(
        folder / "experiment.toml",
        runs=1,
        keep_models=True,
        approaches=["baseline", "pbt"],
        plugins={
            "metrics": {"largest": {"source": "sklearn.metrics:max_error", "better": "lower", "needs": "numbers"}}
        },
        datasets=datasets | {"digits": {"limit": 300, "metric": "log_loss"}},
        applications={
            "templates": SMALL | {"datasets": list(datasets), "fit_seconds": 0.03, "budget": 4},
            "cnn": SMALL | {"datasets": ["digits"], "multiply_adds_per_pixel": 500, "budget": 4},
        },
    )
    run_in_process(file, folder / "out")
    return folder / "out"


def test_every_metric_equals_scikit_learns_on_the_stored_predictions(out):
    results = load_results(out).set_index(["dataset", "approach"])
    assert set(results.metric) == {*METRICS, "largest"}
    for (dataset, approach, part), rows in load_results(out, "predictions").groupby(["dataset", "approach", "part"]):
        result = results.loc[dataset, approach]
        if result.metric in OF_NUMBERS:
            expected = OF_NUMBERS[result.metric](rows.true_value, rows.predicted_value)
            assert pd.isna(result.test_accuracy)
        elif result.metric in OF_CLASSES:
            expected = OF_CLASSES[result.metric](rows.true_class, rows.predicted_class)
        else:
            probabilities = rows[[f"probability_{name}" for name in sorted(set(rows.true_class))]].to_numpy()
            expected = OF_PROBABILITIES[result.metric](rows.true_class, probabilities)
        assert result[f"{part}_score"] == pytest.approx(expected, rel=1e-9), (dataset, approach, part)


def test_apply_gives_the_stored_numbers_and_probabilities(out, onmar):
    stored = load_results(out, "predictions").query("approach == 'pbt'")
    for dataset, file, flags in (("rmse", "houses.csv", []), ("log_loss", "loans.csv", ["--probabilities"])):
        status, output, messages = onmar("apply", out, f"templates/{dataset}/pbt/0", out.parent / file, *flags)
        rows = (
            stored[stored.dataset == dataset].dropna(axis="columns").rename(columns={"predicted_value": "prediction"})
        )
        applied = pd.read_csv(io.StringIO(output)).iloc[rows.example].select_dtypes("number")
        assert (status, messages) == (0, "") and applied.shape[1] == (3 if flags else 1)
        np.testing.assert_allclose(applied, rows[applied.columns], rtol=1e-6, atol=1e-9)
    refused = onmar("apply", out, "templates/rmse/pbt/0", out.parent / "houses.csv", "--probabilities")
    assert refused[0] == 2 and "predicts a number" in refused[2]


def test_show_gives_the_metric_and_the_schedule_of_the_best_lineage(out, onmar):
    output = onmar("show", out, "templates/rmse/pbt/0")[1]
    score = load_results(out).query("dataset == 'rmse' and approach == 'pbt'").test_score.item()
    assert "RMSE, so lower is better" in output and f"{score:#.4g}" in output and "template" in output


@pytest.mark.parametrize("approach", ["baseline", "onmar-knn", "offmar-knn", "guarded", "last-score"])
def test_a_search_lowers_an_error(approach):
    result = run_once("templates", "sklearn-diabetes", approach, timesteps=4, population=5, generations=1).result
    assert not result.higher_is_better and result.test_score < 0.9 * result.chance_score


@pytest.mark.parametrize(("threshold", "searches"), [({"theta_p": 1e6}, 2), ({"theta_p": 1}, 4)])
def test_a_gate_keeps_a_design_whose_error_is_below_theta_p(threshold, searches):
    run = run_once("templates", "sklearn-diabetes", "onmar-knn", **SMALL | {"timesteps": 4}, theta_t=1, **threshold)
    assert run.result.searches == searches and run.result.theta_p == threshold["theta_p"]


def test_a_relative_threshold_allows_an_error_to_grow():
    trace = run_once("templates", "sklearn-diabetes", "last-score", **SMALL, theta_t=0, theta_p_relative=0.8).trace
    assert trace.theta_p[1] == pytest.approx(trace.validation_score[0] / 0.8)


@pytest.mark.parametrize(
    ("application", "dataset", "keys", "cause"),
    [
        ("templates", "digits", {"metric": "rmse"}, "rmse is a metric for regression"),
        ("templates", "sklearn-diabetes", {"metric": "f1_macro"}, "f1_macro is a metric for classes"),
        ("templates", "sklearn-diabetes", {"task": "classification"}, "is a dataset for regression"),
        ("clustering", "digits", {"metric": "log_loss"}, "clustering gives none"),
        ("cnn", "digits", {"task": "regression"}, "needs a table"),
        ("cnn", "digits", {"metric": "logloss"}, "log_loss"),
        ("cnn", "digits", {"budget": 3}, "below timesteps"),
        ("cnn", "digits", {"split": [0.7, 0.2, 0.2]}, "add up to 1"),
    ],
)
def test_plan_refuses_a_bad_combination_by_name(tmp_path, onmar, application, dataset, keys, cause):
    file = experiment(tmp_path, application, datasets=[dataset], top={"datasets": {dataset: keys}})
    status, _, message = onmar("plan", file)
    assert status == 2 and cause in " ".join(message.split())


def test_check_accepts_regression(tmp_path, onmar):
    assert onmar("check", experiment(tmp_path, "templates", datasets=["sklearn-diabetes"], fit_seconds=0.03))[0] == 0
