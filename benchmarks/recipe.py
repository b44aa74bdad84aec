"""The ordinary recipe that the CNN application has to beat, in plain torch."""

import time

import numpy as np
import torch
from torch import Tensor, nn

from onmar.pipeline.datasets.splits import Fold

BATCH = 32
_SHIFT = 2


def network(channels: int, classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for block, width in enumerate((24, 48, 96)):
        layers += [
            nn.Conv2d(channels, width, 3, padding=1, bias=False),
            nn.MaxPool2d(2),
            nn.BatchNorm2d(width),
            nn.ReLU(),
        ]
        if block:
            layers += [nn.Conv2d(width, width, 3, padding=1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
    head = nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(channels, classes)
    return nn.Sequential(*layers, *head).to(memory_format=torch.channels_last)


def tensors(fold: Fold, part: str) -> tuple[Tensor, Tensor]:
    train = fold.inputs("train")
    images = (fold.inputs(part) - train.mean(axis=(0, 1, 2))) / train.std(axis=(0, 1, 2))
    return torch.tensor(images, dtype=torch.float32).permute(0, 3, 1, 2), torch.tensor(fold.labels(part))


def _augmented(images: Tensor, flip: bool) -> Tensor:
    count, _, height, width = images.shape
    padded = nn.functional.pad(images, [_SHIFT] * 4, "reflect")
    corners = torch.randint(2 * _SHIFT + 1, (count, 2)).tolist()
    shifted = torch.stack(
        [each[:, y : y + height, x : x + width] for each, (y, x) in zip(padded, corners, strict=True)]
    )
    flipped = torch.where(torch.rand(count, 1, 1, 1) < 0.5 * flip, shifted.flip(3), shifted)
    return flipped.contiguous(memory_format=torch.channels_last)


def train(fold: Fold, epochs: int, seed: int, flip: bool = True) -> tuple[float, float]:
    """Test accuracy and CPU seconds."""
    torch.manual_seed(seed)
    images, labels = tensors(fold, "train")
    model = network(images.shape[1], fold.classes)
    optimiser = torch.optim.AdamW(model.parameters(), 0.003, weight_decay=0.05, fused=True)
    batches = max(1, round(len(labels) / BATCH))
    steps = epochs * batches
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.15 * steps), (steps - step) / (0.85 * steps))
    )
    start = time.process_time()
    for _ in range(epochs):
        for batch in torch.randperm(len(labels)).tensor_split(batches):
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                model(_augmented(images[batch], flip)), labels[batch], label_smoothing=0.1
            ).backward()
            optimiser.step()
            schedule.step()
    seconds = time.process_time() - start
    images, labels = tensors(fold, "test")
    with torch.no_grad():
        predicted = torch.cat([model.eval()(chunk) for chunk in images.split(64)]).argmax(1)
    return float(np.mean((predicted == labels).numpy())), seconds
