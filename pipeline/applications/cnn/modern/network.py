"""A small residual network, as plain functions over a dictionary of tensors.

Each block is a convolution with pooling, and then `depth` residual convolutions. The first block has none of those,
and its filters are fixed: they whiten the images. That, the identity initialisation and the optimiser follow the
findings of Jordan (2024), "94% on CIFAR-10 in 3.29 seconds on a single GPU".
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ....engine.space import Design
from ...neural import Tensors
from ..network import NORM

WHITENING = "block0-0.weight"
_WHITENING_FILTERS = 24
_LOGIT_SCALE = 0.5


class Layer(NamedTuple):
    name: str
    inputs: int
    outputs: int
    area: int  # Of its input, in pixels.
    pools: bool
    is_residual: bool


def layers(image: tuple[int, ...], width: int, depth: int) -> list[Layer]:
    """`width` is the second block's, and later ones have twice that. An image of 64 pixels gets a fourth block."""
    rows, columns, channels = image
    blocks = max(3, round(math.log2(min(rows, columns) / 4)))
    found = []
    for block in range(blocks):
        outputs = width * min(block, 2) or min(_WHITENING_FILTERS, 2 * width)
        pools = min(rows, columns) >= 4
        found.append(Layer(f"block{block}-0", channels, outputs, rows * columns, pools, False))
        if pools:
            rows, columns = rows // 2, columns // 2
        for index in range(1, depth + 1 if block else 0):
            found.append(Layer(f"block{block}-{index}", outputs, outputs, rows * columns, False, True))
        channels = outputs
    return found


def multiply_adds(image: tuple[int, ...], width: int, depth: int) -> int:
    return sum(9 * layer.area * layer.inputs * layer.outputs for layer in layers(image, width, depth))


def forward(
    image: tuple[int, ...], design: Design, weights: Tensors, images: Tensor, momentum: float | None = None
) -> Tensor:
    """With a `momentum`, batch norm uses the batch's own statistics, and updates the stored ones by that share."""
    for layer in layers(image, design["width"], design["depth"]):
        outputs = functional.conv2d(images, weights[f"{layer.name}.weight"], padding=1)
        if layer.pools:
            outputs = functional.max_pool2d(outputs, 2)
        scale, shift, mean, variance = (weights[f"{layer.name}.{part}"] for part in NORM)
        outputs = functional.batch_norm(outputs, mean, variance, scale, shift, momentum is not None, momentum or 0)
        images = images + functional.gelu(outputs) if layer.is_residual else functional.gelu(outputs)
    pooled = images.amax((2, 3)) if design["pooling"] == "max" else images.mean((2, 3))
    return _LOGIT_SCALE * functional.linear(pooled, weights["output.weight"])


def initial_weights(design: Design, images: Tensor, classes: int) -> Tensors:
    """Draws from torch's generator."""
    image = (*images.shape[2:], images.shape[1])
    weights: Tensors = {}
    for layer in layers(image, design["width"], design["depth"]):
        kernel = torch.nn.init.kaiming_uniform_(torch.empty(layer.outputs, layer.inputs, 3, 3), math.sqrt(5))
        if not weights:
            _whiten(kernel, images.cpu())
        elif not layer.is_residual:
            torch.nn.init.dirac_(kernel[: layer.inputs])
        weights[f"{layer.name}.weight"] = kernel
        for part, value in zip(NORM, (1.0, 0.0, 0.0, 1.0), strict=True):
            weights[f"{layer.name}.{part}"] = torch.full((layer.outputs,), value)
    weights["output.weight"] = 0.01 * torch.randn(classes, layer.outputs)
    return {name: tensor.to(images.device) for name, tensor in weights.items()}


def _whiten(kernel: Tensor, images: Tensor) -> None:
    """The filters become the principal axes of the images' patches, each with both signs and a variance of one."""
    patches = functional.unfold(images, 3).transpose(1, 2).flatten(0, 1)
    variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
    largest = (axes / (variances + 5e-3).sqrt()).T.flip(0)[: len(kernel) // 2]
    filters = torch.stack([largest, -largest], 1).reshape(-1, *kernel.shape[1:])
    kernel[: len(filters)] = filters * kernel.norm() / filters.norm()


def carried_over(earlier: Tensors, fresh: Tensors) -> Tensors:
    """The fresh weights, with all that fits from the earlier ones. New units and layers change no output at first."""
    weights = {}
    for name, tensor in fresh.items():
        weights[name] = tensor = tensor.clone()
        if name in earlier:
            common = tuple(slice(min(sizes)) for sizes in zip(tensor.shape, earlier[name].shape, strict=True))
            tensor[common[0]] = 0
            tensor[common] = earlier[name][common]
        elif name.endswith(".scale"):
            tensor.zero_()
    return weights
