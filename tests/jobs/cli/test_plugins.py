import shutil

import pandas as pd
import pytest

from onmar.analysis.loading.from_folder import study_of_folder
from onmar.analysis.page.cautions import cautions
from onmar.pipeline import load_results
from onmar.pipeline.storage.folder import Folder

from support import ROOT, experiment


def test_the_examples_run(run, tmp_path):
    shutil.copytree(ROOT / "examples", home := tmp_path / "examples")
    file, out = home / "experiment.toml", tmp_path / "out"
    file.write_text(file.read_text().replace("runs = 6", "runs = 1").replace('"sgd.py:Sgd"', '"sgd:Sgd"'))
    run(file, out)
    results = load_results(out).set_index("approach")
    assert results.test_accuracy.min() > 0.85 and results.gate_asked["onmar-ridge"] == 4
    assert 1 < results.searches["patient"] < results.searches["baseline"]
    assert load_results(out, "knowledge").groupby("approach").weight_norm.count().to_dict() == {
        "baseline": 0, "guarded": 0, "patient": 0, "onmar-ridge": 10,
    }  # fmt: skip
    assert not any("different versions" in each for each in cautions(study_of_folder(Folder(out))))


def test_a_meta_learner_serves_offmar_too(run, tmp_path):
    top = {"plugins": {"learners": {"ridge": str(ROOT / "examples/ridge.py")}}}
    run(experiment(tmp_path, approaches=["offmar-ridge"], theta_p=0.1, top=top), tmp_path / "out")
    trace = pd.read_parquet(tmp_path / "out/traces")
    assert set(trace[trace.phase == 2].design) <= set(trace[trace.phase == 1].design) and len(trace) == 12


@pytest.mark.parametrize(
    ("source", "code", "cause"),
    [
        ("absent.py:A", "", "absent.py is not a file"),
        ("no_such_module:A", "", "ModuleNotFoundError"),
        ("mine", "", 'should be written as "file.py:object"'),
        ("mine.py:Mien", "class Mine: pass", "unknown class or function 'Mien'"),
        ("mine.py", "class A: pass\nclass B: pass", "it defines A and B"),
        ("mine.py", "\n1 / 0", "mine.py, line 2: division by zero"),
        ("mine.py", "class A: pass", "subclass of onmar.pipeline.Application"),
        (
            "mine.py",
            "from onmar.pipeline import Application\nclass A(Application): pass",
            "lacks the methods predict, start, step",
        ),
    ],
)
def test_a_plugin_that_cannot_work_is_refused_before_anything_runs(source, code, cause, onmar, tmp_path):
    (tmp_path / "mine.py").write_text(code)
    file = experiment(tmp_path, "mine", top={"plugins": {"applications": {"mine": source}}})
    status, _, message = onmar("run", file, "--out", tmp_path / "out")
    assert status == 2 and cause in message and not (tmp_path / "out").exists()


def test_plan_imports_no_plugin_and_a_built_in_name_cannot_be_taken(onmar, tmp_path):
    (tmp_path / "mine.py").write_text("raise SystemExit(9)")
    assert onmar("plan", experiment(tmp_path, "mine", top={"plugins": {"applications": {"mine": "mine.py"}}}))[0] == 0
    assert (
        "'onmar-rf' is taken"
        in onmar("plan", experiment(tmp_path, top={"plugins": {"learners": {"rf": "mine.py"}}}))[2]
    )
