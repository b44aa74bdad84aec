import numpy as np
import pytest
from PIL import Image

from onmar.pipeline.api.new_files import read_files, seen_in
from onmar.pipeline.engine.predictor import INPUTS
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extracted_here
from onmar.pipeline.storage.preparation import prepare_experiment

from clip_files import class_folders
from support import SMALL_VIDEO, experiment


def save(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(values.astype(np.uint16)).save(path)
    return path


def reader(folder, application, **settings):
    settings["datasets"] = ["own"]
    file = experiment(folder, application, top={"datasets": {"own": {"path": "own"}}}, **settings)
    manifest = prepare_experiment(load_experiment(str(file)))
    setup, prepared = manifest.setups[f"{application}/own"], manifest.prepared[f"{application}/own"]
    problem = extracted_here(setup, prepared, 0)
    return lambda *paths: dict(
        read_files(problem.setup, problem.dataset, seen_in(problem.folds[2]), paths, pytest.fail)
    )


@pytest.fixture
def read(tmp_path):
    for number, values in enumerate(np.random.default_rng(0).integers(4096, size=(40, 8, 8))):
        save(tmp_path / "own" / f"class{number % 2}" / f"{number}.png", values)
    return reader(tmp_path, "clustering")


def test_a_new_image_is_scaled_as_the_training_images_were(tmp_path, read, capsys):
    (example,) = read(save(tmp_path / "dim.png", np.full((8, 8), 819))).values()
    assert example[INPUTS].max() == 51 and not capsys.readouterr().err
    read(save(tmp_path / "deeper.png", np.full((8, 8), 60_000)))
    assert "the model takes 0 for black and 4,095 for white" in capsys.readouterr().err


def test_images_that_the_model_has_seen_and_files_left_out_are_named(tmp_path, read, capsys):
    (tmp_path / "own/class0/scan.dcm").write_text("x")
    assert len(read(tmp_path / "own/class0", tmp_path / "own/class1")) == 40
    warnings = capsys.readouterr().err
    assert "trained on 12 of the 40 images" in warnings and "chose its design on 4 of the 40" in warnings
    assert "scan.dcm" in warnings


def test_clips_that_the_model_has_seen_are_named(tmp_path, capsys):
    class_folders(tmp_path / "own")
    assert len(reader(tmp_path, "video", **SMALL_VIDEO)(tmp_path / "own")) == 20
    assert "trained on 6 of the 20 clips" in capsys.readouterr().err
