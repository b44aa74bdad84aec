import errno
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torchvision
from safetensors.torch import save_file

from onmar.pipeline import run_once
from onmar.pipeline.backbones import extraction as extraction_module
from onmar.pipeline.backbones.extractor import extract_shards
from onmar.pipeline.backbones.weights import cached_weights, verify_weights
from onmar.pipeline.common.errors import InputError
from onmar.pipeline.datasets import clips
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extracted_here, extraction_of, open_problem
from onmar.pipeline.storage.preparation import prepare_experiment, verify_cache

from clip_files import class_folders
from first_release import as_first_release
from support import SMALL_VIDEO, call, experiment, loans

BACKBONE = SMALL_VIDEO["backbones"][0]


def delete(path, rng):
    path.unlink()


def empty(path, rng):
    path.write_bytes(b"")


def cut_short(path, rng):
    content = path.read_bytes()
    path.write_bytes(content[: int(len(content) * rng.uniform(0.2, 0.9))])


def zero(path, rng):
    size = path.stat().st_size
    with path.open("r+b") as file:
        file.seek(rng.integers(size // 2))
        file.write(bytes(size // 2))


DAMAGES = [delete, empty, cut_short, zero]


@dataclass
class Pair:
    """An experiment of one application and one dataset, with a full cache of its own."""

    file: Path
    cache: Path

    def __post_init__(self):
        self.experiment = load_experiment(str(self.file))
        ((self.name, self.setup),) = self.experiment.setups.items()
        self.prepared = None
        self.cure()
        self.undisturbed = self.seen_by_a_task()
        self.keep()

    def keep(self):
        self._kept = self.prepared, {path: path.read_bytes() for path in self.cache.rglob("*") if path.is_file()}

    def restore(self):
        shutil.rmtree(self.cache)
        self.prepared, files = self._kept
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def cure(self):
        """What `run`, `submit` and `resume` do before any cell."""
        known = {self.name: self.prepared} if self.prepared else None
        self.prepared = prepare_experiment(self.experiment, known).prepared[self.name]
        extracted_here(self.setup, self.prepared, 0)

    def seen_by_a_task(self):
        verify_cache(self.setup, self.prepared)
        problem = open_problem(self.setup, self.prepared, 0)
        dataset = problem.dataset
        arrays = [dataset.inputs, dataset.labels, dataset.undecodable, *dataset.extracted.values()]
        columns = list(problem.folds[2].table("train").columns)
        return [array.tobytes() for array in arrays], dataset.class_names, columns

    def survives(self, pattern, damage, seed):
        self.restore()
        (path,) = self.cache.glob(pattern)
        damage(path, np.random.default_rng(seed))
        try:
            seen = self.seen_by_a_task()
        except InputError as error:
            assert str(path) in str(error) and "onmar resume" in str(error)
            self.cure()
            seen = self.seen_by_a_task()
        assert seen == self.undisturbed, (pattern, damage.__name__)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(clips, "THREADS", 1)
    return tmp_path / "cache"


def video(tmp_path, cache):
    own = {"own": {"path": class_folders(tmp_path / "clips")}}
    return Pair(experiment(tmp_path, "video", **SMALL_VIDEO | {"datasets": ["own"]}, top={"datasets": own}), cache)


def table(tmp_path, cache):
    loans(tmp_path / "loans.csv")
    own = {"own": {"path": "loans.csv", "label_column": "repaid"}}
    return Pair(experiment(tmp_path, "templates", datasets=["own"], top={"datasets": own}), cache)


@pytest.mark.parametrize("from_first_release", [False, True])
def test_every_damage_to_a_prepared_table_is_named_and_cured(tmp_path, cache, from_first_release):
    pair = table(tmp_path, cache)
    names = [path.name for path in Path(pair.prepared.folder).iterdir()]
    assert {"dataset.json", "inputs.bin", "labels.npz", "columns.json"} <= set(names)
    if from_first_release:
        names = ["dataset.json", "inputs.bin", "labels.npz", "columns.json"]
        pair.prepared = as_first_release(pair.prepared)
        pair.keep()
        assert pair.seen_by_a_task() == pair.undisturbed
    for seed, name in enumerate(sorted(names)):
        for damage in DAMAGES:
            pair.survives(f"own-*/{name}", damage, seed)


@pytest.mark.lengthy
def test_every_damage_to_clips_features_and_weights_is_named_and_cured(tmp_path, cache):
    pair = video(tmp_path, cache)
    arrays = [f"own-*/extracted-*/{name}*.bin" for name in (BACKBONE, "colours", "problems")]
    for seed, pattern in enumerate(["own-*/clips.json", *arrays, "weights/*.safetensors", "weights/*.txt"]):
        for damage in DAMAGES:
            pair.survives(pattern, damage, seed)

    pair.restore()
    pair.prepared = as_first_release(pair.prepared)
    pair.keep()
    assert pair.seen_by_a_task() == pair.undisturbed
    for seed, pattern in enumerate(["own-*/clips.json", *arrays[:2], "weights/*.safetensors"]):
        pair.survives(pattern, zero, seed)


@pytest.mark.parametrize("damage", DAMAGES[1:])
def test_a_damaged_shard_is_never_joined(tmp_path, cache, monkeypatch, damage):
    monkeypatch.setattr(extraction_module, "_SHARD_FRAMES", 120)
    settings = {key: SMALL_VIDEO[key] for key in ("backbones", "weights", "input_size")}
    pair = Pair(experiment(tmp_path, **settings, top={"datasets": {"digits": {"limit": 130}}}), cache)
    extraction = extraction_of(pair.setup, pair.prepared)
    extraction.path(BACKBONE).unlink()
    extract_shards(extraction, [0])
    damage(extraction.path(BACKBONE, 0), np.random.default_rng(0))
    with pytest.raises(InputError, match=r"00000\.bin is damaged"):
        extract_shards(extraction, [1])
    pair.cure()
    assert pair.seen_by_a_task() == pair.undisturbed


def test_damaged_pretrained_weights_are_named_and_made_again(tmp_path, cache):
    source = tmp_path / "own.safetensors"
    save_file(torchvision.models.get_model(BACKBONE).state_dict(), source)
    path = cached_weights(BACKBONE, str(source))
    content = path.read_bytes()
    for damage in DAMAGES:
        damage(path, np.random.default_rng(0))
        with pytest.raises(InputError, match=path.name):
            verify_weights(path)
        assert cached_weights(BACKBONE, str(source)).read_bytes() == content


def test_a_repair_replaces_the_damaged_file_alone(tmp_path, cache):
    pair = video(tmp_path, cache)
    reading = open_problem(pair.setup, pair.prepared, 0).dataset
    before = {path: path.stat().st_ino for path in cache.rglob("*")}
    cut_short(reading.folder / "labels.npz", np.random.default_rng(0))
    with pytest.raises(InputError, match=r"labels\.npz is damaged"):
        open_problem(pair.setup, pair.prepared, 0)
    pair.cure()
    assert [path.name for path in cache.rglob("*") if path.stat().st_ino != before[path]] == ["labels.npz"]


@pytest.mark.parametrize("failures", [1, 1000])
def test_a_read_that_fails_changes_nothing(tmp_path, cache, monkeypatch, failures):
    pair = table(tmp_path, cache)
    before = {path: path.stat().st_ino for path in cache.rglob("*")}
    remaining, read_bytes = [failures], Path.read_bytes

    def unreliable(path):
        if path.name == "labels.npz" and remaining[0]:
            remaining[0] -= 1
            raise OSError(errno.ESTALE, "Stale file handle")
        return read_bytes(path)

    monkeypatch.setattr(Path, "read_bytes", unreliable)
    if failures == 1:
        prepare_experiment(pair.experiment)
    else:
        with pytest.raises(InputError, match=r"labels\.npz cannot be read \(Stale file handle\). Nothing was changed"):
            prepare_experiment(pair.experiment)
    assert {path: path.stat().st_ino for path in cache.rglob("*")} == before


def test_damage_that_cannot_be_repaired_names_the_file_and_what_is_needed(tmp_path, cache):
    pair = table(tmp_path, cache)
    (tmp_path / "loans.csv").rename(tmp_path / "away.csv")
    pair.cure()  # An intact cache needs no source.
    zero(Path(pair.prepared.folder, "inputs.bin"), np.random.default_rng(0))
    with pytest.raises(InputError, match=r"inputs\.bin is damaged.*loans\.csv does not exist"):
        pair.cure()
    (tmp_path / "away.csv").rename(tmp_path / "loans.csv")
    pair.cure()
    assert pair.seen_by_a_task() == pair.undisturbed


def test_run_once_repairs_zeroed_inputs(cache):
    def accuracy():
        return run_once(
            "clustering", "digits", "baseline", timesteps=2, population=2, generations=1
        ).result.test_accuracy

    before = accuracy()
    zero(next(cache.glob("digits-*/inputs.bin")), np.random.default_rng(0))
    assert accuracy() == before


def test_verifying_does_not_import_torch(tmp_path, cache):
    pair = video(tmp_path, cache)
    script = f"""
import sys
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import Prepared
from onmar.pipeline.storage.preparation import verify_cache
verify_cache(load_experiment({str(pair.file)!r}).setups["video/own"], {pair.prepared!r})
print(*sys.modules)
"""
    assert "torch" not in call(sys.executable, "-c", script).stdout.split()
