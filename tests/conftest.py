import os
from multiprocessing.context import ForkServerContext
from pathlib import Path

import pytest

from onmar.jobs.execution.processes import use_one_thread
from onmar.pipeline.applications import APPLICATIONS

use_one_thread()  # So that cells run in this process score as a worker's do.


@pytest.fixture(scope="session", autouse=True)
def own_folders(tmp_path_factory):
    """No test reads or fills the user's data and cache."""
    os.environ["ONMAR_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["ONMAR_DATA"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session", autouse=True)
def imports_for_workers():
    """A process has one fork server, whose imports are those that its first use asked for. These serve most tests."""
    with pytest.MonkeyPatch.context() as patch:
        preload = ForkServerContext.set_forkserver_preload
        usual = ["onmar.jobs.work.cell_run", "onmar.pipeline.approaches.learners", "onmar.pipeline.backbones.extractor"]
        usual += ["onmar.pipeline.table_model.members", *(each.module for each in APPLICATIONS.values())]
        patch.setattr(ForkServerContext, "set_forkserver_preload", lambda self, names: preload(self, [*names, *usual]))
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ONMAR_TEST_DATA"):
        pytest.skip("ONMAR_TEST_DATA does not name the folder of real test data; see docs/development.md")
    return Path(os.environ["ONMAR_TEST_DATA"]).absolute()


@pytest.fixture
def onmar(capsys, monkeypatch):
    """The command line, in this process. Gives its exit status, its output and its messages."""
    from onmar.jobs.cli import main

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["onmar", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def run(onmar, monkeypatch):
    """`onmar run` in this process, which keeps its fork server, and without the report. Gives its messages."""
    from onmar.jobs.cli import experiments

    def call(file, out, *flags, status=0):
        with monkeypatch.context() as patch:
            patch.setattr(experiments, "report", lambda out: None)
            found, output, messages = onmar("run", file, "--out", out, *flags)
        assert found == status, output + messages
        return messages

    return call
