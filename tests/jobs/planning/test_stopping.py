"""`stop_when_decided`, from the command line. Most results are written here, as if their cells had run."""

import pandas as pd
import pytest

from onmar.analysis.loading.from_folder import study_of_folder
from onmar.analysis.loading.from_table import study_of_table
from onmar.analysis.loading.table_stopping import with_stopping_rule
from onmar.analysis.page.answers import answers
from onmar.analysis.page.cautions import cautions
from onmar.analysis.page.methods import methods
from onmar.analysis.page.stopping import stopping_rule, stops_table
from onmar.analysis.statistics.results_tables import against_the_reference
from onmar.jobs.cli import experiments
from onmar.jobs.state.ledger import Ledger
from onmar.pipeline import load_results
from onmar.pipeline.engine.progress import Result
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.manifest import read_manifest
from onmar.pipeline.storage.tables import TableWriter

from plugins import contest
from support import experiment, finished

LEADS = {"baseline": 0, "static": -0.2, "periodic": 0, "pbt": None}  # None is as often far ahead as far behind.


def finish(out, scheduler, leads=LEADS, but=()):
    """The cells of the last array."""
    folder, manifest = Folder(out), read_manifest(Folder(out))
    claim = [each for each in Ledger(folder).claims() if each.tasks != [["look"]]][-1]
    for cell in (Cell.parse(name) for names in claim.tasks for name in names if name not in but):
        lead = leads[cell.approach]
        score = 0.6 + cell.run / 200 + (0.1 * (-1) ** cell.run if lead is None else lead)
        result = Result(**dict.fromkeys(Result._fields))._replace(test_score=score, metric="accuracy")
        TableWriter(folder, cell, manifest.origin_of(cell).text(), None).write_result(result)
    for job in scheduler.alive():
        scheduler.end(job, "COMPLETED")


def sequential(folder, approaches=tuple(LEADS), **top):
    return experiment(folder, runs=30, approaches=approaches, top={"stop_when_decided": True} | top)


def test_each_look_submits_the_next_runs_of_those_that_are_undecided(onmar, submit, scheduler, status, tmp_path):
    out = tmp_path / "out"
    assert "48 cells" in submit(sequential(tmp_path), out)
    array, look = scheduler.jobs
    assert look.after == [array.id] and (status(out)["awaiting_a_look"], status(out)["look"]) == (72, "queued")
    for cells in (12, 15, 10):
        finish(out, scheduler)
        assert f"{cells} cells" in onmar("look", out)[1] and len(scheduler.alive()) == 2
    finish(out, scheduler)
    (out / "stops.json").write_text("{")  # It follows from the scores.
    assert "8 cells" in onmar("resume", out)[1] and len(scheduler.alive()) == 1
    finish(out, scheduler)
    found = status(out)
    assert (found["done"], found["missing"], found["stopped"], found["awaiting_a_look"]) == (93, 0, 27, 0)
    runs = load_results(out).groupby("approach").size().to_dict()
    assert runs == {"baseline": 30, "pbt": 30, "periodic": 21, "static": 12}

    study = study_of_folder(Folder(out))
    outcomes = against_the_reference(study).set_index("approach").outcome.to_dict()
    assert outcomes == {"pbt": "too few runs to tell", "static": "worse", "periodic": "equivalent"}
    assert not any("without a result" in each for each in cautions(study))
    assert "with baseline after 12, 16, 21, 26 and 30 runs" in methods(study, answers(study))

    with_stopping_rule(study).to_csv(tmp_path / "results.csv", index=False)
    again = study_of_table(tmp_path / "results.csv")
    pd.testing.assert_frame_equal(against_the_reference(again), against_the_reference(study))
    pd.testing.assert_frame_equal(stops_table(again).frame, stops_table(study).frame)
    assert not again.gaps and list(stopping_rule(again)) == list(stopping_rule(study))


def test_a_look_leaves_a_missing_cell_to_resume_and_the_last_one_writes_the_report(
    onmar, submit, scheduler, status, tmp_path, monkeypatch
):
    out, reports = tmp_path / "out", []
    monkeypatch.setattr(experiments, "report", reports.append)
    submit(sequential(tmp_path, ["baseline", "static"]), out, "--report")
    assert len(scheduler.jobs) == 2
    finish(out, scheduler, but=["clustering/digits/static/run-003"])
    assert onmar("look", out)[0] == 0 and not scheduler.alive() and status(out)["missing"] == 1
    assert "1 cell" in onmar("resume", out)[1] and len(scheduler.alive()) == 2
    finish(out, scheduler)
    assert "stopping static at 12 runs and baseline at 12 runs" in " ".join(onmar("look", out)[2].split())
    assert not scheduler.alive() and len(reports) == 2 and status(out)["stopped"] == 36


def test_a_rule_that_changes_after_the_first_scores_is_reported(submit, scheduler, tmp_path):
    out = tmp_path / "out"
    submit(sequential(tmp_path), out)
    finish(out, scheduler)
    assert "changes the stopping rule" not in submit(sequential(tmp_path, core_hours=99), out)
    assert "changes the stopping rule" in submit(sequential(tmp_path, margin=2), out)
    study = study_of_folder(Folder(out))
    assert study.margin == 2 and any("after some scores were known" in each for each in cautions(study))


def test_a_local_run_looks_by_itself(run, tmp_path):
    file, out = contest(tmp_path, ["best", "poor"], runs=12, stop_when_decided=True), tmp_path / "out"
    assert "stopping poor at 10 runs" in run(file, out) and len(finished(out)) == 20
    assert pd.read_parquet(out / "results").run.max() == 9 and "0 cells to run" in run(file, out)


@pytest.mark.parametrize(
    ("approaches", "top", "cause"),
    [
        (["baseline"], {}, "lists only one"),
        (["baseline", "few"], {"variants": {"few": {"approach": "static", "runs": 5}}}, "runs of its own"),
        (["baseline", "static"], {"margin": 0}, "margin"),
        (["baseline", "static"], {"core_hours": -1}, "core_hours"),
    ],
)
def test_a_design_that_cannot_work_is_refused(onmar, tmp_path, approaches, top, cause):
    code, _, message = onmar("plan", sequential(tmp_path, approaches, **top))
    assert code == 2 and cause in " ".join(message.split())


def test_the_plan_says_which_application_has_which_looks(onmar, tmp_path):
    applications = {"clustering": {"datasets": ["digits"]}, "cnn": {"datasets": ["digits"], "runs": 12}}
    said = " ".join(onmar("plan", sequential(tmp_path, applications=applications))[1].split())
    assert "looks for clustering come after 12, 16," in said and "looks for cnn come after 10 and 12 runs" in said


def test_nobody_is_told_to_resume_while_the_data_waits_to_be_prepared(onmar, submit, scheduler, tmp_path):
    submit(sequential(tmp_path), tmp_path / "out", "--prepare", "job")
    said = onmar("status", tmp_path / "out")[1]
    assert "more cells may follow" in said and "resume" not in said
