import json

import pandas as pd
import pytest

from onmar.jobs.work.workloads import Grid, open_workload
from onmar.pipeline.backbones.extractor import Extractor
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.storage import preparation
from onmar.pipeline.storage.folder import Folder

from support import SMALL_VIDEO, experiment, finished, run_in_process

SMALL = {"timesteps": 4, "population": 3, "generations": 1}
VARIANTS = {
    "eager": {"approach": "onmar-knn", "theta_p": [0.1, 0.5, 0.99]},
    "short": {"approach": "baseline", "timesteps": 2, "dimensions": 8},
    "picky": {"approach": "offmar-knn", "theta_p": [0.1, 0.9]},
}


def file_with(folder, approaches, variants=VARIANTS, dataset=None, **settings):
    top = {"variants": variants, "keep_models": True, "datasets": {"digits": {"limit": 300} | (dataset or {})}}
    return experiment(folder, approaches=approaches, top=top, **SMALL | settings)


def trace(out, approach):
    found = pd.read_parquet(out / f"traces/clustering/digits/{approach}")
    return found.filter(regex="(?<!seconds)$").drop(columns="approach")


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("swept")
    run_in_process(file_with(folder, ["baseline", *VARIANTS]), folder / "out", "--workers", 2)
    return folder / "out"


@pytest.mark.parametrize(
    ("variant", "approach", "settings"),
    [
        ("eager-0.1", "onmar-knn", {"theta_p": 0.1}),
        ("eager-0.99", "onmar-knn", {"theta_p": 0.99}),
        ("short", "baseline", {"timesteps": 2, "dimensions": 8}),
        ("picky-0.1", "offmar-knn", {"theta_p": 0.1}),
    ],
)
def test_a_variant_scores_as_its_settings_do_in_a_plain_file(swept, run, tmp_path, variant, approach, settings):
    run(file_with(tmp_path, [approach], {}, **settings), tmp_path / "out")
    pd.testing.assert_frame_equal(trace(swept, variant), trace(tmp_path / "out", approach), check_exact=True)


def test_thresholds_share_one_stem_with_each_other_and_with_the_baseline(swept):
    results = pd.read_parquet(swept / "results").set_index("approach")
    followed = results.shared_cpu_seconds > 0
    assert followed.baseline and not followed.short
    assert (followed.filter(like="eager").sum(), followed.filter(like="picky").sum()) == (2, 1)
    assert results.searches["eager-0.1"] < results.searches["eager-0.99"]
    assert list(swept.glob("shared/**/*.npz")) == []


def test_status_show_and_resume_know_variants(swept, onmar, status):
    assert [(pair["dataset"], pair["done"]) for pair in status(swept)["pairs"]] == [("digits", 7)]
    for name in ("eager-0.5", "short"):
        assert onmar("show", swept, f"clustering/digits/{name}/0")[0] == 0
    assert "nothing to submit" in onmar("resume", swept, "--dry-run")[1]


def test_variants_and_runs_are_added_to_a_finished_folder_but_not_redefined(run, tmp_path):
    out, small = tmp_path / "out", {"approach": "static", "population": 2}
    run(file_with(tmp_path, ["static"], {}), out)
    before = finished(out)
    assert "1 cell to run, 1 done" in run(file_with(tmp_path, ["static", "small"], {"small": small}), out)
    assert "2 cells to run" in run(file_with(tmp_path, ["static", "small"], {"small": small}, {"runs": 2}), out)
    assert before.items() < finished(out).items()

    run(file_with(tmp_path, ["static"], {}), out)  # The folder remembers a variant that has left the file.
    for _ in range(2):
        for change, said in (
            ({"population": 5}, "population was 2 and is now 5"),
            ({"approach": "periodic"}, 'approach was "static" and is now "periodic"'),
        ):
            assert said in run(file_with(tmp_path, ["small"], {"small": small | change}), out, status=2)
        (out / "manifest.json").unlink(missing_ok=True)  # The files themselves say what they belong to.
    assert "0 cells to run" in run(file_with(tmp_path, ["static"], {}), out)
    assert "0 cells to run" in run(file_with(tmp_path, ["small"], {"small": small}), out)


