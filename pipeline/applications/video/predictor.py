"""A trained video model without its clips: one way to pick keyframes, one backbone and its head."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch

from ...backbones.networks import load_backbone
from ...datasets.cache import Dataset
from ...engine.predictor import Examples, Outputs, Predictor, read_weights_file, weights_file
from ...engine.space import Design
from .. import neural
from .keyframes import METHODS
from .network import FRAMES_AT_ONCE, clip_scores, probabilities_from, segment_features
from .settings import VideoSettings
from .smart import Scorer

_CPU = torch.device("cpu")


class VideoPredictor(Predictor):
    def __init__(
        self, settings: VideoSettings, dataset: Dataset, design: Design, arrays: dict[str, np.ndarray]
    ) -> None:
        name = design["backbone"]
        self._design = design
        self._arrays = arrays
        self._multi_label = dataset.targets is not None
        self._weights = neural.from_arrays(arrays, "weights", _CPU)
        self._method = METHODS.get(design["keyframes"]) or Scorer.of(neural.from_arrays(arrays, "smart", _CPU)).method
        self._picked_by = name if self._method.reads == "features" else self._method.reads
        self._picked_from = "frames" if settings.finetune else name
        self._at_once = FRAMES_AT_ONCE[settings.finetune] // design["segments"]
        self._backbone = None
        if settings.finetune:
            self._backbone = load_backbone(name, dataset.weights[name], settings.resized_for(name))

    @torch.no_grad()
    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        measured = self._method.measure(np.asarray(examples[self._picked_by], np.float32))
        picked = np.sort(self._method.pick(measured, self._design["segments"]), axis=1)
        keyframes = torch.from_numpy(examples[self._picked_from][np.arange(len(picked))[:, None], picked])
        scale = self._arrays["mean"], float(self._arrays["spread"])
        scores = [
            clip_scores(self._design, self._weights, segment_features(chunk, self._backbone, self._weights, *scale))
            for chunk in keyframes.split(self._at_once)
        ]
        return Outputs.of(probabilities_from(torch.cat(scores), self._multi_label))

    def files(self) -> dict[str, bytes]:
        return weights_file(self._arrays, design=self._design)

    def needs(self, extracted: Collection[str]) -> list[str]:
        return list(dict.fromkeys([self._design["backbone"], self._picked_by, self._picked_from]))


def load(folder: Path, settings: VideoSettings, dataset: Dataset) -> VideoPredictor:
    arrays, about = read_weights_file(folder)
    return VideoPredictor(settings, dataset, about["design"], arrays)
