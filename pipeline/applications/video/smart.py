"""SMART frame selection (Gowda, Rohrbach and Sevilla-Lara 2021), in a small form that trains in under a second.

A single-frame scorer learns how sure a frame-by-frame classifier is of the true class. A global scorer learns which
pairs of frames a classifier of the whole clip should attend to. A frame's score is the product of the two.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from .. import neural
from ..neural import Tensors
from .keyframes import Method, highest

_DIMENSIONS = 64
_STEPS = 100
_BATCH = 32


class _Scorers(nn.Module):
    def __init__(self, dimensions: int, classes: int) -> None:
        super().__init__()
        self.of_frame = nn.Linear(dimensions, classes)
        self.single = nn.Sequential(nn.Linear(dimensions, 32), nn.ReLU(), nn.Linear(32, 1), nn.Sigmoid())
        self.attention = nn.Sequential(nn.Linear(2 * dimensions, 32), nn.Tanh(), nn.Linear(32, 1))
        self.of_clip = nn.Linear(2 * dimensions, classes)

    def attend(self, frames: Tensor, shift: int) -> tuple[Tensor, Tensor]:
        """Each frame paired with the one `shift` later, and each pair's share of the attention."""
        pairs = torch.cat([frames, frames.roll(-shift, 1)], 2)
        return pairs, self.attention(pairs).softmax(1)

    def loss(self, frames: Tensor, targets: Tensor, shift: int) -> Tensor:
        shares = targets / targets.sum(1, keepdim=True)
        log_odds = self.of_frame(frames).log_softmax(2)
        sureness = (log_odds.detach().exp() * targets[:, None]).sum(2, keepdim=True)
        pairs, attention = self.attend(frames, shift)
        return (
            -(log_odds * shares[:, None]).sum(2).mean()
            + functional.mse_loss(self.single(frames), sureness)
            + functional.cross_entropy(self.of_clip((attention * pairs).sum(1)), shares)
        )

    def forward(self, frames: Tensor) -> Tensor:
        shifts = range(1, frames.shape[1], 2)
        attentions = (self.attend(frames, shift)[1] for shift in shifts)
        # A frame is the first of one pair and the second of another.
        attended = torch.stack([each + each.roll(shift, 1) for each, shift in zip(attentions, shifts, strict=True)])
        return (self.single(frames) * attended.mean(0))[:, :, 0]


@dataclass(frozen=True)
class Scorer:
    mean: Tensor
    axes: Tensor
    networks: _Scorers

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        with torch.inference_mode():
            return self.networks((torch.from_numpy(clips) - self.mean) @ self.axes).numpy()

    @property
    def method(self) -> Method:
        return Method("features", self, highest)

    def tensors(self) -> Tensors:
        return {"mean": self.mean, "axes": self.axes, **self.networks.state_dict()}

    @classmethod
    def of(cls, tensors: Tensors) -> "Scorer":
        weights = dict(tensors)
        mean, axes = weights.pop("mean"), weights.pop("axes")
        with torch.random.fork_rng([]):
            networks = _Scorers(axes.shape[1], len(weights["of_frame.bias"]))
        networks.load_state_dict(weights)
        return cls(mean, axes, networks)


def learn_scorer(features: np.ndarray, targets: np.ndarray, rng: np.random.Generator) -> Scorer:
    """From training clips (clip, frame, value) to the function that scores the frames of any clips."""
    with neural.seeded(rng, torch.device("cpu")), torch.enable_grad():
        mean = torch.from_numpy(features).mean((0, 1))
        rows = torch.from_numpy(features).flatten(0, 1) - mean
        axes = torch.svd_lowrank(rows[torch.randperm(len(rows))[:2000]], min(_DIMENSIONS, *rows.shape))[2]
        axes = axes / ((rows @ axes).std() + 1e-12)
        frames = (rows @ axes).unflatten(0, features.shape[:2])
        truth = torch.tensor(targets, dtype=torch.float32)
        scorers = _Scorers(axes.shape[1], targets.shape[1])
        optimiser = torch.optim.Adam(scorers.parameters(), 1e-2, weight_decay=1e-3)
        for _ in range(_STEPS):
            batch = rng.permutation(len(frames))[:_BATCH]
            optimiser.zero_grad()
            scorers.loss(frames[batch], truth[batch], int(rng.integers(1, frames.shape[1]))).backward()
            optimiser.step()
    return Scorer(mean, axes, scorers)
