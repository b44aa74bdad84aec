"""A trained CNN without its data. It is saved as plain weights, and as a `torch.export` program that needs no onmar."""

import io
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...datasets.cache import Dataset
from ...engine.predictor import (
    INPUTS,
    PROGRAM_FILE,
    Examples,
    Outputs,
    Predictor,
    group_of,
    read_weights_file,
    weights_file,
)
from ...engine.space import Design
from .. import neural
from . import network
from .modern import network as modern
from .settings import CnnSettings

_AT_ONCE = 32


class CnnPredictor(Predictor):
    def __init__(
        self, settings: CnnSettings, image: tuple[int, ...], design: Design, arrays: dict[str, np.ndarray]
    ) -> None:
        self._design = design
        self._arrays = arrays
        self._backbone_name = settings.pretrained
        self._network = _Network(settings, image, design, arrays)

    @torch.no_grad()
    def outputs(self, examples: Examples, probabilities: bool) -> Outputs:
        """A cell read the features of a backbone's frozen stages from the cache, so those are used where given."""
        extracted = examples.get(self._backbone_name) if self._backbone_name else None
        found = []
        for start in range(0, len(examples[INPUTS]), _AT_ONCE):
            rows = slice(start, start + _AT_ONCE)
            pixels = torch.tensor(examples[INPUTS][rows]).float()
            features = None if extracted is None else torch.tensor(extracted[rows]).float()
            found.append(self._network.logits(pixels, features).softmax(1).nan_to_num())
        return Outputs.of(torch.cat(found).numpy())

    def files(self) -> dict[str, bytes]:
        return weights_file(self._arrays, design=self._design) | {PROGRAM_FILE: self._program()}

    def _program(self) -> bytes:
        """It is made in memory, since torch ends the process if it cannot write to a file."""
        height, width, channels = self._network.image
        module = _Network(self._network.settings, self._network.image, self._design, self._arrays)
        module.to(memory_format=torch.contiguous_format)  # torch.export cannot save another layout whole.
        example = torch.zeros(2, channels, height, width)
        program = torch.export.export(module, (example,), dynamic_shapes=({0: torch.export.Dim.DYNAMIC},), strict=False)
        for node in program.graph.nodes:  # It would hold the paths of this installation's source files.
            node.meta.pop("stack_trace", None)
        torch.export.save(program, content := io.BytesIO())
        return content.getvalue()


def load(folder: Path, settings: CnnSettings, dataset: Dataset) -> CnnPredictor:
    arrays, about = read_weights_file(folder)
    return CnnPredictor(settings, dataset.inputs.shape[1:], about["design"], arrays)


class _Network(nn.Module):
    mean: Tensor  # Of the pixels or, with a backbone, of its features.
    spread: Tensor

    def __init__(
        self, settings: CnnSettings, image: tuple[int, ...], design: Design, arrays: dict[str, np.ndarray]
    ) -> None:
        super().__init__()
        self.settings, self.image, self._design = settings, image, design
        weights = neural.from_arrays(arrays, "weights", torch.device("cpu"))
        self._names = list(weights)
        for index, tensor in enumerate(weights.values()):
            self.register_buffer(f"weight{index}", tensor)
        scaling = group_of(arrays, "scaling")
        for name in ("mean", "spread"):
            self.register_buffer(name, torch.tensor(scaling[name]))
        if settings.pretrained:
            from ...backbones.networks import backbone_with  # torchvision takes a second to import.

            tensors = {name: torch.tensor(array) for name, array in group_of(arrays, "backbone").items()}
            self.backbone = backbone_with(settings.pretrained, tensors, settings.resized_for(settings.pretrained))
            self.backbone.requires_grad_(False)
            self._frozen_features = int(scaling["frozen_features"])

    def forward(self, images: Tensor) -> Tensor:
        """Probabilities, from values between 0 and 1 with the axes image, channel, row and column."""
        return self.logits(255 * images.permute(0, 2, 3, 1)).softmax(1)

    def logits(self, pixels: Tensor, extracted: Tensor | None = None) -> Tensor:
        weights = {name: self.get_buffer(f"weight{index}") for index, name in enumerate(self._names)}
        if self.settings.pretrained:
            features = (self._features(pixels, extracted) - self.mean) / self.spread
            return functional.linear(features, weights["head.weight"], weights["head.bias"])
        images = ((pixels - self.mean) / self.spread).permute(0, 3, 1, 2)
        if self.settings.is_plain:
            return network.forward(network.stages(self._design), weights, images)
        return modern.forward(self.image, self._design, weights, images)

    def _features(self, pixels: Tensor, extracted: Tensor | None) -> Tensor:
        frozen = self._frozen_features
        if extracted is not None and frozen == extracted.shape[1]:
            return extracted
        features = self.backbone.of_every_stage(squared(pixels, self.settings.input_size))
        return features if extracted is None else torch.cat([extracted[:, :frozen], features[:, frozen:]], 1)


def squared(pixels: Tensor, size: int) -> Tensor:
    """Cropped to a square, scaled and given three channels, as for a backbone's cached features."""
    height, width = pixels.shape[1:3]
    side = min(height, width)
    images = pixels.narrow(1, (height - side) // 2, side).narrow(2, (width - side) // 2, side).permute(0, 3, 1, 2)
    if side != size:
        images = functional.interpolate(images, size, mode="bilinear", antialias=side > size)
    return images.permute(0, 2, 3, 1).expand(-1, -1, -1, 3)
