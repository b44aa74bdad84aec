"""The commands against a PBS that answers as a real one was recorded to."""

import json
import os
import re
import signal
import subprocess
import time
from types import SimpleNamespace

import pytest

from onmar.jobs.execution import scheduled
from onmar.jobs.execution.task import Task
from onmar.jobs.schedulers import base, pbs

from pbs_server import KILLED, NEVER_RUN, OUT_OF_TIME, QUEUE_FULL, PbsServer
from plugins import counter
from support import checkpoints, experiment, finished


@pytest.fixture
def server(monkeypatch, tmp_path):
    server = PbsServer()
    for name in ("qsub", "qselect"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(base, "subprocess", SimpleNamespace(run=server.run, TimeoutExpired=subprocess.TimeoutExpired))
    monkeypatch.setattr(pbs, "_DROP_SECONDS", 0)
    return server


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def lengau(submit, server, tmp_path, out):
    """Submits 144 cells, which fill six of Lengau's nodes."""
    file = experiment(tmp_path, runs=144, timesteps=2)
    keys = {"base": "lengau", "scheduler": "pbs", "account": "CSCI1234", "cores": 24}
    return lambda *flags, **more: " ".join(submit(file, out, *flags, **keys | more).split())


def shapes(server):
    return [(job.tasks, job.cores) for job in server.jobs.values() if job.name.startswith("onmar-")]


def reasons(found):
    return {end["reason"] for end in found["ended_early"]}


@pytest.mark.parametrize("shows_limits", [True, False])
def test_the_report_gets_the_cores_that_the_queue_demands(lengau, server, status, out, shows_limits):
    server.shows_limits = shows_limits
    assert "warning" not in lengau("--report")
    assert shapes(server) == [(6, 24), (1, 24)] and server.refusals == (0 if shows_limits else 1)
    report = server.jobs["2.pbshost"]
    assert report.after == ["1[].pbshost"] and "walltime=00:30:00" in report.script
    lengau("--report")
    assert len(server.jobs) == 2


def test_the_report_takes_one_core_where_it_may(lengau, server):
    server.min_cores = 1
    lengau("--report")
    assert shapes(server) == [(6, 24), (1, 1)]


def test_a_script_for_the_user_to_submit_asks_for_the_sites_cores(lengau, tmp_path, out):
    (tmp_path / "qsub").unlink()
    assert "submit that script yourself" in lengau("--report")
    assert "ncpus=24" in (out / "jobs/0002/job.pbs").read_text()


def test_a_refused_report_is_a_warning_until_it_is_submitted(onmar, lengau, server, status, out):
    server.max_queued = 1
    said = lengau("--report")
    assert QUEUE_FULL in said and "Use `onmar report`" in said and shapes(server) == [(1, 24)]
    assert "Use `onmar report`" in status(out)["warnings"][0] and onmar("resume", out)[0] == 0
    server.max_queued = 2
    assert onmar("resume", out)[0] == 0 and len(server.jobs) == 2 and not status(out)["warnings"]


def test_a_report_that_arrived_though_qsub_failed_is_not_sent_again(lengau, server):
    def arrive_and_fail(script):
        if "afterany" in script:
            server.add(re.search(r"-N (.*)", script)[1])
            raise LookupError("qsub: cannot connect to server")

    server.min_cores, server.before_qsub = 1, arrive_and_fail
    lengau("--report")
    assert len(server.jobs) == 2


@pytest.mark.parametrize("option", [{"N": "mine"}, {"J": "1-9"}, {"I": True}, {"z": True}, {"W": "block=true"}])
def test_options_that_would_lose_the_jobs_are_refused(lengau, server, out, option):
    assert f"site option '{next(iter(option))}' cannot be used" in lengau(options=option, status=2)
    assert not server.jobs and not out.exists()


def test_jobs_that_an_earlier_release_renamed_are_found_and_cancelled(onmar, lengau, server, status, out):
    lengau()
    path = out / "jobs/0001.json"
    claim = json.loads(path.read_text())
    claim["site"]["options"]["N"] = server.jobs["1[].pbshost"].name = "mine"
    path.write_text(json.dumps(claim))
    other = server.add("mine")
    assert status(out)["queued"] == 144
    assert onmar("cancel", out)[0] == 0 and list(server.jobs) == [other.id]


def test_the_sites_own_dependency_is_kept_beside_ours(lengau, server):
    first = server.add("theirs")
    lengau("--report", options={"W": f"depend=afterok:{first.id}"})
    assert "#PBS -W depend=afterany:2[].pbshost,afterok:1.pbshost\n" in server.jobs["3.pbshost"].script


def test_under_max_queued_all_cells_go_into_the_tasks_that_fit(lengau, server, status, out):
    server.add("theirs", tasks=17).exited = {0}
    lengau("--report")
    assert shapes(server) == [(3, 24), (1, 24)] and not server.refusals and status(out)["queued"] == 144


def test_under_a_hidden_limit_fewer_tasks_are_tried(lengau, server, status, out):
    server.shows_limits, server.max_queued = False, 3
    lengau()
    assert shapes(server) == [(2, 24)] and status(out)["queued"] == 144


def test_a_queue_with_no_place_gives_its_own_message(lengau, server):
    server.add("theirs", tasks=20)
    assert QUEUE_FULL in lengau(status=2) and server.refusals == 1


def test_a_job_that_can_never_run_says_why_and_is_not_submitted_again(onmar, lengau, server, status, out):
    lengau()
    server.jobs["1[].pbshost"].details = NEVER_RUN
    reason = "Can Never Run: Insufficient amount of resource: ncpus (R: 64 A: 2 T: 2)"
    found = status(out)
    assert found["waiting"] == {reason: 6} and found["seconds_left"] is None
    assert reason in found["warnings"][0] and "onmar cancel" in found["warnings"][0]
    assert "Can Never Run" in " ".join(onmar("resume", out)[2].split()) and len(server.jobs) == 1


def test_an_array_that_has_begun_gives_no_reason_and_a_held_one_does(lengau, server, status, out):
    lengau()
    job = server.jobs["1[].pbshost"]
    job.details, job.exited = "    comment = Job Array Began at Tue Dec 29 at 03:20", {0}
    found = status(out)
    assert (found["queued"], found["missing"], found["waiting"]) == (120, 24, {})
    job.after = ["9.pbshost"]
    assert status(out)["waiting"] == {"held until an earlier job ends": 5}


@pytest.mark.parametrize(("tasks", "job_id", "suffix"), [(1, "1.pbshost", "o1"), (2, "1[].pbshost", "o1.1")])
def test_a_kill_at_the_walltime_is_named_with_or_without_history(lengau, server, status, out, tasks, job_id, suffix):
    lengau(max_tasks=tasks)
    job = server.jobs.pop(job_id)
    (out / f"jobs/0001/task-{tasks - 1}.log").touch()  # The limit came during `setup`.
    server.history = {job_id: f"Job Id: {job.ids([tasks - 1])[0]}\n{OUT_OF_TIME}"}
    assert "exceeded resource walltime" in reasons(status(out))
    server.history = None
    (out / f"jobs/0001/{job.name}.{suffix}").write_text(KILLED)
    assert "job killed: walltime 61 exceeded limit 60" in reasons(status(out))


def test_a_cancel_during_setup_is_no_failure_but_an_earlier_failure_stays_one(onmar, lengau, server, status, out):
    lengau(max_tasks=2, setup=["module load x"])
    server.jobs["1[].pbshost"].exited = {0}
    (out / "jobs/0001/task-0.log").write_text("module: command not found\n")
    (out / "jobs/0001/task-1.log").touch()
    onmar("cancel", out)
    found = status(out, 1)
    assert (found["failed"], found["missing"], reasons(found)) == (72, 72, {"CANCELLED"})


def test_a_qdel_during_setup_is_no_failure(lengau, server, status, out):
    lengau(max_tasks=1, setup=["kill -TERM 0"])  # As PBS does, to every process of the job.
    del server.jobs["1.pbshost"]
    assert subprocess.run(["bash", out / "jobs/0001/job.pbs"], start_new_session=True).returncode == 143
    assert reasons(status(out)) == {"stopped by PBS (SIGTERM)"}


def test_a_report_whose_array_ends_as_it_is_submitted_is_not_lost(lengau, server):
    server.before_qsub = lambda script: "afterany" in script and server.jobs.pop("1[].pbshost")
    assert "submitted job 3.pbshost: the report" in lengau("--report")
    assert [job.after for job in server.jobs.values()] == [[]]


def test_a_job_that_has_no_qsub_does_not_claim_to_have_submitted(onmar, lengau, status, tmp_path, out, monkeypatch):
    """The job that prepares the data turns this exit status into a warning."""
    lengau("--prepare", "job")
    (tmp_path / "qsub").unlink()
    monkeypatch.setenv("PBS_JOBID", "1.pbshost")
    code, _, message = onmar("resume", out, "--prepare", "here")
    assert code == 2 and "qsub was not found on this compute node" in message
    assert (status(out)["preparation"], status(out)["missing"]) == (None, 144)


def test_after_sigterm_workers_get_less_than_the_ten_seconds_of_pbs(onmar, lengau, out, monkeypatch):
    def run(task, workers, memory, signals, show, grace):
        allowed.append(grace())
        signals.append(signal.SIGTERM)
        allowed.append(grace())

    allowed = []
    lengau()
    monkeypatch.setattr(Task, "run", run)
    onmar("task", out, 1, 0)
    assert allowed == [scheduled.GRACE_SECONDS, 8]


def test_a_task_saves_before_its_walltime(onmar, submit, server, status, tmp_path, out, monkeypatch):
    monkeypatch.setattr("onmar.jobs.planning.preparation._try_importing_plugins", lambda experiment: None)
    server.min_cores = 1
    submit(counter(tmp_path, "if timestep == 3: once('late'); time.sleep(60)"), out, scheduler="pbs", time="1h")
    (line,) = re.findall(r"export ONMAR_WARNING_TIME=.*", server.jobs.pop("1.pbshost").script)
    before = int(time.time())
    moment = subprocess.check_output(["bash", "-c", f"{line}; echo $ONMAR_WARNING_TIME"], text=True).strip()
    assert before <= int(moment) - 58 * 60 <= time.time()

    class Timer(scheduled.threading.Timer):
        """Its time comes when the cell is in its slow step."""

        def run(self):
            delays.append(self.interval)
            while not (list(tmp_path.glob("late*")) or self.finished.wait(0.02)):
                pass
            self.function(*self.args)

    delays = []
    monkeypatch.setattr(scheduled, "threading", SimpleNamespace(Timer=Timer))
    monkeypatch.setenv("ONMAR_WARNING_TIME", moment)
    code, output, _ = onmar("task", out, 1, 0)
    assert code == 1 and "use `onmar resume`" in output and checkpoints(out) and not finished(out)
    assert int(moment) - time.time() <= delays[0] <= 58 * 60
    assert reasons(status(out)) == {"stopped for its time limit"}
