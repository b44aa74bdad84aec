"""A backbone as a function from frames to features."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import torch
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ..datasets.integrity import read_cached
from .bn_inception import BnInception

_IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_CENTRED = (127.5,) * 3, (127.5,) * 3
# The mean and spread of red, green and blue that each network's published weights expect.
_INPUTS = {"bn_inception": ((128.0, 117.0, 104.0), (1.0,) * 3), "inception_v3": _CENTRED, "googlenet": _CENTRED}
# The last layers of the first two stages, where they are not a ResNet's.
_STAGE_ENDS = {
    "bn_inception": ("3b", "4d"),
    "inception_v3": ("Mixed_5d", "Mixed_6e"),
    "googlenet": ("inception3b", "inception4e"),
    "mobilenet_v2": ("6", "13"),
    "shufflenet_v2_x1_0": ("stage2", "stage3"),
}
_AFTER_THE_STAGES = ("avgpool", "dropout", "fc")


class Backbone(nn.Module):
    def __init__(self, name: str, resize_to: int | None = None) -> None:
        super().__init__()
        self.name = name
        self.resize_to = resize_to
        if name == "bn_inception":
            self.network: nn.Module = BnInception()
        else:
            options = {"aux_logits": False, "init_weights": False} if name in _INPUTS else {}
            self.network = torchvision.models.get_model(name, weights=None, **options)
            self.network.add_module("classifier" if name == "mobilenet_v2" else "fc", nn.Identity())
        self.eval()

    def forward(self, frames: Tensor) -> Tensor:
        return self.network(self.normalised(frames))

    def of_every_stage(self, frames: Tensor) -> Tensor:
        """The mean output of each stage, side by side. Earlier stages know more of colour and texture."""
        maps = self.normalised(frames)
        features = []
        for stage in self.stages():
            maps = stage(maps)
            features.append(maps.mean((2, 3)))
        return torch.cat(features, 1)

    def stages(self) -> list[nn.Module]:
        """The network in three parts, without its last pooling."""
        if isinstance(self.network, BnInception):
            layers = self.network.layers()
        else:
            body = self.network.get_submodule("features") if self.name == "mobilenet_v2" else self.network
            layers = {name: layer for name, layer in body.named_children() if name not in _AFTER_THE_STAGES}
        ends = [list(layers).index(name) + 1 for name in _STAGE_ENDS.get(self.name, ("layer2", "layer3"))]
        return [nn.Sequential(*list(layers.values())[start:end]) for start, end in pairwise([0, *ends, len(layers)])]

    def normalised(self, frames: Tensor) -> Tensor:
        """From bytes: frame, row, column, and red, green and blue."""
        mean, spread = (torch.tensor(values, device=frames.device) for values in _INPUTS.get(self.name, _IMAGENET))
        images = (frames - mean) / spread
        if self.name == "bn_inception":
            images = images.flip(3)  # Its weights come from Caffe, which has blue first.
        images = images.permute(0, 3, 1, 2)
        if self.resize_to:
            images = nn.functional.interpolate(images, self.resize_to, mode="bilinear", antialias=True)
        return images


def load_backbone(name: str, weights: Path, resize_to: int | None = None) -> Backbone:
    """From a file that `cached_weights` gave."""
    return backbone_with(name, read_cached(weights, _read_tensors), resize_to)


def backbone_with(name: str, tensors: Mapping[str, Tensor], resize_to: int | None = None) -> Backbone:
    with torch.random.fork_rng([]):  # Whether it is loaded yet must not change what is drawn next.
        backbone = Backbone(name, resize_to)
    backbone.network.load_state_dict(tensors)
    return backbone.to(memory_format=torch.channels_last)


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ValueError(error) from None
