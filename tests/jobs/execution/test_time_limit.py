"""`onmar task` as its time runs out. The application sends the signal itself, so that it comes at a known moment."""

import os

import pandas as pd
import pytest

from onmar.jobs.execution import scheduled
from onmar.jobs.state.ledger import Ledger
from onmar.pipeline.storage.folder import Folder

from plugins import counter
from support import checkpoints, finished

WARN = f"os.kill({os.getpid()}, signal.SIGUSR2)"
# Neither returns for a signal. The second also holds the interpreter, so that no other thread can run.
NATIVE_CALL = "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); ctypes.CDLL(None).sleep(1000)"
BLOCKING_CALL = NATIVE_CALL.replace("CDLL", "PyDLL")


@pytest.fixture(autouse=True)
def no_trial_import(monkeypatch):
    monkeypatch.setattr("onmar.jobs.planning.preparation._try_importing_plugins", lambda experiment: None)


def scores(out):
    return pd.read_parquet(out / "traces").test_accuracy.tolist()


@pytest.mark.parametrize(
    ("call", "minutes", "log"),
    [(NATIVE_CALL, 10, ": stopped"), (BLOCKING_CALL, 1e-9, "was killed"), (BLOCKING_CALL, 10, "was killed")],
    ids=["saves", "from its last checkpoint", "from the beginning"],
)
def test_a_step_in_a_long_native_call_is_requeued(
    onmar, run, submit, scheduler, tmp_path, monkeypatch, call, minutes, log
):
    if call == BLOCKING_CALL:
        monkeypatch.setattr(scheduled, "GRACE_SECONDS", 0.3)
    misbehave = f"if timestep == 3 and once('stuck'): {WARN}; {call}"
    file, out = counter(tmp_path, misbehave, top={"checkpoint_minutes": minutes}), tmp_path / "out"
    submit(file, out)
    code, output, _ = onmar("task", out, 1, 0)
    assert (code, scheduler.requeued) == (0, 1) and log in output and not finished(out)
    assert bool(checkpoints(out)) == (call == NATIVE_CALL or minutes < 1)
    assert onmar("task", out, 1, 0)[0] == 0
    run(file, tmp_path / "undisturbed")
    assert scores(out) == scores(tmp_path / "undisturbed")


def test_a_step_that_never_fits_fails_after_a_second_try(onmar, submit, scheduler, status, tmp_path):
    out = tmp_path / "out"
    submit(counter(tmp_path, f"if timestep == 3: {WARN}; {NATIVE_CALL}"), out)
    assert [onmar("task", out, 1, 0)[0] for _ in range(3)] == [0, 0, 1] and scheduler.requeued == 2
    assert "resume --time" in status(out, 1)["failures"][0]["cause"]


def test_a_resumed_cell_counts_its_earlier_time_towards_packing(onmar, submit, tmp_path):
    misbehave = f"if timestep == 1: time.sleep(0.5)\n        if timestep == 5 and once('stuck'): {WARN}; {NATIVE_CALL}"
    out = tmp_path / "out"
    submit(counter(tmp_path, misbehave), out)
    assert [onmar("task", out, 1, 0)[0] for _ in range(2)] == [0, 0]
    ledger = Ledger(Folder(out))
    ((cells, seconds),) = ledger.notes(ledger.claim(1), 0).finished.values()
    assert cells == 1 and seconds >= pd.read_parquet(out / "results").seconds[0] >= 0.5


def test_a_task_stops_when_its_folder_is_moved_and_leaves_nothing_in_the_old_place(onmar, run, submit, tmp_path):
    misbehave = "if timestep == 3 and once('moved'): (HERE / 'out').rename(HERE / 'new')"
    file, out = counter(tmp_path, misbehave, runs=2, top={"checkpoint_minutes": 1e-9}), tmp_path / "out"
    submit(file, out, max_tasks=1)
    code, output, _ = onmar("task", out, 1, 0)
    assert code == 1 and "has been moved" in output and not out.exists()
    run(file, tmp_path / "new")
    assert len(finished(tmp_path / "new")) == 2
