"""The CPU or the GPU, as torch names them."""

import torch

from .errors import InputError


def device_named(name: str) -> torch.device:
    if name == "cuda":
        if not torch.cuda.is_available():
            raise InputError('device = "cuda", but torch finds no GPU here; ask for one in the site\'s options')
        torch.backends.cudnn.deterministic = True
    return torch.device(name)
