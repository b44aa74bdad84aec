import io
import json
import tomllib

import pandas as pd
import pytest
from PIL import Image

from clip_files import class_folders
from support import ROOT, SMALL_VIDEO, loans, problem_of, run_in_process, write_toml


def test_init_writes_an_experiment_that_plans_and_never_overwrites(onmar, tmp_path):
    assert onmar("init", tmp_path)[0] == 0
    assert json.loads(onmar("plan", tmp_path / "experiment.toml", "--json")[1])["cells"] == 40
    (tmp_path / "experiment.toml").write_text("mine")
    assert onmar("init", tmp_path)[0] == 2 and (tmp_path / "experiment.toml").read_text() == "mine"


def test_doctor_lists_every_problem_at_once_and_downloads_nothing(onmar, tmp_path):
    applications = {
        "cnn": {"datasets": ["digits", "mnist", "fruitsgb"]},
        "video": {"datasets": ["synthetic-clips"], "backbones": ["bn_inception", "resnet50"]},
    }
    file, site = (
        write_toml(tmp_path / "e.toml", applications=applications),
        write_toml(tmp_path / "s.toml", scheduler="pbs"),
    )
    status, output, _ = onmar("doctor", file, "--site", site)
    verdicts = {line[6:].split(":")[0]: line.split()[0] for line in output.splitlines()}
    assert status == 2 and verdicts["environment"] != "FAIL"
    assert [verdicts[f"data of cnn/{name}"] for name in ("digits", "mnist", "fruitsgb")] == ["ok", "note", "FAIL"]
    assert [verdicts[f"weights of {name} for video"] for name in ("bn_inception", "resnet50")] == ["FAIL", "note"]


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kept")
    loans(folder / "loans.csv")
    class_folders(folder / "clips")
    small = {"timesteps": 3, "population": 3, "generations": 1}
    applications = {
        "clustering": small | {"datasets": ["digits"]},
        "cnn": small | {"datasets": ["digits"], "trial_batches": 3},
        "video": small | SMALL_VIDEO | {"datasets": ["clips"]},
        "templates": small | {"datasets": ["loans"], "fit_seconds": 0.05},
    }
    datasets = {"clips": {"path": "clips"}, "loans": {"path": "loans.csv", "label_column": "repaid"}}
    keys = {"runs": 1, "approaches": ["baseline"], "keep_models": True, "datasets": datasets}
    run_in_process(write_toml(folder / "all.toml", applications=applications, **keys), folder / "out")
    return folder, {
        name: write_toml(folder / f"{name}.toml", applications={name: own}, **keys)
        for name, own in applications.items()
    }


@pytest.mark.parametrize("name", ["clustering", "cnn", "video", "templates"])
def test_a_kept_model_scores_on_its_test_examples_as_files_what_the_cell_reported(name, kept, onmar, tmp_path):
    folder, problem = kept[0], problem_of(kept[1][name])
    dataset, rows = problem.dataset, problem.folds[2].rows["test"]
    if name == "templates":
        pd.read_csv(folder / "loans.csv").iloc[rows].drop(columns="repaid").to_csv(tmp_path / "new.csv", index=False)
        given = [tmp_path / "new.csv"]
    elif name == "video":
        clips = json.loads((dataset.folder / "clips.json").read_text())
        given = [clips[row][0][1] for row in rows]
    else:
        for row in rows:
            Image.fromarray(dataset.inputs[row, ..., 0]).save(tmp_path / f"{row:05d}.png")
        given = [tmp_path]
    before, cell = (dataset.folder / "inputs.bin").read_bytes(), f"{name}/{problem.setup.dataset}/baseline"
    status, output, messages = onmar("apply", folder / "out", f"{cell}/0", *given)
    assert (status, messages) == (0, "") and (dataset.folder / "inputs.bin").read_bytes() == before
    said = pd.read_csv(io.StringIO(output), dtype=str).prediction.str.removeprefix("'")
    right = said == [dataset.class_names[label] for label in dataset.labels[rows]]
    assert right.mean() == pytest.approx(pd.read_parquet(folder / "out/results" / cell).test_accuracy[0])


def test_apply_goes_on_past_an_unreadable_image_and_says_so(kept, onmar, tmp_path):
    Image.new("RGB", (300, 200)).save(tmp_path / "b.jpg")
    (tmp_path / "a.png").write_text("not an image")
    status, output, message = onmar("apply", kept[0] / "out", "clustering/digits/baseline/run-000", tmp_path)
    assert status == 2 and "a.png" in message and "a.png" not in output and "b.jpg," in output


def test_show_lists_a_gene_only_when_it_changes(kept, onmar):
    status, output, _ = onmar("show", kept[0] / "out", "video/clips/baseline/0")
    assert status == 0 and output.split("last design")[0].count("shufflenet") == 1
    assert "did you mean 'baseline'" in onmar("show", kept[0] / "out", "video/clips/basline/0")[2]
    assert "the runs are 0 to 0" in onmar("show", kept[0] / "out", "video/clips/baseline/7")[2]


def test_the_version_is_the_packages(onmar):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert onmar("--version")[:2] == (0, f"onmar {version}\n")
