"""What earlier versions stored. Each archive dates from the commit that added it, and must never change.

format-N.zip holds an unfinished experiment, a model and, from format 3 on, an export. Format 4 adds a policy, a cell
that uses it, and pickled tuners. scores-1.zip holds what the first release computed: the traces of a grid of every
application and approach, those of format-1.zip's experiment once resumed, and a saved estimator.
format-5.zip holds a sequential grid with a copy of its plug-in, and a cell in the middle of a race.
tuner-2.zip holds a pickled tuner and a tuner's folder, and pipeline/api/test_tuner_options.py goes on from them.
"""

import json
import zipfile

import joblib
import numpy as np
import pandas as pd
import pytest

from onmar.jobs.execution.local import run_here
from onmar.jobs.planning.preparation import Place, prepared_again
from onmar.jobs.state.ledger import Ledger
from onmar.jobs.state.versions import Wishes
from onmar.pipeline import load_results
from onmar.pipeline.common import provenance
from onmar.pipeline.config.settings import Method
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.checkpoint import read_checkpoint
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.templates.metadatabase import Metadatabase

from support import ROOT, assert_evaluations_are_counted, checkpoints, finished, run_in_process, write_toml

ROW = ["application", "dataset", "approach", "run", "phase", "timestep"]
ALWAYS_KNOWN = ["validation_accuracy", "test_accuracy", "test_average_precision", "design"]
SEARCH_WHATEVER_THE_SCORES = "baseline|offmar|static|periodic|random-gate"


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Their paths were made relative, so that they name no machine.

    def into_a_folder(*names):
        for name in names:
            with zipfile.ZipFile(ROOT / f"tests/stored/{name}.zip") as archive:
                archive.extractall(tmp_path)
        return tmp_path

    return into_a_folder


@pytest.fixture
def stored(unpack):
    return unpack("format-1", "scores-1")


def assert_as_released(out, expected, subtests):
    """Another kind of CPU rounds differently, which can change a design. test_exact.py holds scores for any CPU."""
    theirs = pd.read_parquet(expected)
    ours = pd.read_parquet(out / "traces")[theirs.columns]
    pd.testing.assert_frame_equal(ours[ROW], theirs[ROW])
    pd.testing.assert_frame_equal(ours.isna()[ALWAYS_KNOWN], theirs.isna()[ALWAYS_KNOWN])
    blind = theirs.approach.str.match(SEARCH_WHATEVER_THE_SCORES)
    assert list(ours.searched[blind]) == list(theirs.searched[blind])

    made_with = json.loads(expected.with_name("made-with.json").read_text())
    versions = {name: provenance.versions().get(name) for name in made_with["versions"]}  # Later stamps name more.
    now = {"cpu": provenance.cpu_model(), "versions": versions | {"onmar": made_with["versions"]["onmar"]}}
    for application in theirs.application.unique():
        with subtests.test(application=application):
            own = theirs.application == application
            try:
                pd.testing.assert_frame_equal(ours[own], theirs[own], rtol=1e-6, atol=0)
            except AssertionError:
                if made_with != now:
                    pytest.skip(f"the scores of {application} differ, but the stored ones come from {made_with}")
                raise


def test_every_application_and_approach_gives_the_traces_of_the_first_release(stored, subtests):
    run_in_process(stored / "grid.toml", stored / "grid")
    assert len(finished(stored / "grid")) == 4 * 11
    assert_as_released(stored / "grid", stored / "grid.parquet", subtests)


def test_an_estimator_that_the_first_release_saved_predicts_as_it_did(stored):
    model, then = joblib.load(stored / "classifier.joblib"), pd.read_parquet(stored / "probabilities.parquet")
    table = pd.read_csv(stored / "loans.csv").drop(columns="repaid")
    np.testing.assert_allclose(model.predict_proba(table), then, atol=1e-6)  # Single precision differs between CPUs.
    assert list(model.predict(table)) == list(then.idxmax(axis=1))


