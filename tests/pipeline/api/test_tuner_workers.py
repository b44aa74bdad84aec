"""`workers` and `executor`. The SLURM cluster has a test of its own."""

import os
import pickle
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context
from types import ModuleType, SimpleNamespace

import psutil
import pytest
import torch
from threadpoolctl import threadpool_info

from onmar.pipeline import InputError

import bowl
from bowl import outcome, tuner
from support import ROOT, wait_for


class InPlace:
    """The least that an executor can be. It pickles as a real one does, and `loses` says which jobs get no answer."""

    def __init__(self, loses=lambda number: False):
        self.loses, self.jobs = loses, 0

    def submit(self, function, job):
        self.jobs += 1
        return SimpleNamespace(result=partial(self._result, self.jobs, pickle.dumps((function, job))))

    def _result(self, number, pickled):
        if self.loses(number):
            raise ConnectionError("the node has gone")
        function, job = pickle.loads(pickled)
        return function(job)


def forked_pool():
    return ProcessPoolExecutor(2, get_context("fork"))


def dying_step(marker, weights, design):
    if design["rate"] > 0.005 and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return bowl.step(weights, design)


@pytest.fixture(scope="module")
def undisturbed():
    return outcome(tuner(workers=2, executor=InPlace()).run())


def test_the_result_does_not_depend_on_the_executor(undisturbed):
    children = set(psutil.Process().children())
    assert outcome(tuner(workers=2, step=lambda *each: bowl.step(*each), max_states=2).run()) == undisturbed
    assert set(psutil.Process().children()) <= children
    for make in (forked_pool, partial(ThreadPoolExecutor, 2)):
        with make() as executor:
            assert outcome(tuner(workers=2, executor=executor).run()) == undisturbed
    assert outcome(tuner(executor=InPlace()).run()) == outcome(tuner().run()) != undisturbed


@pytest.mark.parametrize("approach", ["frugal", "baseline"])
def test_the_other_approaches_give_what_one_worker_gives(approach):
    options = {"approach": approach, "anneal": None, "timesteps": 5, "budget": None}
    assert outcome(tuner(workers=3, executor=InPlace(), **options).run()) == outcome(tuner(**options).run())


