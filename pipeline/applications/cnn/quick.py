"""The plain network, rearranged for speed. It differs only in rounding, so it serves raced trials and nothing else."""

import torch
from torch import Tensor
from torch.nn import functional

from ..neural import Tensors
from .network import NORM, NORM_EPSILON, Stage, activate, combine

# These never fall, so they can follow max pooling, and then see a quarter of the values.
_RISING = frozenset({"elu", "selu", "relu", "sigmoid", "softplus", "tanh"})


def forward(network: list[Stage], weights: Tensors, images: Tensor, batch: int | None = None) -> Tensor:
    """Batch norm cancels a bias, so such a layer has none here."""
    cancelled = {f"{stage.name}.bias" for stage in network if stage.layer.get("batch_norm")}
    weights = {name: tensor for name, tensor in weights.items() if name not in cancelled}
    if images.shape[1] == 1:  # oneDNN has no quick kernel for one channel.
        first = f"{network[0].name}.weight"
        images, weights[first] = _with_a_blank_channel(images), _with_a_blank_channel(weights[first])
    for stage in network:
        images = combine(stage, weights, images, batch)
        if stage.layer.get("pooling") != "max":
            images = activate(stage, images, batch is not None)
            continue
        unpooled = Stage(stage.name, {**stage.layer, "pooling": "none"})
        if stage.layer["activation"] in _RISING:
            images = activate(unpooled, _max_pooled(images), batch is not None)
        elif batch is None:
            images = _max_pooled(activate(unpooled, images))
        else:
            images = activate(stage, images, training=True)
    return images


def folded(network: list[Stage], weights: Tensors) -> tuple[list[Stage], Tensors]:
    """For scoring: each batch norm becomes part of the layer before it."""
    weights = dict(weights)
    for stage in network:
        if stage.layer.get("batch_norm"):
            scale, shift, mean, variance = (weights[f"{stage.name}.{part}"] for part in NORM)
            factor = scale * (variance + NORM_EPSILON).rsqrt()
            weight = weights[f"{stage.name}.weight"]
            weights[f"{stage.name}.weight"] = weight * factor.view(-1, *[1] * (weight.ndim - 1))
            weights[f"{stage.name}.bias"] = shift - mean * factor
    return [Stage(each.name, each.layer and {**each.layer, "batch_norm": False}) for each in network], weights


def _with_a_blank_channel(tensor: Tensor) -> Tensor:
    return functional.pad(tensor.permute(0, 2, 3, 1), (0, 1)).contiguous().permute(0, 3, 1, 2)


def _max_pooled(maps: Tensor) -> Tensor:
    """torch's own also finds where each maximum lies, which only a gradient needs."""
    if maps.requires_grad:
        return functional.max_pool2d(maps, 2)
    rows = torch.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])
    return torch.maximum(rows[..., :-1:2], rows[..., 1::2])
