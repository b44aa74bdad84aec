import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, zoom
from sklearn.datasets import load_digits

from onmar.pipeline.datasets.cache import Dataset
from onmar.pipeline.policies.relatives import Likeness

DIGITS = load_digits()
IMAGES, LABELS = (15 * DIGITS.images[..., None]).astype(np.uint8), DIGITS.target


def likeness(name, images, labels):
    return Likeness.of(name, Dataset(None, "", images, labels, tuple(map(str, range(labels.max() + 1)))))


def blots(seed):
    noise = np.random.default_rng(seed).normal(size=(600, 8, 8, 1))
    return (128 + 200 * gaussian_filter(noise, (0, 1, 1, 0))).clip(0, 255).astype(np.uint8), np.arange(600) % 10


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        (IMAGES[LABELS < 3], LABELS[LABELS < 3]),
        (IMAGES[::7], LABELS[::7]),
        (IMAGES, LABELS % 2),
        (zoom(IMAGES, (1, 3, 3, 1), order=0), LABELS),
        (IMAGES.repeat(3, axis=3) // 2, 9 - LABELS),
    ],
    ids=["some classes", "some examples", "other labels", "larger", "darker and in colour"],
)
def test_a_copy_is_related_whatever_its_name(images, labels):
    whole, copy = likeness("one", IMAGES, LABELS), likeness("other", images, labels)
    assert whole.reduced().is_related_to(copy) and copy.reduced().is_related_to(whole)


def test_a_part_that_shares_no_example_is_related_by_its_classes():
    first, second = likeness("one", IMAGES[::2], LABELS[::2]), likeness("other", IMAGES[1::2], LABELS[1::2])
    assert first.reduced().is_related_to(second)


def test_other_data_is_related_only_by_its_name():
    digits = likeness("digits", IMAGES, LABELS).reduced()
    assert not digits.is_related_to(likeness("blots", *blots(0)))
    assert not likeness("one", *blots(0)).reduced().is_related_to(likeness("other", *blots(1)))
    assert digits.is_related_to(likeness("mnist-small", *blots(0)))
    assert not Likeness.by_name_alone("fashion-mnist").is_related_to(Likeness.by_name_alone("mnist"))
