"""A folder whose manifest is lost, or whose files are not all its own."""

import shutil

import pytest

from onmar.pipeline import InputError, load_results

from plugins import counter
from support import checkpoints, experiment, finished

STOP = "if timestep == 3 and once('told'): os.kill(os.getpid(), signal.SIGTERM); time.sleep(99)"


@pytest.mark.parametrize("lose", [lambda path: path.unlink(), lambda path: path.write_text("")])
def test_a_lost_manifest_is_rebuilt_and_the_cells_are_kept(onmar, run, submit, tmp_path, lose):
    file, out = experiment(tmp_path, timesteps=2), tmp_path / "out"
    run(file, out)
    before, manifest = finished(out), (out / "manifest.json").read_text()
    lose(out / "manifest.json")
    for command in ("status", "resume", "report"):
        code, _, message = onmar(command, out)
        assert code == 2 and "manifest.json" in message and "`onmar run` or `onmar submit`" in message
    assert "0 cells to run, 1 done already" in run(file, out)
    assert (out / "manifest.json").read_text() == manifest
    lose(out / "manifest.json")
    assert "nothing to submit" in submit(file, out) and finished(out) == before


@pytest.mark.parametrize("misbehave", ["pass", STOP], ids=["a result", "a checkpoint"])
def test_without_the_manifest_files_from_other_settings_are_still_refused(onmar, run, tmp_path, misbehave):
    out = tmp_path / "out"
    onmar("run", counter(tmp_path, misbehave), "--out", out) if misbehave == STOP else run(counter(tmp_path), out)
    (path,) = [*finished(out), *checkpoints(out)]
    (out / "manifest.json").unlink()
    message = run(counter(tmp_path, misbehave, population=5), out, status=2)
    assert str(path) in message and "population was 4 and is now 5" in message
    assert path.exists() and not (out / "manifest.json").exists()


def test_a_pair_that_the_rebuilt_manifest_lacked_cannot_come_back_changed(run, tmp_path):
    out = tmp_path / "out"
    run(counter(tmp_path), out)
    (out / "manifest.json").unlink()
    run(experiment(tmp_path, timesteps=1), out)
    assert "timesteps was 6 and is now 7" in run(counter(tmp_path, timesteps=7), out, status=2)


def test_a_result_that_was_copied_in_is_never_read_as_this_experiments(run, tmp_path):
    name = "results/counter/digits/baseline/run-00{}.parquet"
    run(counter(tmp_path, top={"seed": 1}), tmp_path / "other")
    run(counter(tmp_path, runs=2), tmp_path / "out")
    for source in (tmp_path / "other" / name.format(0), tmp_path / "out" / name.format(1)):
        shutil.copy(source, tmp_path / "out" / name.format(0))
        with pytest.raises(InputError, match=r"run-000\.parquet is missing, damaged or from other settings"):
            load_results(tmp_path / "out")


def test_another_programs_manifest_is_not_overwritten(run, tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "an app"}')
    assert "is not onmar's" in run(experiment(tmp_path), tmp_path, status=2)
    assert (tmp_path / "manifest.json").read_text() == '{"name": "an app"}'


def test_without_the_manifest_an_edited_plugin_is_still_noticed(run, tmp_path):
    file, out = counter(tmp_path), tmp_path / "out"
    run(file, out)
    (out / "manifest.json").unlink()
    assert "the code of counter has changed" in run(counter(tmp_path / "other", "del timestep"), out)
