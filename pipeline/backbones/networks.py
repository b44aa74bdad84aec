"""A backbone as a function from frames to features."""

from pathlib import Path

import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn

from ..common.errors import InputError
from .bn_inception import BnInception

_IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
_CENTRED = (127.5,) * 3, (127.5,) * 3
# The mean and spread of red, green and blue that each network's published weights expect.
_INPUTS = {"bn_inception": ((128.0, 117.0, 104.0), (1.0,) * 3), "inception_v3": _CENTRED, "googlenet": _CENTRED}


class Backbone(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        if name == "bn_inception":
            self.network: nn.Module = BnInception()
        else:
            options = {"aux_logits": False, "init_weights": False} if name in _INPUTS else {}
            self.network = torchvision.models.get_model(name, weights=None, **options)
            setattr(self.network, "fc" if hasattr(self.network, "fc") else "classifier", nn.Identity())
        self.eval()

    def forward(self, frames: Tensor) -> Tensor:
        """From bytes: frame, row, column, and red, green and blue."""
        mean, spread = (torch.tensor(values, device=frames.device) for values in _INPUTS.get(self.name, _IMAGENET))
        images = (frames - mean) / spread
        return self.network((images.flip(3) if self.name == "bn_inception" else images).permute(0, 3, 1, 2))


def load_backbone(name: str, weights: Path) -> Backbone:
    """From a file that `cached_weights` gave."""
    if not weights.is_file():
        raise InputError(
            f"the weights of {name} have gone from the cache ({weights}); `onmar resume` fetches them again"
        )
    backbone = Backbone(name)
    backbone.network.load_state_dict(load_file(weights))
    return backbone.to(memory_format=torch.channels_last)
