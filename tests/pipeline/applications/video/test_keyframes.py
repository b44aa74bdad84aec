"""A made-up clip: four frames of red, three blank, five of green and four of blue, so cuts at 4, 7 and 12."""

import numpy as np
import pytest
import torch

from onmar.pipeline.applications.video.consensus import CONSENSUS
from onmar.pipeline.applications.video.keyframes import METHODS, highest
from onmar.pipeline.applications.video.smart import learn_scorer
from onmar.pipeline.backbones.extractor import colours_of

SHOTS = np.repeat([0, 1, 2, 3], [4, 3, 5, 4])
FRAMES = np.array([[200, 0, 0], [0, 0, 0], [0, 200, 0], [0, 0, 200]])[SHOTS]
FRAMES[7:12, 1] += [-20, -10, 0, 10, 20]  # Green brightens, so that frame 9 is its mean.
COLOURS = colours_of(np.broadcast_to(FRAMES[:, None, None], (16, 8, 8, 3)).astype(np.uint8))[None]


def picked(name, count, values=COLOURS):
    return sorted(METHODS[name].pick(METHODS[name].measure(values), count)[0])


def test_uniform_takes_the_middle_of_each_stretch():
    assert picked("uniform", 4) == [2, 6, 10, 14] and picked("uniform", 2) == [4, 12]


def test_luv_differences_take_the_first_frame_after_each_cut():
    assert picked("luv-differences", 3) == [4, 7, 12]


def test_k_means_takes_the_most_typical_frame_of_each_shot():
    assert SHOTS[picked("k-means", 4)].tolist() == [0, 1, 2, 3] and 9 in picked("k-means", 4)
    assert len(picked("k-means", 10, 0 * COLOURS)) == 10


def test_salience_takes_the_strongest_responses_and_no_blank():
    features = FRAMES[None].astype(np.float32)
    assert picked("salience", 2, features) == [10, 11] and 1 not in SHOTS[picked("salience", 10, features)]


def test_smart_learns_to_take_the_frames_that_show_the_class():
    rng = np.random.default_rng(0)
    labels, starts = rng.integers(3, size=120), rng.integers(12, size=120)
    shown = (np.arange(16) >= starts[:, None]) & (np.arange(16) < starts[:, None] + 4)
    clips = (0.3 * rng.standard_normal((120, 16, 20)) + 2 * shown[..., None] * np.eye(20)[labels, None]).astype(
        np.float32
    )
    scorer = learn_scorer(clips[:80], np.eye(3)[labels[:80]], rng)
    assert np.take_along_axis(shown[80:], highest(scorer(clips[80:]), 3), 1).mean() > 0.9


@pytest.mark.parametrize(
    ("name", "expected"),
    [("mean", [3, 2]), ("max", [6, 4]), ("min", [1, 0]), ("top-k", [4, 3]), ("weighted", [29 / 7, 12 / 7])],
)
def test_consensus_worked_out_on_paper(name, expected):
    scores = torch.tensor([[[1.0, 4.0], [2.0, 0.0], [6.0, 2.0]]])
    weights = torch.linspace(0, np.log(4), 10)  # Over three segments: 1/7, 2/7 and 4/7.
    assert CONSENSUS[name](scores, weights)[0].tolist() == pytest.approx(expected)
