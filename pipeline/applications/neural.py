"""What the applications that train with torch share: tensors as state, seeded training, and the weight landscape."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from ..common.errors import Diverged
from ..engine.application import Landscape
from ..engine.evaluation import Kind
from ..engine.predictor import group_of
from ..engine.race import EARLY_SHARE
from ..engine.randomness import seed_from

Tensors = dict[str, Tensor]

_FEWEST_EARLY_EXAMPLES = 32

torch.optim.SGD([torch.zeros(1)])  # The first optimiser imports for a second or two, which no cell should be timed for.


@contextmanager
def seeded(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Dropout and initialisation draw from torch's global generator, which is put back afterwards."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        (torch.manual_seed if device.type == "cuda" else torch.default_generator.manual_seed)(seed_from(rng))
        torch.set_flush_denormal(True)  # Saturated units make denormal floats, which slow a CPU tenfold.
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


def copy_of(tensor: Tensor, device: torch.device | None = None) -> Tensor:
    """Always laid out alike in memory. The layout picks the algorithm, and with it the last bits of every result."""
    layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
    where = device if device and tensor.ndim else tensor.device  # Optimisers keep their counters on the CPU.
    return torch.empty(tensor.shape, dtype=tensor.dtype, device=where, memory_format=layout).copy_(tensor.detach())


def restore(optimiser: torch.optim.Optimizer, weights: Tensors, memory: Tensors) -> None:
    """`memory` is as `remember` gave it, or any part of that."""
    for key, value in memory.items():
        name, _, slot = key.rpartition(":")
        optimiser.state[weights[name]][slot] = copy_of(value)


def remember(optimiser: torch.optim.Optimizer, weights: Tensors) -> Tensors:
    return {
        f"{name}:{slot}": value
        for name, weight in weights.items()
        for slot, value in optimiser.state.get(weight, {}).items()
    }


def check_finite(*tensors: Tensor) -> None:
    if not all(tensor.detach().sum().isfinite() for tensor in tensors):
        raise Diverged


def batches(examples: int, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One epoch's, of nearly equal size: batch norm cannot train on a last batch of one."""
    return np.array_split(rng.permutation(examples), max(1, round(examples / size)))


def numbered(of_a_trial: list[np.ndarray], kind: Kind) -> list[tuple[int, np.ndarray]]:
    """Those of the batches that this kind of request trains on, each with its place among all."""
    early = max(1, round(EARLY_SHARE * len(of_a_trial)))
    first = early if kind == "finish_trial" else 0
    last = early if kind == "begin_trial" else None
    return list(enumerate(of_a_trial))[first:last]


def early_examples(of_a_trial: np.ndarray) -> np.ndarray:
    return of_a_trial[: max(_FEWEST_EARLY_EXAMPLES, round(EARLY_SHARE * len(of_a_trial)))]


def to_arrays(**groups: Tensors) -> dict[str, np.ndarray]:
    return {
        f"{group}/{name}": tensor.detach().cpu().numpy()
        for group, tensors in groups.items()
        for name, tensor in tensors.items()
    }


def from_arrays(arrays: Mapping[str, np.ndarray], group: str, device: torch.device) -> Tensors:
    return {name: copy_of(torch.tensor(array), device) for name, array in group_of(arrays, group).items()}


def flat(tensors: Tensors) -> Tensor:
    return torch.cat([tensor.reshape(-1) for tensor in tensors.values()])


def between(before: Tensors, after: Tensors, dimensions: int, accuracy: Callable[[Tensors], float]) -> Landscape:
    """Each coordinate moves one block of the weights from where the last step found them to where it left them.

    Blocks follow the order of the layers, and hold equally many units each. By weights, one dense layer would fill all.
    """
    units = [len(tensor) for tensor in after.values()]
    blocks = (torch.arange(sum(units)) * dimensions // sum(units)).split(units)

    def at(point: Tensor) -> float:
        with torch.inference_mode():
            return accuracy(
                {
                    name: before[name].lerp(end, point[block].to(end.device).reshape(-1, *[1] * (end.ndim - 1)))
                    for (name, end), block in zip(after.items(), blocks, strict=True)
                }
            )

    return lambda points: np.array([at(point) for point in torch.tensor(points, dtype=torch.float32)])
