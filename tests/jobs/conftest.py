import json

import pytest

from onmar.jobs.planning import costs
from onmar.jobs.planning.estimates import Estimates
from onmar.jobs.schedulers import SCHEDULERS
from onmar.jobs.work.base import Estimate, Range

from memory_scheduler import MemoryScheduler
from support import experiment, run_in_process, write_toml


@pytest.fixture(scope="session")
def grid(tmp_path_factory):
    """An experiment of six cells, and the folder of a run on one worker that shared nothing."""
    folder = tmp_path_factory.mktemp("grid")
    approaches = ["baseline", "onmar-xgb", "offmar-knn"]
    top = {"checkpoint_minutes": 0.001, "theta_p": 0.7, "datasets": {"digits": {"limit": 500}}}
    file = experiment(folder, runs=2, approaches=approaches, timesteps=6, population=4, generations=1, top=top)
    alone = folder / "alone.toml"
    alone.write_text("share_work = false\n" + file.read_text())
    run_in_process(alone, folder / "out", "--workers", 1)
    return file, folder / "out"


@pytest.fixture
def scheduler(monkeypatch):
    """Every cell is estimated at an hour, without being timed."""

    def an_hour_each(work, *_):
        hour = Range.exactly(3600)
        return Estimates({each.kind: Estimate(hour, hour, 2**28) for each in work})

    monkeypatch.setitem(SCHEDULERS, "memory", MemoryScheduler())
    monkeypatch.setattr(costs, "estimate_all", an_hour_each)
    return SCHEDULERS["memory"]


@pytest.fixture
def submit(onmar, scheduler, tmp_path):
    """To the scheduler in memory. Gives all that it printed."""

    def call(file, out, *flags, status=0, **site):
        keys = {"scheduler": "memory", "cores": 1, "min_task_minutes": 0} | site
        found, *texts = onmar(
            "submit", file, "--out", out, "--site", write_toml(tmp_path / "site.toml", **keys), *flags
        )
        assert found == status, texts
        return "".join(texts)

    return call


@pytest.fixture
def status(onmar):
    def call(out, exit_status=0):
        found, output, messages = onmar("status", out, "--json")
        assert found == exit_status, output + messages
        return json.loads(output)

    return call
