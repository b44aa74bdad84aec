"""Whether two datasets are too close for a policy that learned on one to be judged on the other.

A copy may have another name, another image size, other labels, or only some of the classes. So the data itself is
compared, by hashes in which a small change of an image changes few bits (Charikar 2002).
"""

import hashlib
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..datasets.cache import Dataset, in_use
from ..datasets.named import NAMED

_BYTES = 32  # Of a hash.
_SIDE = 8  # Images are compared in grey, at this size.
_KEPT_EXAMPLES = 48
_SHARED_EXAMPLES = 3  # Fewer could be alike by chance.
_SAME_EXAMPLE, _SAME_CLASS = 10, 28  # The most bits in which their hashes differ.
_CHUNK = 256
_KIN = {"digits": "mnist", "cifar100": "cifar10"}  # They share no example, but they show the same kind of thing.


@dataclass(frozen=True)
class Likeness:
    name: str
    examples: np.ndarray  # A hash in each row.
    classes: np.ndarray  # The hashes of the classes' mean images.

    @classmethod
    def of(cls, name: str, dataset: Dataset) -> "Likeness":
        rows = np.flatnonzero(in_use(dataset.labels))
        if dataset.inputs.ndim != 4:
            return cls(name, np.array([_exact_hash(dataset.inputs[row]) for row in rows]), _no_hashes())
        chunks = (rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK))
        thumbnails = np.concatenate([_thumbnails(dataset.inputs[chunk]) for chunk in chunks])
        labels = dataset.labels[rows]
        means = [thumbnails[labels == label].mean(axis=0) for label in np.unique(labels) if not dataset.is_regression]
        return cls(name, _image_hashes(thumbnails), _image_hashes(np.reshape(means, (-1, _SIDE**2))))

    @classmethod
    def by_name_alone(cls, name: str) -> "Likeness":
        return cls(name, _no_hashes(), _no_hashes())

    def reduced(self) -> "Likeness":
        """Small enough to be stored with a policy."""
        distinct = np.unique(self.examples, axis=0)
        kept = np.unique(np.linspace(0, len(distinct) - 1, min(len(distinct), _KEPT_EXAMPLES)).astype(int))
        return Likeness(self.name, distinct[kept], self.classes)

    def is_related_to(self, whole: "Likeness") -> bool:
        """This one is reduced, and the other has all its examples."""
        if self.name and _origin(self.name) == _origin(whole.name):
            return True
        if _matches(self.examples, whole.examples, _SAME_EXAMPLE) >= _SHARED_EXAMPLES:
            return True
        fewer, more = sorted((self.classes, whole.classes), key=len)
        return _matches(fewer, more, _SAME_CLASS) > max(1, len(fewer) / 2)


def _origin(name: str) -> str:
    """A name such as mnist-small is taken for a part of that named dataset."""
    named = next((each for each in NAMED if name.startswith((f"{each}-", f"{each}_"))), name)
    return _KIN.get(named, named)


def _matches(hashes: np.ndarray, among: np.ndarray, bits: int) -> int:
    words = np.ascontiguousarray(among).view(np.uint64).T.copy()  # NumPy adds long rows far faster than short ones.
    distances = (
        np.bitwise_count(words ^ each.view(np.uint64)[:, None]).sum(axis=0, dtype=np.uint16) for each in hashes
    )
    return sum(bool((distance <= bits).any()) for distance in distances)


def _no_hashes() -> np.ndarray:
    return np.zeros((0, _BYTES), np.uint8)


def _exact_hash(example: np.ndarray) -> np.ndarray:
    """A table's columns may come in any order."""
    return np.frombuffer(hashlib.sha256(np.sort(example, axis=None).tobytes()).digest(), np.uint8)


def _thumbnails(images: np.ndarray) -> np.ndarray:
    grey = images.mean(axis=3, dtype=np.float32)
    return (_shrinking(grey.shape[1]) @ grey @ _shrinking(grey.shape[2]).T).reshape(len(grey), -1)


@cache
def _shrinking(side: int) -> np.ndarray:
    """The share that each of so many pixels has in each pixel of a thumbnail."""
    return np.eye(side, dtype=np.float32).repeat(_SIDE, axis=0).reshape(_SIDE, side, side).mean(axis=1)


def _image_hashes(thumbnails: np.ndarray) -> np.ndarray:
    """Each bit says on which side of a random plane a thumbnail lies. Blank ones get no hash."""
    # The planes do not come from NumPy's generators, whose streams may change while stored hashes must hold.
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(b"onmar").digest(_SIDE**2 * _BYTES), np.uint8))
    planes = bits.reshape(_SIDE**2, -1).astype(np.float32) - 0.5
    varied = thumbnails[np.ptp(thumbnails, axis=1) > 1]
    return np.packbits((varied - varied.mean(axis=1, keepdims=True)) @ planes > 0, axis=1)
