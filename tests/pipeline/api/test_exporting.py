import errno
import json
import os
import shutil
import sys
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

from onmar.jobs.cli import models
from onmar.pipeline import InputError, load_model
from onmar.pipeline.common import checksums, provenance
from onmar.pipeline.datasets import pictures
from onmar.pipeline.datasets.entries import list_entries

from saved_models import DAMAGE, applied, damaged, data_of, keeping, run_here
from support import SMALL_VIDEO, call, loans

SLOW = pytest.mark.slow
BACKBONE = "shufflenet_v2_x1_0"
KINDS = {
    "cnn": ("cnn", "pictures", {"multiply_adds_per_pixel": 500}),
    "modern": ("cnn", "pictures", {"training": "modern"}),
    "pretrained": ("cnn", "pictures", {"pretrained": BACKBONE, "weights": "random", "input_size": 32, "budget": 3}),
    "clustering": ("clustering", "pictures", {}),
    "video": ("video", "clips", SMALL_VIDEO),
    "fine-tuned video": ("video", "clips", SMALL_VIDEO | {"finetune": True, "timesteps": 2, "budget": 2}),
    "loans": ("templates", "loans", {}),
    "houses": ("templates", "houses", {}),
    "plug-in": ("WithHook", "pictures", {}),
    "plug-in without a predictor": ("WithoutHook", "pictures", {}),
}
EACH_KIND = [pytest.param(kind, marks=SLOW if "fine-tuned" in kind else ()) for kind in KINDS]
WITHOUT_ONMAR = """
import json, sys
sys.modules["onmar"] = None
import numpy as np, torch
from PIL import Image
model = torch.export.load("model.pt2").module()
classes = json.load(open("model.json"))["classes"]
images = torch.tensor(np.stack([np.array(Image.open(name)) for name in sys.argv[1:]]))[:, None] / 255
assert model(images[:1]).shape == (1, len(classes))
print(*(classes[each] for each in model(images).argmax(1)))
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """For a kind of model: its cell, its export and its data. Each is made once, and no test may change it."""
    dataset = cache(lambda kind: data_of(kind, tmp_path_factory.mktemp(kind)))

    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp("made")
        application, data, settings = KINDS[kind]
        name = run_here(keeping(folder, application, dataset(data), **settings), folder / "out")
        models.export(folder / "out", name, folder / "model")
        source = dataset(data)["path"]
        few = sorted(source.glob("*/*"))[::9] if source.is_dir() else [source]
        return SimpleNamespace(cell=(folder / "out", name), model=folder / "model", source=source, few=few)

    return make


def record_of(model):
    return json.loads((model / "model.json").read_text())


def outputs_of(folder, examples):
    model = load_model(folder)
    return list(model.predict(examples)) if model.why_no_probabilities() else model.predict_proba(examples).tolist()


@pytest.mark.parametrize("kind", EACH_KIND)
def test_an_exported_model_predicts_as_the_cell_did_once_all_else_is_gone(made, kind, onmar, tmp_path, monkeypatch):
    own = made(kind)
    flags = [] if kind in ("clustering", "houses") else ["--probabilities"]
    before = applied(onmar, *own.cell, *own.few, *flags)
    moved = shutil.copytree(own.model, tmp_path / "model")
    monkeypatch.setattr("onmar.pipeline.datasets.cache._read_record", None)
    after = applied(onmar, moved, *own.few, *flags)
    pd.testing.assert_frame_equal(after, before, atol=5e-3 if kind == "pretrained" else 1e-6, rtol=0)
    assert list(load_model(moved).predict(own.few)) == pytest.approx(
        [each.lstrip("'") if isinstance(each, str) else each for each in after.prediction]
    )


@pytest.mark.parametrize("kind", EACH_KIND)
def test_each_file_of_an_export_when_damaged_changes_nothing_or_is_named(made, kind, capsys):
    own = made(kind)
    expected = outputs_of(own.model, own.few[:2])
    files = sorted(path for path in own.model.rglob("*") if path.is_file())
    assert {str(path.relative_to(own.model)) for path in files} == {"model.json", *record_of(own.model)["files"]}
    for path in files:
        for how in DAMAGE:
            with damaged(path, how):
                if path.name == "model.pt2":
                    capsys.readouterr()
                    assert outputs_of(own.model, own.few[:2]) == expected
                    assert (f"{path} is damaged" in capsys.readouterr().err) == (how != "missing")
                else:
                    with pytest.raises(InputError, match=f"{path} is {'missing' if how == 'missing' else 'damaged'}"):
                        load_model(own.model)


def test_each_file_of_a_tables_model_when_damaged_changes_nothing_or_is_named(onmar, tmp_path):
    loans(table := tmp_path / "loans.csv", 200)
    fit = "templates", "fit", table, "--target", "repaid", "--template", "Tree", "--shard-rows", 100, "--workers", 1
    onmar(*fit, "--out", intact := tmp_path / "intact")
    commands = [("predict", table), ("show",)]
    model = shutil.copytree(intact, tmp_path / "model")
    expected = [onmar("templates", command, model, *more)[1] for command, *more in commands]
    files = [path.relative_to(intact) for path in intact.rglob("*") if path.is_file()]
    assert len(files) == 8
    for name in [each for each in files if "001" not in each.name]:
        for how in DAMAGE:
            shutil.rmtree(model)
            shutil.copytree(intact, model)
            if name.parent.name == "shards":  # Only a member that is fitted again reads it.
                shutil.rmtree(model / "members")
            with damaged(model / name, how):
                for (command, *more), output in zip(commands, expected, strict=True):
                    status, found, messages = onmar("templates", command, model, *more)
                    is_named = status == 2 and str(model / name) in messages
                    assert (status, found) == (0, output) or is_named or "1 of 2 members trained" in found, (name, how)


@pytest.mark.parametrize("kind", ["cnn", "video", "loans", "plug-in", "plug-in without a predictor"])
def test_an_export_holds_no_example_unless_it_says_so(made, kind):
    own = made(kind)
    with np.load(own.model / "arrays.npz") as arrays:
        held = {len(array) for name, array in arrays.items() if name.startswith(("train/", "labels"))}
        probes = arrays["check/"]
    record = record_of(own.model)
    assert held == {record["trained_on"] if "without" in kind else 0}
    assert record["training_examples_held"] == {"plug-in": None, "plug-in without a predictor": 36}.get(kind, 0)
    if kind == "loans":
        assert not set(probes[:, 0]) & set(pd.read_csv(own.source).income)
    elif kind != "video":
        assert not {each.tobytes() for each in probes} & {Image.open(path).tobytes() for path in own.source.glob("*/*")}


@pytest.mark.parametrize("kind", ["cnn", "modern", pytest.param("pretrained", marks=SLOW)])
def test_a_cnn_is_applied_without_pickle_or_program_and_its_program_agrees(made, kind, monkeypatch):
    import torch

    own = made(kind)
    images = np.stack([Image.open(path) for path in own.few])
    theirs = torch.export.load(own.model / "model.pt2").module()(torch.tensor(images)[:, None] / 255)
    for name in ("torch.export.load", "torch.load", "pickle.loads", "pickle.load"):
        monkeypatch.setattr(name, None)
    np.testing.assert_allclose(load_model(own.model).predict_proba(images), theirs, atol=1e-4)
    assert record_of(own.model)["versions"]["torch"] == provenance.versions()["torch"]


@SLOW
def test_a_cnns_program_runs_without_onmar(made):
    own = made("modern")
    expected = load_model(own.model).predict(own.few)
    found = call(sys.executable, "-I", "-c", WITHOUT_ONMAR, *own.few, cwd=own.model)
    assert found.stdout.strip() == " ".join(expected) and len(set(expected)) == 3


@pytest.mark.parametrize(("name", "channels"), [("wide.jpg", 3), ("clear.png", 4), ("grey.png", 1)])
def test_the_recorded_resizing_gives_the_pixels_that_the_model_sees(made, tmp_path, name, channels):
    values = np.random.default_rng(0).integers(256, size=(70, 150, channels), dtype=np.uint8)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(values.squeeze()).save(tmp_path / name, exif=turned)
    names = {"Image": Image, "ImageOps": ImageOps, "image": Image.open(tmp_path / name)}
    exec("\n".join(record_of(made("cnn").model)["resize"]), names)
    assert names["image"].tobytes() == pictures.decode(list_entries(tmp_path)[0], (8, 8, 1)).tobytes()


@pytest.mark.parametrize(("kind", "examples"), [("modern", 120), ("loans", 300)])
def test_a_refit_trains_on_every_example_and_says_whose_score_it_shows(made, tmp_path, onmar, kind, examples):
    own = made(kind)
    status, output, _ = onmar("export", *own.cell, "--out", tmp_path / "model", "--refit")
    record = record_of(tmp_path / "model")
    assert status == 0 and "Before the refit" in output and "It holds no training examples." in output
    assert (record["trained_on"], record["scores_are_from"]) == (examples, "the run before the refit")
    assert record["test_score"] == pd.read_parquet(own.cell[0] / "results").test_score[0]
    found = applied(onmar, tmp_path / "model", own.source, "--probabilities")
    assert not found.equals(applied(onmar, own.model, own.source, "--probabilities"))
    truth = pd.read_csv(own.source).repaid if kind == "loans" else found.example.str.extract(r"(digit \d)")[0]
    assert (found.prediction.str.lstrip("'") == truth).mean() > 0.85


def test_best_is_the_finished_cell_with_the_lowest_error_on_validation(tmp_path, onmar):
    out = tmp_path / "out"
    run_here(keeping(tmp_path, "templates", data_of("houses", tmp_path), runs=3, timesteps=1, budget=1), out)
    first, second, _ = pd.read_parquet(out / "results").sort_values("validation_score").run
    for place, run in enumerate([first, second]):
        status, _, messages = onmar("export", out, "Templates/own/best", "--out", tmp_path / str(place))
        assert status == 0 and record_of(tmp_path / str(place))["run"] == run
        assert f"run-{run:03d} has the best rmse" in messages and ("1 more to come" in messages) == bool(place)
        (out / f"results/templates/own/frugal/run-{run:03d}.parquet").unlink()
    assert "did you mean 'templates/own'" in onmar("export", out, "templates/onw/best", "--out", tmp_path / "x")[2]
    shutil.rmtree(out / "results")
    assert "no cell of templates/own has" in onmar("export", out, "templates/own/best", "--out", tmp_path / "x")[2]


def test_a_full_disk_is_named_and_leaves_nothing(made, tmp_path, onmar, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    cell = made("cnn").cell
    monkeypatch.setattr(os, "fsync", full)
    status, _, message = onmar("export", *cell, "--out", tmp_path / "model")
    assert status == 2 and "No space left on device" in message and list(tmp_path.iterdir()) == []


def test_of_two_exports_to_one_folder_the_later_one_fails(made, tmp_path, onmar, monkeypatch):
    first, later = made("loans"), made("clustering")
    monkeypatch.setattr(models, "check_new", lambda out: shutil.copytree(first.model, out))  # Just after the check.
    status, output, message = onmar("export", *later.cell, "--out", tmp_path / "model")
    assert (status, output) == (2, "") and "another command has just made it" in message
    assert record_of(tmp_path / "model") == record_of(first.model) and len(list(tmp_path.iterdir())) == 1


def test_a_predictor_that_disagrees_with_its_application_is_refused(made, tmp_path, onmar):
    file = keeping(tmp_path, "WithHook", {"path": made("cnn").source, "image_size": 8})
    with (tmp_path / "linear.py").open("a") as source:
        source.write("WithHook.as_predictor = lambda self, state: Predictor(self.start()[0])\n")
    cell = run_here(file, tmp_path / "out")
    assert "as_predictor gives disagrees" in onmar("export", tmp_path / "out", cell, "--out", tmp_path / "model")[2]
    assert not (tmp_path / "model").exists() and onmar("apply", tmp_path / "out", cell, made("cnn").source)[0] == 2


def test_other_libraries_are_named_when_a_model_changes_or_cannot_be_read(made, monkeypatch, capsys):
    model = made("houses").model
    then = provenance.versions()
    monkeypatch.setattr(provenance, "versions", lambda: then | {"scikit-learn": "9.0"})
    change = f"scikit-learn was {then['scikit-learn']} and is 9.0"
    monkeypatch.setattr("sklearn.preprocessing.StandardScaler.inverse_transform", lambda self, values: values)
    load_model(model)
    assert f"predicts differently than when it was exported; {change}" in capsys.readouterr().err
    monkeypatch.delattr("sklearn.preprocessing.StandardScaler.inverse_transform")
    with pytest.raises(InputError, match=f"cannot be used here.*{change}"):
        load_model(model)


def test_a_table_is_predicted_alike_by_both_commands_and_from_python(made, onmar):
    own = made("loans")
    model, table = load_model(own.model), pd.read_csv(own.source)
    status, output, messages = onmar("templates", "predict", own.model, own.source, "--probabilities")
    assert (status, messages) == (0, "") and output.startswith("line,prediction,confidence,probability_=no,")
    expected = applied(onmar, own.model, own.source, "--probabilities").iloc[:, 2:].to_numpy()
    np.testing.assert_allclose([[float(each) for each in line.split(",")[3:]] for line in output.split()[1:]], expected)
    renamed = table.rename(columns=str.upper).iloc[:, ::-1].assign(notes=[[1], "a", None] * 100).set_index(table.age)
    for given in (
        own.source,
        str(own.source),
        renamed,
        table.iloc[:, :3].to_numpy(),
        table.iloc[:, :3].values.tolist(),
    ):
        np.testing.assert_allclose(model.predict_proba(given), expected)
    assert list(model.predict(table)) == list(model.classes_[expected.argmax(axis=1)])
    for given, said in [
        (table.drop(columns="age"), "the given table: there is no column for age"),
        (table.assign(age=["old", *table.age[1:]]), "the given table, line 1.*'old'"),
        (table[:0], "no rows"),
        (np.zeros((2, 5)), "columns income, age, town"),
        ([], "no examples"),
    ]:
        with pytest.raises(InputError, match=said):
            model.predict(given)


def test_apply_takes_a_folder_of_tables_and_goes_on_past_one_that_does_not_fit(made, onmar, tmp_path):
    own = made("loans")
    (tmp_path / "may").mkdir()
    assert "holds no tables" in onmar("apply", own.model, tmp_path)[2]
    table = loans(tmp_path / "a.csv", 5)
    table.to_parquet(tmp_path / "may/b.parquet")
    (tmp_path / "~$a.xlsx").write_text("a lock")
    found = applied(onmar, *own.cell, tmp_path)
    assert list(found.example[[0, 5]]) == [f"{tmp_path}/a.csv:2", f"{tmp_path}/may/b.parquet:1"]
    assert list(found.prediction[:5]) == list(found.prediction[5:])
    (tmp_path / "about.txt").write_text("Loans of May\n")
    (tmp_path / "scan.pdf").write_text("%PDF")
    status, output, messages = onmar("apply", own.model, tmp_path)
    assert (
        (status, output.count("\n")) == (2, 11) and "about.txt: found no header" in messages and "scan.pdf" in messages
    )


def test_arrays_of_images_and_clips_are_taken_in_any_size(made, tmp_path):
    own = made("modern")
    model = load_model(own.model)
    larger = [np.asarray(Image.open(path).convert("RGB").resize((20, 16))) for path in own.few]
    for number, pixels in enumerate(larger):
        Image.fromarray(pixels).save(tmp_path / f"{number:02d}.png")
    np.testing.assert_array_equal(model.predict_proba(larger), model.predict_proba(tmp_path))
    with pytest.raises(InputError, match="uint8 array with the axes row, column and channel, and one is float64"):
        model.predict(np.zeros((2, 8, 8)))
    assert load_model(made("video").model).predict_proba(np.zeros((3, 12, 20, 30, 3), np.uint8)).shape == (3, 2)


def test_mistakes_are_named(made, tmp_path, onmar):
    own = made("clustering")
    assert "exists already" in onmar("export", *own.cell, "--out", own.model)[2]
    assert "name the new examples" in onmar("apply", *own.cell)[2]
    assert "no such folder" in onmar("apply", tmp_path / "typo", own.cell[1], own.source)[2]
    assert "the model trained on" in onmar("apply", own.model, own.source)[2]
    assert "gives none" in onmar("apply", own.model, own.source, "--probabilities")[2]
    assert "takes images, and no table" in onmar("templates", "predict", own.model, "a.csv")[2]
    assert "from `onmar export`, and none" in onmar("templates", "show", own.model)[2]
    with pytest.raises(InputError, match="holds an experiment"):
        load_model(own.cell[0])
    with pytest.raises(InputError, match="predict_proba needs classes"):
        load_model(made("houses").model).predict_proba(made("houses").source)
    (tmp_path / "model.json").write_text(checksums.sealed({"export_format": 99}))
    assert "newer onmar" in onmar("apply", tmp_path, own.source)[2]