@pytest.mark.parametrize("workers", [2, 3, 7])
@pytest.mark.parametrize("anneal", ["rate", None])
def test_every_worker_has_a_step_in_almost_every_round(workers, anneal):
    done = tuner(workers=workers, executor=InPlace(), anneal=anneal, budget=60).run()
    assert len(done.evaluations) >= 56 and len(done.trace) == -(-60 // workers)
    assert done.trace.evaluations.median() == workers


def test_threads_run_side_by_side_until_a_step_draws_from_a_global_generator():
    meeting, met = threading.Barrier(2), []

    def step(state, design):
        return (*state, design["rate"] + (random.random() if len(state) > 6 else 0))

    def meet_and_step(state, design):
        if len(state) == 3 and not met:
            met.append(meeting.wait(20))
        return step(state, design)

    def run(step, executor):
        return outcome(
            tuner(state=(), step=step, score=sum, maximise=True, workers=2, executor=executor, anneal=None).run()
        )

    with ThreadPoolExecutor(2) as threads:
        assert run(meet_and_step, threads) == run(step, InPlace()) and sorted(met) == [0, 1]


def test_a_torch_model_trains_in_forked_workers_after_the_parent_has_used_threads():
    def step(model, design):
        (torch.randn(200, 200) @ torch.randn(200, 200)).sum()
        model(torch.randn(8, 2)).square().mean().backward()
        with torch.no_grad():
            model.weight -= design["rate"] * model.weight.grad
        return model

    def score(model):
        return model.weight.square().sum().detach()

    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        done = tuner(state=step(torch.nn.Linear(2, 1), bowl.START), step=step, score=score, workers=2, budget=12).run()
    finally:
        torch.set_num_threads(threads)
    assert score(done.replay()).item() == done.score


@pytest.mark.parametrize("is_own", [True, False])
def test_a_killed_worker_costs_only_its_step(tmp_path, undisturbed, is_own):
    with forked_pool() as pool, pytest.warns(UserWarning, match="worker was lost|executor is broken"):
        done = tuner(step=partial(dying_step, tmp_path / "died"), workers=2, executor=None if is_own else pool).run()
    assert outcome(done) == undisturbed


def step_that_notes_its_process(notes, weights, design):
    (notes / str(os.getpid())).touch()
    return bowl.step(weights, design)


def broken(pool):
    assert isinstance(pool.submit(os._exit, 1).exception(), BrokenExecutor)
    return pool


def test_no_more_processes_stand_in_for_a_broken_pool_than_it_had(tmp_path, undisturbed):
    with ProcessPoolExecutor(1, get_context("fork")) as pool, pytest.warns(UserWarning, match="executor is broken"):
        done = tuner(step=partial(step_that_notes_its_process, tmp_path), workers=2, executor=broken(pool)).run()
    assert outcome(done) == undisturbed and len(list(tmp_path.iterdir())) == 1


def test_a_broken_pool_with_an_initializer_stops_the_tuner_until_it_gets_another(undisturbed):
    stopped = tuner(workers=2, executor=InPlace()).advance()
    with ProcessPoolExecutor(1, get_context("fork"), os.getpid) as pool:
        stopped.executor = broken(pool)
        with pytest.raises(InputError, match="executor to a new one"):
            stopped.run()
    stopped.executor = InPlace()
    assert outcome(stopped.run()) == undisturbed


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_error_cancels_the_other_jobs_of_its_round(error):
    waiting = []

    def step(*_):
        raise error

    def submit(function, job):
        waiting.append(Future())
        return InPlace().submit(function, job) if len(waiting) == 1 else waiting[-1]

    with pytest.raises(error):
        tuner(step=step, workers=4, executor=SimpleNamespace(submit=submit)).run()
    assert len(waiting) > 2 and all(each.cancelled() for each in waiting[1:])


def test_spawned_workers_that_cannot_start_name_the_guard(monkeypatch):
    monkeypatch.setattr("onmar.pipeline.tuning.own_pool.sys", SimpleNamespace(platform="darwin", modules={}))
    monkeypatch.setattr("onmar.pipeline.tuning.own_pool.OwnPool.submit", InPlace(lambda _: True).submit)
    with pytest.warns(UserWarning, match="lost"), pytest.raises(InputError, match='if __name__ == "__main__":'):
        tuner(workers=2).run()


def test_a_replay_has_as_many_threads_as_the_workers_had():
    def step(*_):
        return torch.get_num_threads(), max(each["num_threads"] for each in threadpool_info())

    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        done = tuner(step=step, score=sum, workers=2, budget=2).run()
        assert done.replay() == done.state == (1, 1) and torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


def test_the_default_depth_follows_a_small_budget():
    assert len(tuner(anneal=None, budget=20).run().evaluations) == 20
    assert tuner(anneal=None, budget=None, workers=4).remaining == 23
    assert tuner(anneal=None, budget=300).remaining == 30
    with pytest.raises(InputError, match="below timesteps = 30"):
        tuner(anneal=None, start=None, budget=20)


SCRIPT = """
DATA = bytes(10**5)

def count():
    return len(DATA)

def inner_class():
    class Inner:
        def count(self):
            return len(DATA)
    return Inner

class Model:
    def __init__(self):
        self.weight, self.count, self.inner, self.measure = 0.0, count, inner_class()(), lambda: (self, len(DATA))

    def fit(self, design):
        self.weight += design["rate"]
        self.rows = len(DATA), self.count(), self.inner.count(), self.measure()[1]
        return self
"""


@pytest.mark.parametrize("where", [{}, {"workers": 2}, {"executor": InPlace()}], ids=["here", "forks", "executor"])
def test_the_classes_of_a_script_go_on_seeing_its_globals(tmp_path, monkeypatch, where):
    monkeypatch.setitem(sys.modules, "__main__", script := ModuleType("__main__"))
    exec(SCRIPT, vars(script))
    first, fit = script.Model(), script.Model.fit
    options = {"budget": 4, "max_states": 1, "folder": tmp_path} | where
    done = tuner(state=first, step=fit, score=lambda model: -model.weight, **options).run()
    script.DATA *= 2
    assert done.replay().rows == first.fit(bowl.START).rows == (2 * 10**5,) * 4
    assert type(done.state) is script.Model and script.Model.fit is fit
    assert done.state.count is script.count and done.state.measure()[0].measure is done.state.measure
    if "executor" not in where:  # A lambda that comes back from elsewhere brings the data that it names.
        assert max(file.stat().st_size for file in (tmp_path / "states").iterdir()) < 10**4


def test_a_design_that_kills_every_worker_fails_and_the_rest_go_on():
    with pytest.warns(UserWarning, match="lost") as caught:
        done = tuner(executor=InPlace(lambda number: number in (5, 6, 7))).run()
    assert done.evaluations.error.dropna().to_dict() == {4: "it lost 3 workers: ConnectionError: the node has gone"}
    assert "counts as failed" in str(caught[-1].message) and len(done.evaluations) == 30


def test_an_executor_that_is_down_fails_no_design(undisturbed):
    stopped = tuner(workers=2, executor=InPlace(lambda number: number > 9))
    with pytest.warns(UserWarning, match="lost"), pytest.raises(InputError, match="not even an empty one"):
        stopped.run()
    stopped.executor = InPlace()
    assert outcome(stopped.run()) == undisturbed


def test_an_exception_in_a_worker_reaches_the_caller_with_its_place():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(first)

    def odd(*_):
        raise Odd(1, 2)

    with pytest.raises(ZeroDivisionError, match=r"(?s)In the worker.*<lambda>"):
        tuner(step=lambda *_: 1 / 0, executor=InPlace()).run()
    with pytest.raises(RuntimeError, match=r"(?s)cannot be pickled.*Odd"):
        tuner(step=odd, executor=InPlace()).run()
    with pytest.raises(InputError, match="save and load"):
        tuner(step=lambda *_: threading.Lock(), score=lambda _: 1, executor=InPlace()).run()


@pytest.mark.slow
def test_a_driver_that_is_killed_again_and_again_ends_with_the_undisturbed_result(tmp_path, undisturbed):
    script = f"""
import time, bowl
step = lambda *each: time.sleep(0.05) or bowl.step(*each)
bowl.tuner(step=step, workers=2, max_states=2, folder={str(tmp_path)!r}).run()
"""
    file = tmp_path / "tuner.pickle"
    for _ in range(4):
        before = file.exists() and file.stat().st_mtime_ns
        driver = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT / "tests")
        wait_for(lambda before=before: file.exists() and file.stat().st_mtime_ns != before)
        workers = psutil.Process(driver.pid).children()
        driver.kill()
        driver.wait()
        wait_for(lambda workers=workers: all(map(has_ended, workers)))
    resumed = tuner(workers=2, folder=tmp_path)
    assert 0 < resumed.remaining < 12 and outcome(resumed.run()) == undisturbed


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_dask_gives_the_same_result_though_it_loses_a_worker(tmp_path, undisturbed, monkeypatch):
    from distributed import Client

    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"), prepend=os.pathsep)
    marker = tmp_path / "died"

    def step(weights, design):
        if design["rate"] > 0.005 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return bowl.step(weights, design)

    with Client(n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as client:
        assert outcome(tuner(step=step, workers=2, executor=client).run()) == undisturbed and marker.exists()


@pytest.mark.slow
def test_workers_are_spawned_where_a_fork_is_not_safe(undisturbed, monkeypatch):
    monkeypatch.setattr("onmar.pipeline.tuning.own_pool.sys", SimpleNamespace(platform="darwin", modules={}))
    assert outcome(tuner(workers=2, step=lambda *each: bowl.step(*each)).run()) == undisturbed
