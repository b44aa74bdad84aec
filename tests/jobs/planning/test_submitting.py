"""submit, resume and cancel, against the scheduler in memory."""

import json
import shutil
from types import SimpleNamespace

import pytest

from onmar.jobs.planning import preparation
from onmar.jobs.schedulers.base import TaskState
from onmar.jobs.work.commands import PreparationWork
from onmar.pipeline import load_results
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.storage.folder import Folder

from plugins import counter
from support import SMALL_VIDEO, experiment, finished, loans, write_toml


@pytest.fixture
def file(tmp_path):
    return experiment(tmp_path, runs=6, timesteps=2)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def claimed(out):
    return [json.loads(path.read_text())["tasks"] for path in sorted(out.glob("jobs/*.json"))]


def test_arrays_are_split_at_the_schedulers_size_and_name_each_cell_once(submit, scheduler, file, out):
    scheduler.array_size = 4
    submit(file, out)
    assert [job.tasks for job in scheduler.jobs] == [4, 2]
    names = [name for tasks in claimed(out) for task in tasks for name in task]
    assert sorted(names) == [f"clustering/digits/baseline/run-00{run}" for run in range(6)]
    assert "nothing to submit" in submit(file, out) and len(scheduler.jobs) == 2


def test_under_a_submit_limit_all_cells_go_into_the_tasks_that_fit(submit, scheduler, status, file, out):
    scheduler.submit_limit = 3
    submit(file, out, "--report")
    assert [job.tasks for job in scheduler.jobs] == [2, 1] and status(out)["queued"] == 6
    assert list(scheduler.jobs[1].after) == ["1"]


def test_a_submission_refused_part_way_is_completed_by_resume(onmar, submit, scheduler, status, file, out):
    scheduler.array_size, scheduler.accepts = 4, 1
    assert "for the other 2 cells" in submit(file, out, status=2)
    assert (status(out)["queued"], status(out)["missing"]) == (4, 2)
    scheduler.accepts = 1
    assert onmar("resume", out)[0] == 0 and status(out)["queued"] == 6


def test_a_trial_that_fails_for_a_drain_does_not_stop_the_submission(submit, scheduler, file, out):
    scheduler.drained = True
    submit(file, out)
    assert [job.tasks for job in scheduler.jobs] == [6]


def test_resume_takes_only_the_tasks_that_ended_and_applies_new_limits(onmar, submit, scheduler, status, file, out):
    submit(file, out, options={"mem-per-cpu": "1G"}, cores=2)
    scheduler.end(scheduler.jobs[0], "NODE_FAIL", tasks=[1])
    assert [(task["task"], task["reason"]) for task in status(out)["ended_early"]] == [(1, "NODE_FAIL")]
    onmar("resume", out, "--time", "9h", "--memory", "6G")
    site = scheduler.jobs[1].site
    assert claimed(out)[1] == [claimed(out)[0][1]]
    assert (site.minutes, site.options, site.memory_of_a_task) == (540, {"mem-per-cpu": "3072M"}, None)


def test_the_time_left_allows_for_tasks_that_wait_their_turn(onmar, submit, scheduler, status, file, out):
    def times_left():
        found = status(out)
        return found["seconds_left"] / 3600, found["seconds_left_at_this_pace"]

    def start(tasks):
        scheduler.tasks |= {(scheduler.jobs[0].name, task): TaskState("running") for task in range(tasks)}

    submit(file, out)
    assert times_left() == (1, None)
    start(2)
    assert times_left() == (1, 3 * 3600) and "at a time than now" in " ".join(onmar("status", out)[1].split())
    start(6)
    assert times_left() == (1, None)


def test_a_silent_scheduler_means_unknown_and_never_dead(onmar, submit, scheduler, status, file, out):
    submit(file, out)
    scheduler.answers = False
    assert status(out)["queued"] == 6 and onmar("resume", out)[0] == 2 and len(scheduler.jobs) == 1


