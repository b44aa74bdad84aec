"""Caches and folders of the first release, whose readers got some files wrong."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from onmar.pipeline.common.errors import InputError
from onmar.pipeline.datasets import bit_depth
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.grid import Setup
from onmar.pipeline.experiment.problem import extracted_here, extraction_of, open_problem
from onmar.pipeline.storage.preparation import prepare_experiment, prepare_pair

from first_release import as_first_release
from support import SMALL_VIDEO, experiment

PAIR = "clustering/scans"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ONMAR_CACHE", str(tmp_path / "cache"))


def scans(folder, white, count=40):
    rng = np.random.default_rng(white + count)
    for number in range(count):
        path = folder / f"class{number % 2}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(white + 1, size=(8, 8), dtype=np.uint16)).save(path)
    return folder


def grid(tmp_path, **settings):
    file = experiment(tmp_path, datasets=["scans"], top={"datasets": {"scans": {"path": "scans"}}}, **settings)
    return load_experiment(str(file))


def stored_by_the_first_release(loaded):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bit_depth, "measure", lambda *_: bit_depth.Depth())  # It took every file for 16 bits.
        manifest = prepare_experiment(loaded)
    extracted_here(loaded.setups[PAIR], manifest.prepared[PAIR], 0)
    return replace(manifest, prepared={PAIR: as_first_release(manifest.prepared[PAIR])})


@pytest.mark.parametrize("resuming", [False, True])
def test_misread_data_is_read_again_and_never_mixed_with_the_old(tmp_path, resuming):
    scans(tmp_path / "scans", 1023)
    loaded = grid(tmp_path)
    stored = stored_by_the_first_release(loaded)
    now = prepare_experiment(loaded, stored.prepared if resuming else None)
    assert open_problem(loaded.setups[PAIR], now.prepared[PAIR], 0).dataset.inputs.max() == 255
    with pytest.raises(InputError, match=r"is now read differently.*10 to 14 bits.*another --out folder"):
        stored.merged(now, loaded.cells(), tmp_path)
    for_its_model = prepare_pair(loaded.setups[PAIR], stored.prepared[PAIR], as_trained=True)
    assert open_problem(loaded.setups[PAIR], for_its_model, 0).dataset.inputs.max() == 4


def test_data_that_was_read_correctly_keeps_its_cells_and_its_features(tmp_path):
    scans(tmp_path / "scans", 65535)
    loaded = grid(tmp_path, **{key: SMALL_VIDEO[key] for key in ("backbones", "weights", "input_size")})
    stored = stored_by_the_first_release(loaded)
    merged = stored.merged(prepare_experiment(loaded), loaded.cells(), tmp_path)
    assert merged.prepared[PAIR].fingerprint == stored.prepared[PAIR].fingerprint
    assert extraction_of(loaded.setups[PAIR], merged.prepared[PAIR]).due() == []


def test_an_old_cache_whose_source_is_gone_is_used_with_a_warning(tmp_path, capsys):
    scans(tmp_path / "scans", 1023)
    loaded = grid(tmp_path)
    stored = stored_by_the_first_release(loaded)
    (tmp_path / "scans").rename(tmp_path / "elsewhere")
    assert prepare_experiment(loaded, stored.prepared).prepared == stored.prepared
    assert "cannot check that they were read correctly" in capsys.readouterr().err


def test_inception_at_224_pixels_is_never_mixed_with_299(tmp_path):
    scans(tmp_path / "scans", 65535)
    settings = {"backbones": ["inception_v3"], "weights": {"inception_v3": "random"}}
    loaded = grid(tmp_path, **settings)
    now = prepare_experiment(loaded)
    record = loaded.setups[PAIR].as_record()
    del record["settings"]["inception_size"]
    stored = replace(now, setups={PAIR: Setup.from_record(PAIR, record)})
    files = {extraction_of(each.setups[PAIR], now.prepared[PAIR]).path("inception_v3") for each in (stored, now)}
    assert len(files) == 2
    with pytest.raises(InputError, match="set inception_size = 224"):
        stored.merged(now, loaded.cells(), tmp_path)
    assert stored.merged(prepare_experiment(grid(tmp_path, inception_size=224, **settings)), loaded.cells(), tmp_path)
