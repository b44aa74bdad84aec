"""A folder runs its own copy of each plug-in, and never mixes two versions unasked."""

import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from onmar.analysis.loading.from_folder import study_of_folder
from onmar.analysis.page.cautions import cautions
from onmar.pipeline import load_model, load_results
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.config.plugin_source import Address, snapshot_of
from onmar.pipeline.storage.folder import Folder

from plugins import counter
from support import ROOT, experiment, finished

RULE = """
from pathlib import Path
from onmar.pipeline import Choice

def rule(context, moment):
    from version_helpers.steps import BY
    assert (Path(__file__).parent / "mine.py").exists()
    return Choice({"by": BY + context.options["more"]})
"""


@pytest.fixture(autouse=True)
def no_trial_import(monkeypatch):
    monkeypatch.setattr("onmar.jobs.planning.preparation._try_importing_plugins", lambda experiment: None)


def edit(home, text):
    (home / "version_helpers/steps.py").write_text(text)


def own(home, runs=1, more=0):
    if not home.exists():
        (home / "version_helpers").mkdir(parents=True)
        (home / "mine.py").write_text(RULE)
        edit(home, "BY = 1")
    rule = {"source": "mine.py:rule", "meta_features": False, "options": {"more": more}}
    plugins = {"applications": {"counter": "counter.py:Counter"}, "approaches": {"mine": rule}}
    return counter(home, runs=runs, approaches=["static", "mine"], timesteps=1, top={"plugins": plugins})


def steps(out):
    return [json.loads(each)["by"] for each in load_results(out).query("approach == 'mine'").design]


def test_an_edit_reaches_neither_queued_jobs_nor_new_runs_until_it_is_asked_for(
    onmar, run, submit, scheduler, tmp_path
):
    home, out = tmp_path / "home", tmp_path / "out"
    submit(own(home), out, max_tasks=1)
    edit(home, "BY = 2")
    assert "jobs still hold" in submit(own(home), out, "--redo", "mine", status=2)
    assert onmar("task", out, 1, 0)[0] == 0 and steps(out) == [1]
    scheduler.end(scheduler.jobs[0], "COMPLETED")
    assert "goes on with its copy" in " ".join(run(own(home, 2), out).split()) and steps(out) == [1, 1]
    assert '"more": 1' in " ".join(run(own(home, 2, more=1), out, status=2).split())

    rivals = {path: stamp for path, stamp in finished(out).items() if "static" in str(path)}
    assert "did you mean 'mine'" in run(own(home, 2), out, "--redo", "mien", status=2)
    run(own(home, 2), out, "--redo", "Mine")
    assert steps(out) == [2, 2] and steps(out / "set-aside/version-1") == [1, 1]
    assert rivals.items() <= finished(out).items()
    assert not any("different versions" in each for each in cautions(study_of_folder(Folder(out))))

    edit(home, "BY = 3")
    run(own(home, 3), out, "--mix-versions")
    assert steps(out) == [2, 2, 3] and "has changed" not in run(own(home, 3), out)
    assert any("different versions" in each and "mine@" in each for each in cautions(study_of_folder(Folder(out))))


def test_a_moved_folder_resumes_without_the_users_files_and_a_damaged_copy_is_named(
    onmar, submit, scheduler, status, tmp_path
):
    home, moved = tmp_path / "home", tmp_path / "co-author"
    submit(own(home), tmp_path / "out", max_tasks=1)
    (tmp_path / "out").rename(moved)
    shutil.rmtree(home)
    (copy,) = moved.glob("plugins/*/version_helpers/steps.py")
    copy.write_text("BY = 3")
    assert "missing or damaged" in " ".join(onmar("resume", moved)[2].split())
    copy.write_text("BY = 1")
    assert onmar("resume", moved)[0] == 0 and onmar("task", moved, 2, 0)[0] == 0 and steps(moved) == [1]