def test_a_variant_in_the_queue_cannot_be_redefined_and_still_runs_once_it_has_left_the_file(submit, tmp_path):
    out, small = tmp_path / "out", {"approach": "static", "population": 2}
    submit(file_with(tmp_path, ["small"], {"small": small}), out)
    said = submit(file_with(tmp_path, ["small"], {"small": small | {"population": 5}}), out, status=2)
    assert "clustering/digits/small: population was 2 and is now 5" in said
    submit(file_with(tmp_path, ["baseline"], {}), out)
    assert open_workload(Folder(out)).named("clustering/digits/small/run-000").steps == 4


def test_work_is_packed_with_the_variants_that_share_its_stem(submit, tmp_path):
    submit(file_with(tmp_path, ["baseline", *VARIANTS]), tmp_path / "out")
    tasks = json.loads((tmp_path / "out/jobs/0001.json").read_text())["tasks"]
    approaches = sorted([name.split("/")[2] for name in task] for task in tasks)
    assert approaches == [["baseline", "eager-0.1", "eager-0.5", "eager-0.99"], ["picky-0.1", "picky-0.9"], ["short"]]


def test_each_variant_gets_its_own_features_and_nothing_is_prepared_or_extracted_twice(tmp_path, monkeypatch):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    small, other = "shufflenet_v2_x1_0", "resnet18"
    variants = {
        "ga": {"approach": "static", "population": [2, 3], "batch_size": 4},
        "both": {"approach": "static", "backbones": [small, other], "weights": {other: "random"}},
        "tuned": {"approach": "static", "finetune": True},
        "long": {"approach": "static", "frames": 11},
    }
    top = {"variants": variants, "datasets": {"synthetic-clips": {"limit": 100}}}
    file = experiment(tmp_path, "video", approaches=list(variants), top=top, **SMALL_VIDEO)
    prepared, extracted = [], []
    prepare_pair, extract = preparation.prepare_pair, Extractor.extract

    def counted_preparation(setup, *arguments, **keys):
        prepared.append(setup)
        return prepare_pair(setup, *arguments, **keys)

    def counted_extraction(self, rows, arrays):
        extracted.append((self._extraction.frames, rows[0], arrays))
        return extract(self, rows, arrays)

    monkeypatch.setattr(preparation, "prepare_pair", counted_preparation)
    monkeypatch.setattr(Extractor, "extract", counted_extraction)
    grid = Grid(Folder(tmp_path), preparation.prepare_experiment(load_experiment(str(file))))
    assert len(prepared) == 4
    shards = grid.needed_first(grid.work())
    assert len({shard.name for shard in shards}) == len(shards) == 4 + 5
    for shard in shards:
        grid.named(shard.name).run(None)
    assert grid.needed_first(grid.work()) == [] and all(shard.is_done() for shard in shards)
    assert len(extracted) == len(shards)
    assert {(frames, *sorted(arrays)) for frames, _, arrays in extracted} == {
        (10, "colours", "frames", "problems", other, small),
        (11, "colours", "problems", small),
    }
    arrays = {work.cell.approach: work.pair.extraction.layouts.keys() - {"colours", "problems"} for work in grid.work()}
    assert (arrays["ga-2"], arrays["both"], arrays["tuned"]) == ({small}, {small, other}, {small, "frames"})


def test_only_the_weights_that_a_listed_approach_uses_are_needed(run, onmar, tmp_path):
    variants = {"net": {"approach": "static", "weights": {"shufflenet_v2_x1_0": "random"}, "input_size": 32}}
    absent = {"backbones": ["shufflenet_v2_x1_0"], "weights": {"shufflenet_v2_x1_0": "absent.pth"}}
    run(file_with(tmp_path, ["net"], variants, **absent), tmp_path / "out")
    assert pd.read_parquet(tmp_path / "out/results").random_weights.tolist() == [True]
    assert "absent.pth" in run(file_with(tmp_path, ["net", "static"], variants, **absent), tmp_path / "out", status=2)
