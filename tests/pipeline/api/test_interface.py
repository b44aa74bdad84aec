import runpy

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

from onmar import pipeline
from onmar.pipeline import InputError, load_results, run_once

from support import ROOT, experiment, run_in_process

SMALL = {"timesteps": 6, "population": 4, "generations": 2}


def test_the_docs_list_exactly_what_is_exported():
    page = (ROOT / "docs/python.md").read_text()
    listed = {
        name
        for line in page.split("\n## All public names")[1].splitlines()
        if line.startswith("| `")
        for name in line.split("|")[1].split("`")[1::2]
    }
    assert listed == set(pipeline.__all__) and all(getattr(pipeline, name) for name in listed)


def test_one_run_scores_as_that_cell_of_an_experiment_and_results_load_with_a_warning_for_gaps(tmp_path):
    out = tmp_path / "out"
    run_in_process(experiment(tmp_path, runs=2, approaches=["onmar-knn"]), out)
    run, trace = (
        run_once("clustering", "digits", "onmar-knn", run=1, **SMALL),
        load_results(out, "traces").query("run == 1"),
    )
    assert list(run.trace.design) == list(trace.design) and run.result.test_accuracy == trace.test_accuracy.iloc[-1]
    (out / "results/clustering/digits/onmar-knn/run-000.parquet").unlink()
    with pytest.warns(UserWarning, match="1 of the 2 cells"):
        assert list(load_results(out).run) == [1]


def test_one_run_takes_arrays_and_objects_and_predicts_in_the_labels_given():
    images, labels = load_digits(return_X_y=True)
    images, labels = (images * 15).astype(np.uint8).reshape(-1, 8, 8), labels + 100
    application, gate = (
        runpy.run_path(ROOT / f"examples/{file}.py")[name] for file, name in (("sgd", "Sgd"), ("patient", "gate"))
    )
    run = run_once(application, (images[:1000], labels[:1000]), gate, **SMALL)
    assert np.mean(run.predict(images[1000:]) == labels[1000:]) > 0.75
    with pytest.raises(InputError, match="the model takes uint8"):
        run.predict(images[:, 0])
    assert run_once("templates", load_wine(return_X_y=True), fit_seconds=0.02, **SMALL).result.test_accuracy > 0.8


@pytest.mark.parametrize(
    ("application", "data", "settings", "cause"),
    [
        ("clustering", "digits", {"timestep": 3}, "did you mean 'timesteps'"),
        ("clustering", "digit", {}, "did you mean 'digits'"),
        ("cnn", (np.zeros((40, 3)), np.arange(40) % 2), {}, "cnn needs images"),
        ("templates", (np.zeros((40, 3)), np.arange(39) % 2), {}, "needs one label"),
    ],
)
def test_one_run_refuses_bad_input_with_its_cause(application, data, settings, cause):
    with pytest.raises(InputError, match=cause):
        run_once(application, data, **settings)
