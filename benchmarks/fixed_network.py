"""The network that the CNN application has to beat, in plain torch: 16 and 32 filters, 64 units, Adam."""

import time

import numpy as np
import torch
from torch import nn

from onmar.pipeline.datasets.splits import Fold

BATCH = 32


def network(image: tuple[int, ...], classes: int) -> nn.Module:
    height, width, channels = image
    return nn.Sequential(
        *(nn.Conv2d(channels, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * (height // 4) * (width // 4), 64), nn.ReLU(), nn.Linear(64, classes)),
    ).to(memory_format=torch.channels_last)


def tensors(fold: Fold, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    train = fold.inputs("train")
    images = (fold.inputs(part) - train.mean(axis=(0, 1, 2))) / train.std(axis=(0, 1, 2))
    return torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2), torch.tensor(fold.labels(part))


def epoch(model: nn.Module, optimiser: torch.optim.Optimizer, images: torch.Tensor, labels: torch.Tensor) -> None:
    for batch in torch.randperm(len(labels)).split(BATCH):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimiser.step()


def train(fold: Fold, epochs: int, seed: int) -> tuple[float, float]:
    """Test accuracy and CPU seconds."""
    torch.manual_seed(seed)
    model = network(fold.dataset.inputs.shape[1:], fold.classes)
    optimiser = torch.optim.Adam(model.parameters())
    data = tensors(fold, "train")
    start = time.process_time()
    for _ in range(epochs):
        epoch(model, optimiser, *data)
    seconds = time.process_time() - start
    images, labels = tensors(fold, "test")
    with torch.no_grad():
        return float(np.mean((model(images).argmax(1) == labels).numpy())), seconds
