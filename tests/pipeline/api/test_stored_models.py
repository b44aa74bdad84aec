"""Saved models from earlier versions. Each archive dates from the commit that added it, and must never change.

exports-1.zip has exports of format 1. models-2.zip has exports of format 2, and a table's model of format 5. Beside
each folder lies what `onmar apply` then printed.
"""

import zipfile

import pandas as pd
import pytest
import torch

from onmar.pipeline import InputError, load_model

from saved_models import DAMAGE, applied, damaged
from support import ROOT

READS_THE_PROGRAM = torch.__version__.startswith("2.14.")  # Which wrote it.
EXAMPLES = {"cnn": "pictures", "clustering": "pictures", "loans": "loans.csv", "houses": "houses.csv"}


@pytest.fixture
def unpack(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def here(name):
        with zipfile.ZipFile(ROOT / f"tests/stored/{name}.zip") as archive:
            archive.extractall(tmp_path)
        return tmp_path

    return here


@pytest.mark.parametrize(
    ("archive", "name"),
    [*((each, name) for each in ("exports-1", "models-2") for name in EXAMPLES), ("models-2", "fit")],
)
def test_a_model_predicts_as_it_did(unpack, onmar, archive, name):
    unpack(archive)
    if (archive, name) == ("exports-1", "cnn") and not READS_THE_PROGRAM:
        status, _, message = onmar("apply", name, "pictures")
        if status:  # Its only weights are in a program, which another torch may refuse.
            assert "model.pt2 is intact, but torch" in message
            return
    flags = [] if name in ("clustering", "houses") else ["--probabilities"]
    now = applied(onmar, name, EXAMPLES.get(name, "loans.csv"), *flags)
    pd.testing.assert_frame_equal(now, pd.read_csv(f"{name}-applied.csv"), atol=1e-4)


@pytest.mark.parametrize("name", ["loans", *["cnn"] * READS_THE_PROGRAM])
def test_damage_that_shows_without_checksums_is_named_in_format_1(unpack, name, capsys):
    folder = unpack("exports-1") / name
    expected = load_model(folder).predict_proba(EXAMPLES[name])
    for path in sorted(folder.iterdir()):
        for how in DAMAGE:
            if (path.suffix, how) == (".json", "one bit"):
                continue
            with damaged(path, how):
                try:
                    found = load_model(folder).predict_proba(EXAMPLES[name])
                except InputError as error:
                    assert str(path) in str(error)
                else:
                    assert (found == expected).all()
                    assert (f"{path} is missing" in capsys.readouterr().err) == (how == "missing")


def test_a_program_from_another_torch_is_not_called_damaged_and_a_newer_export_does_without_it(unpack, monkeypatch):
    def refuse(path):
        raise RuntimeError("Serialized version None does not match our current schema version")

    monkeypatch.setattr(torch.export, "load", refuse)
    with pytest.raises(InputError, match=r"model\.pt2 is intact, but torch .* export the cell again"):
        load_model(unpack("exports-1") / "cnn")
    model = load_model(unpack("models-2") / "cnn")
    assert list(model.predict("pictures")) == list(pd.read_csv("cnn-applied.csv").prediction)
