import io
import json
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from clip_files import class_folders
from support import SMALL_VIDEO, call, experiment, houses, loans

RANDOM_BACKBONE = {"pretrained": "resnet18", "weights": "random", "input_size": 32}
WITHOUT_ONMAR = """
import json, sys
sys.modules["onmar"] = None
import numpy as np, torch
from PIL import Image
model = torch.export.load("model/model.pt2").module()
classes = json.load(open("model/model.json"))["classes"]
images = torch.tensor(np.stack([np.array(Image.open(name)) for name in sys.argv[1:]]))[:, None] / 255
assert model(images[:1]).shape == (1, len(classes))
print(*(classes[each] for each in model(images).argmax(1)))
"""


def pictures(root):
    digits = load_digits()
    for number in np.flatnonzero(digits.target < 3)[:120]:
        (root / f"digit {digits.target[number]}").mkdir(parents=True, exist_ok=True)
        image = Image.fromarray((15 * digits.images[number]).astype(np.uint8))
        image.save(root / f"digit {digits.target[number]}/{number}.png")
    return root


def data_of(kind, folder):
    if kind == "loans":
        loans(folder / "loans.csv")
        return {"path": folder / "loans.csv", "label_column": "repaid"}
    if kind == "houses":
        houses(folder / "houses.csv")
        return {"path": folder / "houses.csv", "label_column": "price", "task": "regression"}
    if kind == "clips":
        return {"path": class_folders(folder / "clips")}
    return {"path": pictures(folder / "pictures"), "image_size": 8}


@pytest.fixture
def trained(tmp_path, run, monkeypatch):
    def train(application, kind, **settings):
        monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
        data = data_of(kind, tmp_path)
        top = {"keep_models": True, "datasets": {"own": data}}
        settings |= {"datasets": ["own"], "timesteps": 3, "budget": 5}
        run(experiment(tmp_path, application, approaches=["frugal"], top=top, **settings), tmp_path / "out")
        return (tmp_path / "out", f"{application}/own/frugal/0"), data["path"]

    return train


def applied(onmar, *arguments):
    status, output, messages = onmar("apply", *arguments)
    assert status == 0 and "now predicts differently" not in messages, messages
    return pd.read_csv(io.StringIO(output))


@pytest.mark.parametrize(
    ("application", "kind", "settings"),
    [
        ("cnn", "pictures", {}),
        ("cnn", "pictures", {"training": "modern"}),
        ("cnn", "pictures", RANDOM_BACKBONE),
        ("clustering", "pictures", {}),
        ("video", "clips", SMALL_VIDEO),
        ("video", "clips", SMALL_VIDEO | {"finetune": True}),
        ("templates", "loans", {}),
        ("templates", "houses", {}),
    ],
)
def test_an_exported_model_predicts_as_the_cell_did_once_all_else_is_gone(
    tmp_path, onmar, trained, application, kind, settings
):
    cell, source = trained(application, kind, **settings)
    new = source.rename(source.with_name(f"new-{source.name}"))
    flags = [] if application == "clustering" or kind == "houses" else ["--probabilities"]
    before = applied(onmar, *cell, new, *flags)
    assert onmar("export", *cell, "--out", tmp_path / "model")[0] == 0
    shutil.rmtree(tmp_path / "out")
    shutil.rmtree(tmp_path / "cache")
    pd.testing.assert_frame_equal(applied(onmar, tmp_path / "model", new, *flags), before, atol=5e-3, rtol=0)
    if settings.get("training"):
        found = call(sys.executable, "-I", "-c", WITHOUT_ONMAR, *before.example, cwd=tmp_path)
        assert found.stdout.strip() == " ".join(before.prediction) and before.prediction.nunique() == 3


@pytest.mark.parametrize(("application", "kind", "examples"), [("cnn", "pictures", 120), ("templates", "loans", 300)])
def test_a_refit_trains_on_every_example_and_says_whose_score_it_shows(
    tmp_path, onmar, trained, application, kind, examples
):
    cell, source = trained(application, kind, **({"training": "modern"} if application == "cnn" else {}))
    status, output, _ = onmar("export", *cell, "--out", tmp_path / "model", "--refit")
    record = json.loads((tmp_path / "model/model.json").read_text())
    assert status == 0 and "Before the refit" in output
    assert (record["trained_on"], record["scores_are_from"]) == (examples, "the run before the refit")
    assert record["test_score"] == pd.read_parquet(tmp_path / "out/results").test_score[0]
    found = applied(onmar, tmp_path / "model", source, "--probabilities")
    assert not found.equals(applied(onmar, *cell, source, "--probabilities"))
    truth = pd.read_csv(source).repaid if kind == "loans" else found.example.str.extract(r"(digit \d)")[0]
    assert (found.prediction.str.lstrip("'") == truth).mean() > 0.85


def test_mistakes_are_named(tmp_path, onmar, trained):
    cell, source = trained("clustering", "pictures")
    model = tmp_path / "model"
    onmar("export", *cell, "--out", model)
    assert "exists already" in onmar("export", *cell, "--out", model)[2]
    assert "name the new examples" in onmar("apply", *cell)[2]
    assert "the model trained on" in onmar("apply", model, source)[2]
    assert "gives none" in onmar("apply", model, source, "--probabilities")[2]
    (model / "arrays.npz").write_bytes((model / "arrays.npz").read_bytes()[:900])
    assert "damaged or incomplete" in onmar("apply", model, source)[2]
    (model / "model.json").write_text('{"export_format": 99}')
    assert "newer onmar" in onmar("apply", model, source)[2]
