"""A backbone as a function from frames to features."""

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
        """From bytes: frame, row, column, and red, green and blue."""
        mean, spread = (torch.tensor(values, device=frames.device) for values in _INPUTS.get(self.name, _IMAGENET))
        images = (frames - mean) / spread
        if self.name == "bn_inception":
            images = images.flip(3)  # Its weights come from Caffe, which has blue first.
        images = images.permute(0, 3, 1, 2)
        if self.resize_to:
            images = nn.functional.interpolate(images, self.resize_to, mode="bilinear", antialias=True)
        return self.network(images)


def load_backbone(name: str, weights: Path, resize_to: int | None = None) -> Backbone:
    """From a file that `cached_weights` gave."""
    backbone = Backbone(name, resize_to)
    backbone.network.load_state_dict(read_cached(weights, _read_tensors))
    return backbone.to(memory_format=torch.channels_last)


def _read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise ValueError(error) from None