def test_a_plugin_that_has_only_failed_is_mended_by_an_edit_and_a_lost_manifest_keeps_the_version(run, tmp_path):
    home, out = tmp_path / "home", tmp_path / "out"
    file = own(home)
    edit(home, "BY = None")
    run(file, out, status=1)
    edit(home, "BY = 2")
    assert "has changed" not in run(file, out) and steps(out) == [2]
    (out / "manifest.json").unlink()
    edit(home, "BY = 3")
    run(own(home, 2), out)
    assert steps(out) == [2, 2]


def test_a_folder_without_a_copy_takes_one_if_the_code_is_the_same_and_otherwise_refuses(run, tmp_path):
    """As onmar 0.3 left it: with the digest of the one file, and no copy."""
    file, out = counter(tmp_path, timesteps=1), tmp_path / "out"
    run(file, out)
    record = json.loads((out / "manifest.json").read_text())
    record["digests"]["counter"] = hashlib.sha256(b"Counter" + (tmp_path / "counter.py").read_bytes()).hexdigest()[:10]
    del record["experiment"]["plugins"]["applications"]["counter"]["version"]
    shutil.rmtree(out / "plugins")
    (out / "manifest.json").write_text(json.dumps(record | {"digests": {"counter": "0123456789"}}))
    assert "has no copy" in " ".join(run(counter(tmp_path, timesteps=1, runs=2), out, status=2).split())
    (out / "manifest.json").write_text(json.dumps(record))
    assert "has changed" not in run(file, out)
    assert pd.read_parquet(out / "results").code.iloc[-1].endswith(record["digests"]["counter"])


def test_a_snapshot_follows_every_kind_of_local_import_and_no_other(tmp_path):
    sources = {
        "main.py": "import numpy, a.b\ndef late():\n    from c import d, name",
        "a/__init__.py": "",
        "a/b.py": "from . import e\nfrom .f import x",
        "a/e.py": "import main",
        "a/f.py": "not python",
        "c/d.py": "",
    }
    for name, text in (sources | {"unused.py": ""}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    for source in ("main.py:late", "main:late"):
        assert snapshot_of(Address.of(source, str(tmp_path)), {}).files.keys() == sources.keys()
    assert snapshot_of(Address.of("numpy:mean", str(tmp_path)), {}) is None


def test_queued_cells_of_a_plugin_that_leaves_the_approaches_still_run_its_copy(onmar, submit, tmp_path):
    home, out = tmp_path / "home", tmp_path / "out"
    file = own(home)
    submit(file, out, max_tasks=1)
    edit(home, "BY = 2")
    file.write_text(file.read_text().replace('["static", "mine"]', '["static"]'))
    submit(file, out)
    assert onmar("task", out, 1, 0)[0] == 0
    assert json.loads(pd.read_parquet(out / "results/counter/digits/mine").design.item()) == {"by": 1}


def test_other_options_for_a_plugin_from_a_library_are_refused(run, tmp_path):
    def file(runs, **options):
        plugins = {"approaches": {"mine": {"source": "plugins:first_design", "options": options}}}
        return experiment(tmp_path, runs=runs, approaches=["mine"], timesteps=1, top={"plugins": plugins})

    run(file(1, size=1), tmp_path / "out")
    assert "mine has changed" in run(file(2, size=2), tmp_path / "out", status=2)


def test_an_export_holds_the_version_that_was_trained(run, onmar, tmp_path):
    home, out, model = tmp_path / "home", tmp_path / "out", tmp_path / "model"
    shutil.copytree(ROOT / "examples", home)
    top = {"keep_models": True, "plugins": {"applications": {"sgd": "sgd.py:Sgd"}}}
    run(experiment(home, "sgd", timesteps=1, top=top), out)
    shutil.rmtree(home)
    assert onmar("export", out, "sgd/digits/best", "--out", model)[0] == 0
    shutil.rmtree(out)
    assert len(load_model(model).predict(np.zeros((2, 8, 8, 1), np.uint8))) == 2
    (copy,) = model.glob("plugins/*/sgd.py")
    copy.write_text("")
    with pytest.raises(InputError, match=r"sgd\.py"):
        load_model(model)