@pytest.mark.parametrize("archive", ["format-1", "format-2", "format-3", "format-4"])
def test_an_unfinished_experiment_opens_resumes_from_its_checkpoints_and_reports(unpack, archive, onmar, subtests):
    stored = unpack(archive, "scores-1")
    out = stored / "out"
    status, before = json.loads(onmar("status", out, "--json")[1]), finished(out)
    assert (status["done"], status["missing"]) == (4, 4)
    cells = {Cell.parse(str(path.relative_to(out / "checkpoints").with_suffix(""))): path for path in checkpoints(out)}
    begun = {cell: read_checkpoint(path, cell, Method()).progress.trace for cell, path in cells.items()}
    assert {cell.application for cell in begun} == {"clustering", "cnn", "video", "templates"}
    assert "would submit 4 cells" in onmar("resume", out, "--dry-run")[2]

    assert onmar("run", stored / "experiment.toml", "--out", out)[0] == 0
    assert before.items() < finished(out).items() and len(load_results(out)) == 8
    for cell, trace in begun.items():  # Times would differ if the timesteps had been run again.
        elapsed = pd.read_parquet(out / f"traces/{cell}.parquet").elapsed_seconds
        assert list(elapsed[: len(trace)]) == [row.elapsed_seconds for row in trace] != []
    assert len(pd.read_csv(out / "report/tables/ranks.csv")) == 8
    assert onmar("apply", out, "templates/loans/baseline/0", stored / "loans.csv")[1].count("\n") == 301
    assert_as_released(out, stored / "resumed.parquet", subtests)


def test_files_of_format_1_are_kept_without_their_manifest_only_on_the_users_word(stored, onmar):
    out = stored / "out"
    (out / "manifest.json").unlink()
    site = write_toml(stored / "site.toml", scheduler="pbs")
    command = "submit", stored / "experiment.toml", "--out", out, "--site", site, "--prepare", "job"
    status, _, message = onmar(*command)
    assert status == 2 and "--trust-files" in message and not (out / "manifest.json").exists()
    assert onmar(*command, "--trust-files", "--dry-run")[0] == 0


@pytest.mark.parametrize("archive", ["format-1", "format-2", "format-3", "format-4"])
def test_a_model_predicts_as_it_did(unpack, archive, onmar):
    stored = unpack(archive)
    assert json.loads(onmar("status", stored / "model", "--json")[1])["done"] == 1
    assert onmar("templates", "predict", stored / "model", stored / "loans.csv", "--out", stored / "now.csv")[0] == 0
    now, then = (pd.read_csv(stored / name) for name in ("now.csv", "predictions.csv"))
    assert (now.prediction == then.prediction).mean() > 0.98


def test_a_cell_of_learned_resumes_with_the_users_policy(unpack):
    stored = unpack("format-4")
    (path,) = checkpoints(stored / "learned")
    begun = read_checkpoint(path, Cell("clustering", "digits", "learned", 0), Method()).progress.record
    run_in_process(stored / "learned.toml", stored / "learned")
    evaluations = load_results(stored / "learned", "evaluations")
    assert list(evaluations.cpu_seconds[:8]) == [row.cpu_seconds for row in begun] and len(evaluations) > 8
    assert "policy-" in load_results(stored / "learned").code.item()
    assert_evaluations_are_counted(stored / "learned")


@pytest.mark.parametrize("archive", ["format-3", "format-4"])
def test_an_exported_model_predicts_as_it_did(unpack, archive, onmar):
    stored = unpack(archive)
    assert onmar("apply", stored / "exported", stored / "loans.csv", "--out", stored / "now.csv")[0] == 0
    now, then = (pd.read_csv(stored / name) for name in ("now.csv", "applied.csv"))
    assert (now.prediction == then.prediction).mean() > 0.98


def test_a_sequential_grid_goes_on_with_its_copy_of_a_plugin_and_a_race_from_its_middle(unpack, onmar):
    stored = unpack("format-5")
    for name, cells in (("sequential", 24), ("raced", 1)):
        out = stored / name
        (path,) = checkpoints(out)
        cell = Cell.parse(str(path.relative_to(out / "checkpoints").with_suffix("")))
        begun = read_checkpoint(path, cell, Method()).progress
        status = json.loads(onmar("status", out, "--json")[1])
        assert status["missing"] == 1 and status["core_hours_spent"] > 0
        grid = prepared_again(Ledger(Folder(out)), Place.HERE, Wishes(), write=True, skip_unavailable=False)
        assert run_here(Ledger(grid.folder), grid, 1) and len(finished(out)) == cells
        trace = pd.read_parquet(out / f"traces/{cell}.parquet")
        assert list(trace.elapsed_seconds[: len(begun.trace)]) == [row.elapsed_seconds for row in begun.trace]
        assert_evaluations_are_counted(out)


def test_a_metadatabase_seeds(stored):
    memory = Metadatabase(stored / "metadatabase", "classifier", np.zeros(1, np.uint64), {"log_rows": 2.0})
    assert len(memory.seeds(same_data=False)) == 8
