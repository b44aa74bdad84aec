import gzip
import struct

import numpy as np
import pytest

from onmar.pipeline.common.errors import InputError
from onmar.pipeline.config.settings import DatasetSettings
from onmar.pipeline.datasets.locate import prepare

IMAGES = np.random.default_rng(0).integers(256, size=(60, 6, 5), dtype=np.uint8)
LABELS = np.arange(60, dtype=np.uint8) % 3


def write(folder, name="{part}-{kind}-idx{axes}-ubyte", pack=bytes):
    folder.mkdir(parents=True, exist_ok=True)
    for part, rows in (("train", slice(40)), ("t10k", slice(40, None))):
        for kind, array in (("images", IMAGES[rows]), ("labels", LABELS[rows])):
            header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
            (folder / name.format(part=part, kind=kind, axes=array.ndim)).write_bytes(pack(header + array.tobytes()))
    return folder


def read(folder):
    return prepare("own", DatasetSettings(path=str(folder)))


def test_plain_gzipped_and_dotted_files_are_one_dataset(tmp_path):
    plain = read(write(tmp_path / "a"))
    assert np.array_equal(plain.inputs[..., 0], IMAGES) and np.array_equal(plain.labels, LABELS)
    assert isinstance(plain.inputs, np.memmap)
    zipped = write(tmp_path / "b", "{part}-{kind}-idx{axes}-ubyte.gz", gzip.compress)
    dotted = write(tmp_path / "c" / "raw", "{part}-{kind}.idx{axes}-ubyte").parent
    assert read(zipped).fingerprint == read(dotted).fingerprint == read(write(zipped)).fingerprint == plain.fingerprint


def test_a_named_dataset_is_found_where_torchvision_puts_it(tmp_path, monkeypatch):
    monkeypatch.setenv("ONMAR_DATA", str(tmp_path))
    write(tmp_path / "FashionMNIST" / "raw")
    assert len(prepare("fashion-mnist", DatasetSettings()).labels) == 60


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-1]), "cut short"),
        (lambda file: file.write_bytes(b"<html>not found</html>"), "not an IDX file"),
        (lambda file: file.write_bytes(struct.pack(">4I", 0x803, 10**9, 999, 999)), "the limit is"),
        (lambda file: file.unlink(), "is missing"),
    ],
)
def test_a_bad_file_is_named(tmp_path, spoil, cause):
    spoil(write(tmp_path) / "t10k-images-idx3-ubyte")
    with pytest.raises(InputError, match=cause) as error:
        read(tmp_path)
    assert "t10k-images" in str(error.value)


def test_a_purged_cache_is_made_again(tmp_path):
    first = read(write(tmp_path))
    (first.folder / "labels.npz").unlink()
    assert read(tmp_path).fingerprint == first.fingerprint
