"""Weights for a changed architecture, taken from the trained one wherever they can be.

New units start with random incoming weights and no outgoing ones, so widening leaves the outputs exactly as they were
and no two units are twins. A new layer starts as the identity. Where a change does disturb a layer, each inherited unit
is rescaled to the mean and spread that it had on a batch of training images.
"""

import math
from itertools import combinations
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from ...engine.space import Design
from ..neural import Tensors, copy_of
from .network import NORM, NORM_EPSILON, Stage, activate, combine, stages

_NEW = -1


class _OldStage(NamedTuple):
    """A stage of the old network, and what went in and came out on the batch."""

    stage: Stage
    inputs: Tensor
    outputs: Tensor
    activations: Tensor


class Ancestor(NamedTuple):
    """The trained network, seen on a batch. All candidates of a timestep inherit from the same one."""

    design: Design | None
    weights: Tensors
    images: Tensor
    stages: dict[str, _OldStage]


def ancestor_of(old: Design | None, weights: Tensors, images: Tensor) -> Ancestor:
    before = {}
    flowing = images
    for stage in stages(old) if old else ():
        outputs = combine(stage, weights, flowing)
        activations = activate(stage, outputs)
        before[stage.name] = _OldStage(stage, flowing, outputs, activations)
        flowing = activations
    return Ancestor(old, weights, images, before)


def inherit(ancestor: Ancestor, new: Design, classes: int) -> Tensors:
    """Draws from torch's generator. With no old design, every weight is new."""
    old, weights, images, before = ancestor
    parents = _parents(old, new) if old else {}
    made: Tensors = {}
    origins = torch.arange(images.shape[1])  # For each channel or unit that flows in: which of the old ones it is.
    for stage in stages(new):
        width = stage.layer.get("width", classes)
        was = before.get(parents.get(stage.name, ""))
        if was and was.inputs is images and was.stage == stage:  # Nothing has changed so far.
            made |= {name: tensor for name, tensor in weights.items() if name.startswith(f"{stage.name}.")}
            images = was.activations
            origins = torch.arange(width)
            continue
        own = _fresh(stage, width, images)
        if was:
            kept = _most_used(was, before, weights, width)
            _copy(own, stage, was, weights, kept, origins, images)
            target = was.outputs[:, kept]
            origins = functional.pad(kept, (0, width - len(kept)), value=_NEW)
        elif old:
            target = _pass_through(own, stage, images)
            origins = functional.pad(origins[:width], (0, width - target.shape[1]), value=_NEW)
        named = {f"{stage.name}.{part}": copy_of(tensor) for part, tensor in own.items()}
        outputs = combine(stage, named, images)
        if old and not _agree(outputs[:, : target.shape[1]], target):
            _rescale(stage, named, images, target)
            outputs = combine(stage, named, images)
        made |= named
        images = activate(stage, outputs)
    return made


def _agree(outputs: Tensor, target: Tensor) -> bool:
    return outputs.shape == target.shape and torch.allclose(outputs, target, rtol=1e-3, atol=1e-4)


def _parents(old: Design, new: Design) -> dict[str, str]:
    """Each new layer's old one, in order, and such that the fewest genes differ."""
    parents = {"output": "output"}
    for stack in ("convolutions", "dense"):
        count = min(len(old[stack]), len(new[stack]))
        options = (
            list(zip(ours, theirs, strict=True))
            for ours in combinations(range(len(new[stack])), count)
            for theirs in combinations(range(len(old[stack])), count)
        )
        best = min(options, key=lambda pairs: sum(len(new[stack][a].items() ^ old[stack][b].items()) for a, b in pairs))
        parents |= {f"{stack}{ours}": f"{stack}{theirs}" for ours, theirs in best}
    return parents


def _fresh(stage: Stage, width: int, inputs: Tensor) -> Tensors:
    """As torch's own layers start."""
    shape = (inputs.shape[1], 3, 3) if stage.convolves else (inputs[0].numel(),)
    bound = math.prod(shape) ** -0.5
    own = {"weight": torch.empty(width, *shape).uniform_(-bound, bound), "bias": torch.zeros(width)}
    if stage.layer.get("batch_norm"):
        own |= {part: torch.full((width,), value) for part, value in zip(NORM, (1.0, 0.0, 0.0, 1.0), strict=True)}
    return {part: tensor.to(inputs.device) for part, tensor in own.items()}


