"""A design as a network: plain functions over a dictionary of tensors, which is cheap to copy, alter and save."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, optim
from torch.nn import functional

from ...common.devices import fused_on
from ...engine.space import Design
from ..neural import Tensors
from .genes import Layer

_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "elu": functional.elu,
    "selu": functional.selu,
    "relu": functional.relu,
    "sigmoid": torch.sigmoid,
    "softplus": functional.softplus,
    "hardswish": functional.hardswish,
    "tanh": torch.tanh,
}
_POOLINGS: dict[str, Callable[..., Tensor]] = {"max": functional.max_pool2d, "average": functional.avg_pool2d}


def _fused(make: Callable[..., optim.Optimizer]) -> Callable[..., optim.Optimizer]:
    return lambda tensors, lr: make(tensors, lr=lr, fused=fused_on(tensors[0].device))


# Each with its usual learning rate. On tensors this small, updating them one by one costs a fifth of a batch.
OPTIMISERS: dict[str, tuple[Callable[..., optim.Optimizer], float]] = {
    "adam": (_fused(optim.Adam), 1e-3),
    "adamax": (partial(optim.Adamax, foreach=True), 2e-3),
    "rmsprop": (partial(optim.RMSprop, foreach=True), 5e-4),
    "adagrad": (_fused(optim.Adagrad), 1e-2),
    "adadelta": (partial(optim.Adadelta, foreach=True), 0.5),
    "sgd": (partial(optim.SGD, momentum=0.9, foreach=True), 1e-2),
    "nadam": (partial(optim.NAdam, foreach=True), 1e-3),
    "radam": (partial(optim.RAdam, foreach=True), 2e-3),
}
NORM = ("scale", "shift", "mean", "variance")
NORM_EPSILON = 1e-5  # As in torch.


class Stage(NamedTuple):
    """A layer in its place. Its tensors are "<name>.weight", "<name>.bias" and, with batch norm, those of NORM."""

    name: str
    layer: Layer  # Empty for the output.

    @property
    def convolves(self) -> bool:
        return "pooling" in self.layer


def stages(design: Design) -> list[Stage]:
    hidden = (
        Stage(f"{stack}{depth}", layer)
        for stack in ("convolutions", "dense")
        for depth, layer in enumerate(design[stack])
    )
    return [*hidden, Stage("output", {})]


def is_learned(name: str) -> bool:
    return not name.endswith((".mean", ".variance"))


def combine(stage: Stage, weights: Tensors, inputs: Tensor, batch: int | None = None) -> Tensor:
    """What goes into the stage's activation. In training, `batch` counts the batches since the step began."""
    weight = weights[f"{stage.name}.weight"]
    bias = weights.get(f"{stage.name}.bias")
    if stage.convolves:
        outputs = functional.conv2d(inputs, weight, bias, padding=1)
    else:  # Channels vary fastest, as they do in memory.
        outputs = functional.linear(inputs.permute(0, 2, 3, 1).flatten(1) if inputs.ndim == 4 else inputs, weight, bias)
    if stage.layer.get("batch_norm"):
        scale, shift, mean, variance = (weights[f"{stage.name}.{part}"] for part in NORM)
        # The statistics start afresh with each step. At a fixed momentum they lag far behind on a small dataset.
        momentum = max(0.1, 2 / (2 + (batch or 0)))
        outputs = functional.batch_norm(outputs, mean, variance, scale, shift, batch is not None, momentum)
    return outputs


def activate(stage: Stage, outputs: Tensor, training: bool = False) -> Tensor:
    if not stage.layer:
        return outputs
    outputs = _ACTIVATIONS[stage.layer["activation"]](outputs)
    if pool := _POOLINGS.get(stage.layer.get("pooling", "none")):
        outputs = pool(outputs, 2)
    if training and stage.layer["dropout"]:  # Of a convolution, whole channels.
        dropout = functional.dropout2d if stage.convolves else functional.dropout
        outputs = dropout(outputs, stage.layer["dropout"])
    return outputs


def forward(network: list[Stage], weights: Tensors, images: Tensor, batch: int | None = None) -> Tensor:
    for stage in network:
        images = activate(stage, combine(stage, weights, images, batch), batch is not None)
    return images
