"""Each kind of file in an unfinished folder is damaged in turn. The cache's files have a test of their own."""

import random
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from onmar.pipeline import InputError, load_results
from onmar.pipeline.api.predict import open_kept
from onmar.pipeline.experiment.cell import Cell
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.manifest import read_manifest

from plugins import counter
from support import UNREPORTED, call, run_in_process

# In run 1 the first OnMAR fails after the shared warm-up, so that a checkpoint, a stem and a log are all left.
FAIL = "if timestep == 5 and os.environ.get('FAIL') and not once('one') and not once('two'): raise ValueError('no')"
KINDS = [
    "manifest.json",
    "results/**/*.parquet",
    "traces/**/*.parquet",
    "knowledge/*/*/*/run-000.parquet",
    "models/**/*.npz",
    "checkpoints/**/*.npz",
    "shared/**/*.npz",
    "failures/**/*.log",
    "jobs/*.json",
    "jobs/*/task-0.json",
]
TABLES = ("results", "traces", "knowledge")


def zero_a_part(path, draws):
    content = bytearray(path.read_bytes())
    length = draws.randint(len(content) // 4, len(content) // 2)
    start = draws.randint(0, len(content) - length)
    content[start : start + length] = bytes(length)
    path.write_bytes(content)


DAMAGE = {
    "deleted": lambda path, draws: path.unlink(),
    "emptied": lambda path, draws: path.write_bytes(b""),
    "cut short": lambda path, draws: path.write_bytes(path.read_bytes()[: draws.randint(1, path.stat().st_size - 2)]),
    "zeroed": zero_a_part,
}


def untimed(out, table):
    return load_results(out, table).filter(regex="(?<!seconds)$")


@pytest.fixture(scope="module")
def unfinished(tmp_path_factory):
    home = tmp_path_factory.mktemp("damage")
    top = {"keep_models": True, "landscape_points": 50}
    file = counter(home, FAIL, runs=2, approaches=["baseline", "onmar-knn"], top=top)
    call("env", "FAIL=1", *UNREPORTED, "run", file, "--out", home / "out", "--workers", 1, status=1)
    run_in_process(file, home / "undisturbed")
    return file, home / "out", {table: untimed(home / "undisturbed", table) for table in TABLES}


@pytest.mark.parametrize("how", DAMAGE)
@pytest.mark.parametrize("kind", KINDS)
def test_damage_ends_in_the_same_scores_or_in_a_cure_that_works(
    onmar, run, unfinished, tmp_path, monkeypatch, kind, how
):
    file, original, expected = unfinished
    out = shutil.copytree(original, tmp_path / "out")
    draws = random.Random(f"{kind} {how}")
    path = draws.choice(sorted(out.glob(kind)))
    DAMAGE[how](path, draws)
    monkeypatch.setattr("onmar.jobs.cli.experiments.report", lambda out: None)

    def complaint():
        code, _, message = onmar("run", file, "--out", out)
        if code:
            return message
        try:
            for table in TABLES:
                pd.testing.assert_frame_equal(untimed(out, table), expected[table])
            if path.parts[-5] == "models":
                cell = Cell.parse(str(path.relative_to(out / "models").with_suffix("")))
                open_kept(Folder(out), read_manifest(Folder(out)), cell)
        except InputError as error:
            return str(error)
        return None

    assert onmar("status", out)[0] in (0, 1, 2)  # And no traceback.
    message = complaint()
    if message:
        assert str(path) in message
        named = re.search(r"[Dd]elete (that file|\S+\.parquet)", message)[1]
        (path if named == "that file" else Path(named)).unlink()
        assert complaint() is None