def _as_kernel(weight: Tensor, inputs: Tensor) -> Tensor:
    """A view with axes for output, input channel, row and column, whatever the kind of layer."""
    if weight.ndim == 4:
        return weight
    side = inputs.shape[2:] or (1, 1)
    return weight.view(len(weight), *side, inputs.shape[1]).permute(0, 3, 1, 2)


def _most_used(was: _OldStage, before: dict[str, _OldStage], weights: Tensors, width: int) -> Tensor:
    """The old units to keep, in their order: those that the next layer's sums vary most with."""
    count = was.outputs.shape[1]
    if width >= count:
        return torch.arange(count)
    following = list(before.values())[list(before).index(was.stage.name) + 1]
    reach = _as_kernel(weights[f"{following.stage.name}.weight"], following.inputs).square().sum((0, 2, 3))
    return (reach * _moments(following.inputs)[1]).topk(width).indices.sort().values.cpu()


def _copy(
    own: Tensors, stage: Stage, was: _OldStage, weights: Tensors, kept: Tensor, origins: Tensor, inputs: Tensor
) -> None:
    kernel = _as_kernel(own["weight"], inputs)
    theirs = _as_kernel(weights[f"{was.stage.name}.weight"], was.inputs)[kept]
    if theirs.shape[2:] != kernel.shape[2:]:  # The first dense layer, after a change of pooling.
        theirs = functional.adaptive_avg_pool2d(theirs, (kernel.shape[2], kernel.shape[3])) * (
            theirs[0, 0].numel() / kernel[0, 0].numel()
        )
    known = (origins != _NEW) & (origins < theirs.shape[1])
    kernel[: len(kept)] = 0
    kernel[: len(kept), known] = theirs[:, origins[known]]
    for part in own.keys() - {"weight"}:
        if (name := f"{was.stage.name}.{part}") in weights:
            own[part][: len(kept)] = weights[name][kept]


def _pass_through(own: Tensors, stage: Stage, inputs: Tensor) -> Tensor:
    """Makes a new layer hand on as many of its inputs as it has room for, and gives those."""
    count = min(len(own["bias"]), inputs.shape[1])
    kernel = _as_kernel(own["weight"], inputs)
    each = torch.arange(count)
    kernel[:count] = 0
    if stage.convolves:
        kernel[each, each, 1, 1] = 1
    else:
        kernel[each, each] = 1
    if "scale" in own:  # Batch norm has to undo itself, in training too.
        mean, variance = _moments(inputs[:, :count])
        for part, values in zip(NORM, ((variance + NORM_EPSILON).sqrt(), mean, mean, variance), strict=True):
            own[part][:count] = values
    return inputs[:, :count]


def _rescale(stage: Stage, weights: Tensors, inputs: Tensor, target: Tensor) -> None:
    count = target.shape[1]
    bare = Stage(stage.name, {**stage.layer, "batch_norm": False})
    mean, variance = _moments(combine(bare, weights, inputs)[:, :count])
    wanted_mean, wanted_variance = _moments(target)
    if stage.layer.get("batch_norm"):
        for part, values in zip(NORM, (wanted_variance.sqrt(), wanted_mean, mean, variance), strict=True):
            weights[f"{stage.name}.{part}"][:count] = values
    else:
        weight = weights[f"{stage.name}.weight"]
        bias = weights[f"{stage.name}.bias"]
        factor = (wanted_variance / (variance + NORM_EPSILON)).sqrt()
        weight[:count] *= factor.view(-1, *[1] * (weight.ndim - 1))
        bias[:count] = wanted_mean + factor * (bias[:count] - mean)


def _moments(values: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and variance of each channel or unit."""
    rows = values.movedim(1, -1).reshape(-1, values.shape[1])
    mean = rows.mean(0)
    return mean, (rows - mean).square().mean(0)
