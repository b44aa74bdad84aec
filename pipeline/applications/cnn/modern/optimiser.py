"""Muon (Jordan et al. 2024) for the convolutions, and AdamW for the other weights.

torch's own Muon takes no convolutions, and computes in bfloat16, which most CPUs only emulate.
"""

import torch
from torch import Tensor

from ....common.devices import fused_on
from ... import neural
from ...neural import Tensors

_MOMENTUM = 0.6
_ADAM_RATES = {".scale": 0.003, ".shift": 0.03, "output.weight": 0.009}
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 3


class Optimiser:
    def __init__(self, weights: Tensors, memory: Tensors, rate: float, weight_decay: float) -> None:
        """It trains the weights that require a gradient. `rate` is Muon's, and `memory` is as `remember` gave it."""
        self._weights = weights
        self._rate = rate
        self._kernels = {name: each for name, each in weights.items() if each.ndim == 4 and each.requires_grad}
        self._momenta = {
            name: neural.copy_of(memory.get(f"{name}:muon", torch.zeros_like(kernel)))
            for name, kernel in self._kernels.items()
        }
        groups = [{"params": [weights[name] for name in weights if name.endswith(end)]} for end in _ADAM_RATES]
        fused = fused_on(weights["output.weight"].device)
        self._adam = torch.optim.AdamW(groups, weight_decay=weight_decay, fused=fused)
        neural.restore(self._adam, weights, {key: each for key, each in memory.items() if not key.endswith(":muon")})

    @torch.no_grad()
    def step(self, factor: float) -> None:
        """`factor` scales every learning rate. The gradients are cleared afterwards."""
        for group, rate in zip(self._adam.param_groups, _ADAM_RATES.values(), strict=True):
            group["lr"] = factor * rate
        self._adam.step()
        self._adam.zero_grad()
        for name, kernel in self._kernels.items():
            assert kernel.grad is not None
            momentum = self._momenta[name].mul_(_MOMENTUM).add_(kernel.grad)
            update = _orthogonalised(_as_matrix(kernel.grad.add(momentum, alpha=_MOMENTUM)))
            kernel.grad = None
            kernel.mul_(len(kernel) ** 0.5 / kernel.norm())  # Batch norm undoes it, but the steps keep their size.
            _as_matrix(kernel).sub_(update, alpha=factor * self._rate)

    def remember(self) -> Tensors:
        momenta = {f"{name}:muon": momentum for name, momentum in self._momenta.items()}
        return neural.remember(self._adam, self._weights) | momenta


def _as_matrix(kernel: Tensor) -> Tensor:
    """A view, since the channels vary fastest in memory."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Pushes all singular values towards one."""
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
