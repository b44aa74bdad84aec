"""One fold's pools of frames: which of them a design picks, and their features. Each answer is worked out once."""

import numpy as np

from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.randomness import seed_from, stream
from ...engine.space import Design
from .keyframes import METHODS
from .smart import Scorer, learn_scorer

_CHUNK = 256  # Clips held at once.
_LEARNED_FROM = 500


class Pools:
    def __init__(self, fold: Fold, rng: np.random.Generator) -> None:
        self._fold = fold
        self._seed = seed_from(rng)
        self._sample = np.sort(rng.permutation(len(fold.rows["train"]))[:_LEARNED_FROM])
        self._smart: dict[str, Scorer] = {}
        self._scales: dict[str, tuple[np.ndarray, float]] = {}
        self._measured: dict[tuple[str, str, Part], np.ndarray] = {}
        self._picked: dict[tuple[str, str, Part, int], np.ndarray] = {}

    def keyframes(self, design: Design, part: Part) -> np.ndarray:
        """Clip by segment, in the order of time."""
        name = design["keyframes"]
        method = METHODS.get(name) or self.scorer(design["backbone"]).method
        source = design["backbone"] if method.reads == "features" else method.reads
        key = (name, source, part)
        rows = self._fold.rows[part]
        if key not in self._measured:
            chunks = (self._whole(source, rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK))
            self._measured[key] = np.concatenate([method.measure(chunk) for chunk in chunks])
        if (choice := (*key, design["segments"])) not in self._picked:
            self._picked[choice] = np.sort(method.pick(self._measured[key], design["segments"]), axis=1)
        return self._picked[choice]

    def at_keyframes(self, source: str, design: Design, part: Part, clips: np.ndarray) -> np.ndarray:
        """A backbone's features, or the "frames" themselves: clip, segment, and so on."""
        rows = self._fold.rows[part][clips]
        return np.asarray(self._fold.dataset.extracted[source][rows[:, None], self.keyframes(design, part)[clips]])

    def scale(self, backbone: str) -> tuple[np.ndarray, float]:
        """The mean of train's features, and their spread. One range of learning rates then suits every backbone."""
        if backbone not in self._scales:
            features = self._whole(backbone, self._fold.rows["train"][self._sample])
            mean = features.mean(axis=(0, 1))
            self._scales[backbone] = mean, float(np.std(features - mean)) + 1e-12
        return self._scales[backbone]

    def _whole(self, source: str, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._fold.dataset.extracted[source][rows], np.float32)

    def scorer(self, backbone: str) -> Scorer:
        if backbone not in self._smart:
            features = self._whole(backbone, self._fold.rows["train"][self._sample])
            targets = self._fold.targets("train")[self._sample]
            self._smart[backbone] = learn_scorer(features, targets, stream(self._seed, backbone))
        return self._smart[backbone]
