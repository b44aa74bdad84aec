import av
import numpy as np
import pytest
from PIL import Image

from onmar.pipeline.config.settings import DatasetSettings
from onmar.pipeline.datasets.locate import prepare

SHARES = np.random.default_rng(0).random((20, 8, 8, 3)) * np.linspace(1, 0.1, 20)[:, None, None, None]
SHARES[0, 0, :2] = [[0], [1]]


def save_grey(path, values):
    Image.fromarray(values[..., 0]).save(path)


def save_colour(path, values):
    """Pillow cannot write these."""
    codec = av.CodecContext.create(path.suffix[1:], "w")
    codec.width, codec.height, codec.pix_fmt = 8, 8, "rgb48le" if path.suffix == ".tiff" else "rgb48be"
    packets = [*codec.encode(av.VideoFrame.from_ndarray(values, "rgb48le")), *codec.encode()]
    path.write_bytes(b"".join(map(bytes, packets)))


def dataset_of(folder, images, save=save_grey, suffix=".png"):
    for number, values in enumerate(images):
        path = folder / f"class{number // 10}" / f"{number:02d}{suffix}"
        path.parent.mkdir(exist_ok=True)
        save(path, values)
    return prepare("own", DatasetSettings(path=str(folder)))


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    ("save", "suffix"),
    [
        (save_grey, ".png"),
        (save_grey, ".tiff"),
        (save_grey, ".pgm"),
        (save_colour, ".png"),
        (save_colour, ".tiff"),
        (save_colour, ".ppm"),
    ],
)
def test_one_scale_serves_the_whole_dataset(tmp_path, bits, save, suffix):
    dataset = dataset_of(tmp_path, (SHARES * (2**bits - 1)).round().astype(np.uint16), save, suffix)
    expected = 255 * SHARES[..., : dataset.inputs.shape[3]]
    assert np.abs(dataset.inputs - expected).max() <= 1 and not dataset.warnings


def test_values_below_zero_are_kept_apart(tmp_path):
    dataset = dataset_of(tmp_path, (SHARES * 4095 - 1024).round().astype(np.int32), suffix=".tiff")
    assert dataset.pixel_range == (-1024, 3071) and np.abs(dataset.inputs - 255 * SHARES[..., :1]).max() <= 1


def test_a_stray_bright_pixel_that_darkens_the_rest_is_named(tmp_path):
    images = (SHARES * 1023).astype(np.uint16)
    images[13, 4, 4] = 65535
    (warning,) = dataset_of(tmp_path, images).warnings
    assert "nearly black" in warning and "13.png" in warning


@pytest.mark.parametrize(("save", "fingerprint"), [(save_grey, "26e42929ebe8"), (save_colour, "bb5cace2c823")])
def test_images_that_use_all_16_bits_keep_the_fingerprint_of_the_first_release(tmp_path, save, fingerprint):
    assert dataset_of(tmp_path, (SHARES * 30_000).astype(np.uint16), save).fingerprint[:12] == fingerprint