@pytest.mark.parametrize("lose", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_cancel_needs_no_manifest_and_spares_other_folders(onmar, submit, scheduler, file, out, tmp_path, lose):
    submit(file, out, "--report")
    submit(file, tmp_path / "other")
    lose(out / "manifest.json")
    assert onmar("cancel", out)[0] == 0
    assert [job.root.name for job in scheduler.alive()] == ["other"]


def test_cancel_goes_on_past_a_damaged_claim_and_names_its_job(onmar, submit, scheduler, file, out):
    scheduler.array_size = 4
    submit(file, out)
    (out / "jobs/0001.json").write_text("")
    code, _, message = onmar("cancel", out)
    assert code == 2 and "0001.json" in message and "job 1 " in message
    assert [job.id for job in scheduler.alive()] == ["1"]


def test_a_copy_neither_cancels_nor_waits_for_the_jobs_of_its_original(onmar, submit, scheduler, status, file, out):
    submit(file, out)
    copy = shutil.copytree(out, out.with_name("copy"))
    code, _, message = onmar("cancel", copy)
    assert code == 0 and "is a copy of" in message and len(scheduler.alive()) == 1
    assert status(copy)["missing"] == 6
    onmar("resume", copy)
    assert [job.root for job in scheduler.alive()] == [out, copy]


def test_a_moved_folder_says_so_and_resume_replaces_its_jobs(onmar, submit, scheduler, status, file, out):
    submit(file, out)
    moved = out.rename(out.with_name("moved"))
    assert status(moved)["missing"] == 6 and f"was moved from {out}" in status(moved)["warnings"][0]
    onmar("resume", moved)
    assert [job.root for job in scheduler.alive()] == [moved] and not status(moved)["warnings"]


def test_a_folder_that_is_still_reached_by_a_link_keeps_its_jobs(submit, status, file, out):
    submit(file, out)
    moved = out.rename(out.with_name("moved"))
    out.symlink_to(moved)
    assert status(moved)["queued"] == 6


def test_cells_of_a_pair_that_was_dropped_still_run_from_the_queue(onmar, submit, status, tmp_path, out):
    (tmp_path / "gate.py").write_text(
        "from onmar.pipeline import Choice\ndef gate(context, moment):\n    return Choice(moment.search())\n"
    )
    top = {"plugins": {"approaches": {"mine": "gate.py"}}}
    submit(experiment(tmp_path, approaches=["mine"], timesteps=2, top=top), out)
    submit(experiment(tmp_path, "templates"), out)
    assert onmar("task", out, 1, 0)[0] == 0
    assert [path.parts[-4:-1] for path in finished(out)] == [("clustering", "digits", "mine")]


@pytest.mark.parametrize("needs_a_gpu", [False, True])
def test_the_report_asks_for_a_gpu_only_where_it_must(submit, scheduler, file, out, needs_a_gpu):
    scheduler.needs_a_gpu = needs_a_gpu
    submit(file, out, "--report", cores=4, options={"gres": "gpu:1", "mem-per-gpu": "16G", "mail-type": "FAIL"})
    cells, report = (job.site for job in scheduler.jobs)
    assert (cells.gpus, report.gpus, report.cores) == (1, int(needs_a_gpu), 1)
    assert ("mem-per-gpu" in report.options) == needs_a_gpu and report.options["mail-type"] == "FAIL"


def test_cells_wait_for_the_shards_of_their_features(submit, scheduler, status, tmp_path, out, monkeypatch):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    said = submit(experiment(tmp_path, "video", **SMALL_VIDEO), out)
    shards, cells = scheduler.jobs
    assert " shards in " in said and list(cells.after) == [shards.id]
    assert set(status(out)["shards_left"]) == {"queued"}


def test_heavy_preparation_is_left_to_a_job(onmar, submit, scheduler, status, file, out, tmp_path, monkeypatch):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(preparation, "preparation_is_heavy", lambda *_: True)
    submit(file, out, "--report", options={"gpus": 1})
    assert claimed(out) == [[["preparation"]]] and not scheduler.jobs[0].site.gpus
    assert not (tmp_path / "cache").exists()
    assert (status(out)["preparation"], status(out)["queued"]) == ("queued", 6)
    assert "a job is preparing" in submit(file, out) and len(scheduler.jobs) == 1

    assert onmar("resume", out, "--prepare", "here")[0] == 0  # What that job runs.
    assert [(job.tasks, job.site.gpus) for job in scheduler.jobs[1:]] == [(6, 1), (1, 0)]
    assert status(out)["preparation"] is None


def test_a_preparation_that_fails_gives_its_cause(onmar, submit, scheduler, status, tmp_path, out):
    (tmp_path / "few.csv").write_text("a,label\n1,x\n2,y\n")
    top = {"datasets": {"few": {"path": "few.csv", "label_column": "label"}}}
    submit(experiment(tmp_path, "templates", datasets=["few"], top=top), out, "--prepare", "job")
    claim = out / "jobs/0001.json"  # The job's own process knows only the real schedulers.
    claim.write_text(claim.read_text().replace('"scheduler": "memory"', '"scheduler": "pbs"'))
    assert onmar("task", out, 1, 0)[0] == 1
    claim.write_text(claim.read_text().replace('"scheduler": "pbs"', '"scheduler": "memory"'))
    (failure,) = status(out, 1)["failures"]
    assert failure["noun"] == "preparation" and "dataset few" in failure["cause"]


@pytest.mark.parametrize(
    ("reason", "log", "cause"),
    [
        ("FAILED", "slurm_script: line 9: module: command not found\n", "module: command not found"),
        ("", "no such environment\nsrun: error: task 0 exited\n", "no such environment"),
        ("FAILED", None, "could not write its log"),
        ("CANCELLED", "", None),
        ("", "slurmstepd: error: *** JOB 1 ON a CANCELLED AT noon ***\n", None),
    ],
)
def test_a_task_that_ends_before_onmar_starts_is_a_failure(submit, scheduler, status, file, out, reason, log, cause):
    submit(file, out, max_tasks=1, setup=["module load x"])
    scheduler.end(scheduler.jobs[0], reason)
    if log is not None:
        (out / "jobs/0001/task-0.log").write_text(log)
    found = status(out, 1 if cause else 0)
    assert found["failed" if cause else "missing"] == 6
    assert not cause or cause in found["failures"][0]["cause"]


def test_a_change_that_is_submitted_while_a_job_prepares_is_not_undone(onmar, submit, status, file, out, monkeypatch):
    submit(file, out, "--prepare", "job")
    prepare = preparation.prepare_downloaded

    def meanwhile(*arguments):
        monkeypatch.setattr(preparation, "prepare_downloaded", prepare)
        submit(experiment(file.parent, runs=9, timesteps=3), out, "--prepare", "job")
        return prepare(*arguments)

    monkeypatch.setattr(preparation, "prepare_downloaded", meanwhile)
    assert onmar("resume", out, "--prepare", "here")[0] == 0
    assert (status(out)["queued"], status(out)["preparation"]) == (9, None)


def test_finished_cells_stay_when_their_data_can_no_longer_be_had(onmar, run, submit, tmp_path, out, monkeypatch):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    loans(tmp_path / "loans.csv")
    top = {"datasets": {"loans": {"path": "loans.csv", "label_column": "repaid"}}}
    site = write_toml(tmp_path / "site.toml", scheduler="memory")
    file = counter(tmp_path, datasets=["loans"], medium="tables", top=top)
    clustering = '"clustering" = {"datasets" = ["digits"], "timesteps" = 1, "population" = 2, "generations" = 1}'
    file.write_text(file.read_text().replace("\napplications = {", f"\napplications = {{{clustering}, "))
    run(file, out)
    shutil.rmtree(tmp_path / "cache")
    shutil.rmtree(out / "results/clustering")
    (tmp_path / "loans.csv").unlink()
    assert "1 cell in 1 task" in onmar("resume", out, "--site", site)[1]
    onmar("cancel", out)
    run(file, out, "--skip-unavailable")
    assert set(load_results(out).dataset) == {"digits", "loans"}


def test_under_a_submit_limit_shards_leave_room_for_the_cells(submit, scheduler, status, tmp_path, out, monkeypatch):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    scheduler.submit_limit = 2
    submit(experiment(tmp_path, "video", runs=5, **SMALL_VIDEO), out)
    assert [job.tasks for job in scheduler.jobs] == [1, 1] and status(out)["queued"] == 5


def test_cancel_names_a_job_whose_claim_was_deleted(onmar, submit, file, out):
    submit(file, out)
    (out / "jobs/0001.json").unlink()
    assert "cancel job 1 yourself" in onmar("cancel", out)[2]


def test_the_report_takes_the_sites_cores_where_a_trial_refuses_fewer(submit, scheduler, file, out):
    scheduler.min_cores = 2
    submit(file, out, "--report", cores=2)
    assert [(job.site.cores, job.site.minutes) for job in scheduler.jobs] == [(2, 240), (2, 30)]


def test_a_refused_report_is_no_failed_submission(submit, scheduler, status, file, out):
    scheduler.accepts = 1
    assert "warning: The report's job was not submitted" in submit(file, out, "--report")
    assert status(out)["queued"] == 6


def test_a_preparing_job_that_cannot_submit_leaves_a_warning(submit, file, out, monkeypatch):
    def resume(*_):
        raise InputError("qsub was not found on this compute node")

    warnings = []
    submit(file, out)
    monkeypatch.setattr(PreparationWork, "_call", resume)
    PreparationWork(Folder(out)).run(SimpleNamespace(warn=warnings.append))
    assert "use `onmar resume` (qsub was not found" in warnings[0]
