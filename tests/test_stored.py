"""What an earlier version stored. The archive dates from the commit that added it, and must never change."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from onmar.pipeline import load_results
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.checkpoint import read_checkpoint
from onmar.pipeline.templates.metadatabase import Metadatabase

from support import ONMAR, ROOT, call, checkpoints, finished


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Its paths were made relative, so that it names no machine.
    with zipfile.ZipFile(ROOT / "tests/stored/format-1.zip") as archive:
        archive.extractall(tmp_path)
    return tmp_path


def test_an_unfinished_experiment_opens_resumes_from_its_checkpoints_and_reports(stored, onmar):
    out = stored / "out"
    status, before = json.loads(onmar("status", out, "--json")[1]), finished(out)
    assert (status["done"], status["missing"]) == (4, 4)
    cells = {Cell.parse(str(path.relative_to(out / "checkpoints").with_suffix(""))): path for path in checkpoints(out)}
    begun = {cell: read_checkpoint(path, cell).progress.trace for cell, path in cells.items()}
    assert {cell.application for cell in begun} == {"clustering", "cnn", "video", "templates"}
    assert "would submit 4 cells" in call(*ONMAR, "resume", out, "--dry-run").stderr

    call(*ONMAR, "run", stored / "experiment.toml", "--out", out)
    assert before.items() < finished(out).items() and len(load_results(out)) == 8
    for cell, trace in begun.items():  # Times would differ if the timesteps had been run again.
        elapsed = pd.read_parquet(out / f"traces/{cell}.parquet").elapsed_seconds
        assert list(elapsed[: len(trace)]) == [row.elapsed_seconds for row in trace] != []
    assert len(pd.read_csv(out / "report/tables/ranks.csv")) == 8
    assert onmar("apply", out, "templates/loans/baseline/0", stored / "loans.csv")[1].count("\n") == 301


def test_a_model_predicts_as_it_did_and_a_metadatabase_seeds(stored, onmar):
    assert onmar("templates", "predict", stored / "model", stored / "loans.csv", "--out", stored / "now.csv")[0] == 0
    now, then = (pd.read_csv(stored / name) for name in ("now.csv", "predictions.csv"))
    assert (now.prediction == then.prediction).mean() > 0.98
    memory = Metadatabase(stored / "metadatabase", np.zeros(1, np.uint64), {"log_rows": 2.0})
    assert len(memory.seeds({}, np.random.default_rng(0), same_data=False)) == 8
