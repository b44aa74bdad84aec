"""The ordinary recipe that the CNN application has to beat, in plain torch."""

import copy
import time

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from onmar.pipeline.applications.cnn.modern.augmentation import augmented
from onmar.pipeline.datasets.splits import Fold

BATCH = 32
_CALIBRATION_IMAGES = 128


def network(channels: int, size: int, classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for block, width in enumerate((24, 48, 96)):
        layers += [
            nn.Conv2d(channels, width, 3, padding=1, bias=False),
            nn.MaxPool2d(2) if size // 2**block >= 4 else nn.Identity(),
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


def _augmented(images: Tensor, shift: int, flip: bool) -> Tensor:
    return augmented(images, shift, flip).contiguous(memory_format=torch.channels_last)


def _accuracy(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    with torch.no_grad():
        predicted = torch.cat([model.eval()(chunk) for chunk in images.split(64)]).argmax(1)
    return float(np.mean((predicted == labels).numpy()))


def train(fold: Fold, epochs: int, seed: int, shift: int, flip: bool) -> tuple[float, float]:
    """Test accuracy and CPU seconds. As in onmar, the result is the epoch whose averaged weights validate best."""
    torch.manual_seed(seed)
    images, labels = tensors(fold, "train")
    validation = tensors(fold, "validation")
    model = network(images.shape[1], min(images.shape[2:]), fold.classes)
    optimiser = torch.optim.AdamW(model.parameters(), 0.003, weight_decay=0.05, fused=True)
    batches = max(1, round(len(labels) / BATCH))
    steps = epochs * batches
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.15 * steps), (steps - step) / (0.85 * steps))
    )
    calibration = images[torch.randperm(len(labels))[:_CALIBRATION_IMAGES]]
    best, highest = model, 0.0
    start = time.process_time()
    for _ in range(epochs):
        average = copy.deepcopy(model)
        for number, batch in enumerate(torch.randperm(len(labels)).tensor_split(batches)):
            optimiser.zero_grad()
            logits = model(_augmented(images[batch], shift, flip))
            nn.functional.cross_entropy(logits, labels[batch], label_smoothing=0.1).backward()
            optimiser.step()
            schedule.step()
            for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
                mean.data.lerp_(weight.data, 2 / (number + 2))
        update_bn([calibration], average)
        accuracy = _accuracy(average, *validation)
        if accuracy >= highest:
            best, highest = average, accuracy
    seconds = time.process_time() - start
    return _accuracy(best, *tensors(fold, "test")), seconds
