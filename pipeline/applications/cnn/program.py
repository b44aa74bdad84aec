"""A trained CNN as a `torch.export` program, which runs without onmar."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .classifier import ImageClassifier, State

_AT_ONCE = 32


class _Probabilities(nn.Module):
    def __init__(self, classifier: ImageClassifier, state: State) -> None:
        super().__init__()
        self._classifier = classifier
        self._design = state.design or {}
        self._names = list(state.weights)
        for index, tensor in enumerate(state.weights.values()):
            self.register_buffer(f"weight{index}", tensor.contiguous())
        self.frozen = nn.ModuleList(classifier.frozen_modules()).to(memory_format=torch.contiguous_format)

    def forward(self, images: Tensor) -> Tensor:
        weights = {name: self.get_buffer(f"weight{index}") for index, name in enumerate(self._names)}
        prepared = self._classifier.prepared(255 * images.permute(0, 2, 3, 1))
        return self._classifier.logits(self._design, weights, prepared).softmax(1)


def save_program(classifier: ImageClassifier, state: State, path: Path) -> None:
    """It takes any number of images, with values from 0 to 1 and the axes image, channel, row and column."""
    height, width, channels = classifier.image
    example = torch.zeros(2, channels, height, width)
    shapes = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(_Probabilities(classifier, state), (example,), dynamic_shapes=shapes, strict=False)
    for node in program.graph.nodes:  # It would hold the paths of this installation's source files.
        node.meta.pop("stack_trace", None)
    torch.export.save(program, path)


class Program:
    def __init__(self, path: Path) -> None:
        self._module = torch.export.load(path).module()

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """For images as a dataset holds them."""
        chunks = torch.tensor(pixels).permute(0, 3, 1, 2).split(_AT_ONCE)
        with torch.no_grad():
            return torch.cat([self._module(chunk / 255) for chunk in chunks]).double().numpy()
