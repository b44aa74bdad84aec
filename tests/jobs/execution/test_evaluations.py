"""The evaluations table has the rows that the results count, whatever the cells went through."""

import pandas as pd
import pyarrow as pa
import pytest

from onmar.pipeline import load_results
from onmar.pipeline.approaches import APPROACHES
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.evaluations import evaluation_tables

from plugins import counter
from support import assert_evaluations_are_counted, checkpoints, experiment, problem_of

MORTAL = """
import os, signal
from pathlib import Path

from onmar.pipeline import Application, Chromosome, Diverged, Interval
from onmar.pipeline.engine import record

LIFE = Path(__file__).with_name("life")


class Mortal(Application):
    space = Chromosome({"by": Interval(0, 6), "luck": [1, 3, 5]})
    steps = 0

    def start(self):
        return 0.0

    def step(self, state, design, rng):
        Mortal.steps += 1
        if LIFE.exists() and Mortal.steps == int(LIFE.read_text()):
            os.kill(os.getpid(), signal.SIGKILL)
        if design["by"] > 5:
            raise Diverged
        return state + design["by"] + int(rng.integers(design["luck"]))

    def predict(self, state, part):
        labels = self.fold.labels(part).copy()
        labels[int(state) :] = (labels[int(state) :] + 1) % self.fold.classes
        return labels


class InAWorker(Mortal):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        record.PAGE_ROWS = 4  # So that the checkpoints have pages beside them.
"""


def mortal(folder, name):
    folder.mkdir()
    (folder / "mortal.py").write_text(MORTAL)
    top = {"plugins": {"applications": {"mortal": f"mortal.py:{name}"}}, "checkpoint_minutes": 1e-9}
    return experiment(folder, "mortal", approaches=APPROACHES, timesteps=5, theta_t=1, budget=22, top=top)


@pytest.mark.lengthy
def test_after_kills_and_with_shared_work_every_approach_stores_each_evaluation_once(run, tmp_path):
    file, out = mortal(tmp_path / "killed", "InAWorker"), tmp_path / "out"
    for life in (8, 11):
        file.with_name("life").write_text(str(life))
        run(file, out, status=1)
        assert checkpoints(out) and list(out.glob("checkpoints/**/*.pages/*"))
    file.with_name("life").unlink()
    run(file, out)
    assert not checkpoints(out) and load_results(out).shared_cpu_seconds.gt(0).any()
    assert_evaluations_are_counted(out)

    stored = load_results(out, "evaluations")
    assert stored.cpu_seconds.notna().all() and stored.diverged.any()
    problem = problem_of(mortal(tmp_path / "spared", "Mortal"))
    for name, approach in APPROACHES.items():
        record = run_cell(problem, approach, lambda *_: None)[0].record
        tables = evaluation_tables(record, Cell("mortal", "digits", name, 0), problem.metric, with_scores=True)
        expected = pa.concat_tables(tables).to_pandas().drop(columns="cpu_seconds")
        own = stored[stored.approach == name].reset_index(drop=True)
        pd.testing.assert_frame_equal(own[expected.columns], expected, check_exact=True)


def test_only_the_first_runs_keep_their_evaluations_if_the_file_says_so(run, tmp_path):
    run(counter(tmp_path, runs=3, top={"keep_evaluations": 2}), tmp_path / "out")
    assert set(load_results(tmp_path / "out", "evaluations").run) == {0, 1}
