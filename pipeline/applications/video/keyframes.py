"""The `keyframes` gene: which frames of a clip's pool stand for it, one for each segment.

A method first measures each clip, once, and then picks from that for any number of segments. The fifth method, `smart`,
takes the frames that two small networks score highest, and is in `smart.py`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Method(NamedTuple):
    reads: str  # "colours", or "features": the design's backbone's.
    measure: Callable[[np.ndarray], np.ndarray]  # From (clip, frame, value).
    pick: Callable[[np.ndarray, int], np.ndarray]  # To (clip, segment), in any order.


def highest(scores: np.ndarray, count: int) -> np.ndarray:
    return np.argsort(-scores, axis=1, kind="stable")[:, :count]


def uniform(frames: np.ndarray, count: int) -> np.ndarray:
    """The middle frame of each of `count` equal stretches."""
    return np.tile((2 * np.arange(count) + 1) * frames.shape[1] // (2 * count), (len(frames), 1))


def luv_differences(colours: np.ndarray) -> np.ndarray:
    """How far each frame is from the one before. Peaks come first, so that one long pan does not take every pick."""
    change = np.pad(np.abs(np.diff(colours, axis=1)).mean(axis=2), ((0, 0), (1, 0)))
    around = np.pad(change, ((0, 0), (1, 1)))
    peaks = (change > around[:, :-2]) & (change >= around[:, 2:])
    return change + peaks * change.max(axis=1, keepdims=True)


def squared_distances(colours: np.ndarray) -> np.ndarray:
    centred = colours - colours.mean(axis=1, keepdims=True)
    products = centred @ centred.mT
    lengths = np.einsum("cff->cf", products)
    return np.maximum(lengths[:, :, None] + lengths[:, None] - 2 * products, 0)


def k_means(distances: np.ndarray, count: int) -> np.ndarray:
    """The frame nearest each centre of k-means on a clip's frames, which starts from frames far apart."""
    clips = np.arange(len(distances))[:, None]
    seeds = distances.sum(axis=2).argmin(axis=1)[:, None]
    while seeds.shape[1] < count:
        gaps = distances[clips, seeds].min(axis=1)
        gaps[clips, seeds] = -1
        seeds = np.hstack([seeds, gaps.argmax(axis=1)[:, None]])
    to_centres = distances[clips, seeds]
    for _ in range(5):
        members = to_centres.argmin(axis=1)[:, None] == np.arange(count)[:, None]
        sizes = members.sum(axis=2, keepdims=True)
        shares = (members / np.maximum(sizes, 1)).astype(distances.dtype)
        means = shares @ distances  # A frame's distance to a centre follows from those to the centre's members.
        to_centres = np.where(sizes > 0, means - np.sum(means * shares, axis=2, keepdims=True) / 2, to_centres)
    return to_centres.argmin(axis=2)


def salience(features: np.ndarray) -> np.ndarray:
    """The mean of a frame's deep features: how strongly the backbone responds to it."""
    return features.mean(axis=2)


# SMART is the fifth. Its measure has to be learned first.
METHODS = {
    "luv-differences": Method("colours", luv_differences, highest),
    "k-means": Method("colours", squared_distances, k_means),
    "uniform": Method("colours", lambda colours: colours[:, :, 0], uniform),
    "salience": Method("features", salience, highest),
}
KEYFRAMES = ("smart", *METHODS)
