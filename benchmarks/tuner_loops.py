"""Fourteen small training loops. The rule of `Tuner` was developed on seven, and the other seven are held out."""

import argparse
import gzip
import inspect
import io
import typing
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any, Protocol

import arff
import numpy as np
import pandas as pd
import torch
import xgboost
from PIL import Image
from sklearn.datasets import make_classification
from torch import Tensor, nn

from onmar.pipeline import Interval

from .harness import shared_data

Data = tuple[Tensor, Tensor]  # The inputs and the targets, shuffled.
FASHION = Path("/usr/share/datasets/fashion-mnist")
CONTEXT = 16  # Characters.

_DROPOUT = {"dropout": Interval(0, 0.6)}
ADAMW = {"rate": Interval(1e-5, 0.1, log=True), "decay": Interval(1e-4, 3, log=True)} | _DROPOUT
SGD = {"rate": Interval(1e-4, 1, log=True), "decay": Interval(1e-6, 0.03, log=True), "momentum": [0.8, 0.9, 0.95]}
SGD |= _DROPOUT
NOISE = {"noise": Interval(0, 1)}
TREES = {
    "rate": Interval(0.003, 1, log=True),
    "max_depth": Interval(2, 10, integer=True),
    "min_child_weight": Interval(0.1, 100, log=True),
    "subsample": Interval(0.3, 1),
    "colsample_bynode": Interval(0.1, 1),
}
USUAL_ADAMW = {"rate": 0.001, "decay": 0.01, "dropout": 0.1}
USUAL_SGD = {"rate": 0.03, "decay": 0.0005, "momentum": 0.9, "dropout": 0.1}
USUAL_TREES = {"rate": 0.1, "max_depth": 6, "min_child_weight": 1, "subsample": 0.8, "colsample_bynode": 0.8}


class TrainingLoop(Protocol):
    space: dict[str, Any]
    start: dict[str, Any]

    def first(self, seed: int) -> Any: ...

    def step(self, state: Any, design: dict[str, Any]) -> Any: ...

    def score(self, state: Any) -> float: ...

    def test(self, state: Any) -> float: ...


@dataclass
class Network:
    """The rows are in the order train, validation, test. A step is some batches of random training rows."""

    data: Data
    sizes: tuple[int, int]  # Of train and validation.
    make: Callable[[], nn.Module]
    space: dict[str, Any]
    start: dict[str, Any]
    batches: int = 8
    batch: int = 64

    def first(self, seed: int) -> Any:
        torch.manual_seed(seed)
        model = self.make()
        if "momentum" in self.space:
            return model, torch.optim.SGD(model.parameters(), momentum=0.9, fused=True)
        return model, torch.optim.AdamW(model.parameters(), fused=True)

    def step(self, state: Any, design: dict[str, Any]) -> Any:
        model, optimiser = state
        for layer in model.train().modules():
            if isinstance(layer, nn.Dropout):
                layer.p = design["dropout"]
        optimiser.param_groups[0].update(lr=design["rate"], weight_decay=design["decay"])
        if "momentum" in design:
            optimiser.param_groups[0]["momentum"] = design["momentum"]
        for rows in torch.randperm(self.sizes[0]).split(self.batch)[: self.batches]:
            inputs, targets = (each[rows] for each in self.data)
            if "noise" in design:
                inputs = inputs + design["noise"] * torch.randn_like(inputs)
            optimiser.zero_grad()
            _loss(model(inputs), targets).backward()
            optimiser.step()
        return state

    def score(self, state: Any) -> float:
        return self._measure(state, slice(self.sizes[0], sum(self.sizes)))

    def test(self, state: Any) -> float:
        return self._measure(state, slice(sum(self.sizes), None))

    @torch.no_grad()
    def _measure(self, state: Any, rows: slice) -> float:
        return _loss(state[0].eval()(self.data[0][rows]), self.data[1][rows]).item()


def _loss(outputs: Tensor, targets: Tensor) -> Tensor:
    if targets.is_floating_point():
        return nn.functional.mse_loss(outputs[:, 0], targets)
    return nn.functional.cross_entropy(outputs.flatten(0, -2), targets.flatten())


class Boosting:
    """A step adds two of XGBoost's trees. The state is every row's margin, which is all that later trees need."""

    space, start = TREES, USUAL_TREES

    def __init__(self, data: Data, sizes: tuple[int, int]) -> None:
        self.inputs, self.targets, self.sizes = data[0].numpy(), data[1].float(), sizes
        self.is_regression = data[1].is_floating_point()
        self.train = xgboost.QuantileDMatrix(self.inputs[: sizes[0]], self.targets[: sizes[0]], max_bin=32, nthread=1)

    def first(self, seed: int) -> Any:
        return np.zeros(len(self.inputs), np.float32)

    def step(self, state: Any, design: dict[str, Any]) -> Any:
        objective = "reg:squarederror" if self.is_regression else "binary:logistic"
        keys = {gene.replace("rate", "eta"): value for gene, value in design.items()}
        keys |= {"objective": objective, "max_bin": 32, "nthread": 1, "seed": int(torch.randint(2**30, ()))}
        self.train.set_base_margin(state[: self.sizes[0]])
        trees = xgboost.train(keys, self.train, 2)
        return trees.inplace_predict(self.inputs, predict_type="margin", base_margin=state)

    def score(self, state: Any) -> float:
        return self._measure(state, slice(self.sizes[0], sum(self.sizes)))

    def test(self, state: Any) -> float:
        return self._measure(state, slice(sum(self.sizes), None))

    def _measure(self, state: Any, rows: slice) -> float:
        loss = nn.functional.mse_loss if self.is_regression else nn.functional.binary_cross_entropy_with_logits
        return loss(torch.tensor(state[rows]), self.targets[rows]).item()


class Transformer(nn.Module):
    """One causal block that predicts each next character."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.characters = nn.Embedding(96, width)
        self.places = nn.Parameter(torch.randn(CONTEXT, width))
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.mix = nn.Sequential(nn.Linear(width, width), nn.Dropout())
        self.feed = nn.Sequential(nn.LayerNorm(width), *perceptron(width, 2 * width, width))
        self.out = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 96))

    def forward(self, text: Tensor) -> Tensor:
        hidden = self.characters(text) + self.places
        parts = self.project(hidden).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(*parts, is_causal=True)
        hidden = hidden + self.mix(attended.transpose(1, 2).flatten(2))
        return self.out(hidden + self.feed(hidden))


def perceptron(*widths: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(), nn.Dropout()]
    return nn.Sequential(*layers, nn.Linear(*widths[-2:]))


def convolutional(channels: int) -> nn.Sequential:
    """For images of 13 to 16 pixels a side."""
    first = nn.Conv2d(channels, 8, 3, stride=2, padding=1), nn.ReLU()
    second = nn.Conv2d(8, 16, 3, stride=2, padding=1), nn.ReLU()
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Dropout(), nn.Linear(256, 10))


def _shuffled(inputs: Tensor, targets: Tensor, most: int) -> Data:
    rows = torch.tensor(np.random.default_rng(0).permutation(len(targets))[:most])
    return inputs[rows], targets[rows]


def _table(name: str, most: int = 8000) -> Data:
    with shared_data(name).open() as file:
        frame = pd.DataFrame(arff.load(file)["data"])
    last = frame.pop(frame.columns[-1])
    frame = frame.loc[:, [each.dtype.kind == "f" or 1 < each.nunique() < 20 for _, each in frame.items()]]
    columns = torch.tensor(pd.get_dummies(frame).to_numpy(np.float32))
    columns = ((columns - columns.mean(0)) / (columns.std(0) + 1e-6)).clamp(-5, 5)
    if "regression" in name:
        return _shuffled(columns, torch.tensor(((last - last.mean()) / last.std()).to_numpy(np.float32)), most)
    return _shuffled(columns, torch.tensor(pd.factorize(last)[0]), most)


def _halved(images: np.ndarray, labels: np.ndarray) -> Data:
    pixels = nn.functional.avg_pool2d(torch.tensor(images).float(), 2)
    return _shuffled((pixels - pixels.mean()) / pixels.std(), torch.tensor(labels).long(), len(labels))


def _fashion(flat: bool) -> Data:
    images, labels = (
        np.frombuffer(gzip.decompress((FASHION / f"t10k-{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)
        for name, header in (("images-idx3", 16), ("labels-idx1", 8))
    )
    inputs, targets = _halved(images.reshape(-1, 1, 28, 28), labels)
    return inputs.flatten(1) if flat else inputs, targets


def _cifar() -> Data:
    with zipfile.ZipFile(shared_data("cifar10/cifar10-test-5000.zip")) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith((".png", ".jpg")))
        images = np.stack([Image.open(io.BytesIO(archive.read(name))) for name in names])
    return _halved(images.transpose(0, 3, 1, 2), pd.factorize(np.array([Path(name).parent.name for name in names]))[0])


def _characters(text: str) -> Data:
    codes = torch.tensor([min(ord(each) - 32, 95) for each in " ".join(text.split())])
    pieces = codes.unfold(0, CONTEXT + 1, CONTEXT + 1)
    return _shuffled(pieces[:, :-1], pieces[:, 1:], 8000)


def _noisy_labels() -> Data:
    inputs, labels = make_classification(5000, 40, n_informative=8, n_classes=4, flip_y=0.1, random_state=0)
    return torch.tensor(inputs / inputs.std(0)).float(), torch.tensor(labels)


def _on_a_table(name: str, sizes: tuple[int, int], width: int, space: dict[str, Any], start: dict[str, Any]) -> Network:
    inputs, targets = _table(name)
    outputs = 1 if targets.is_floating_point() else int(targets.max()) + 1
    return Network((inputs, targets), sizes, lambda: perceptron(inputs.shape[1], width, width, outputs), space, start)


_NOISY = ADAMW | NOISE, USUAL_ADAMW | {"noise": 0}
DEVELOPMENT: dict[str, Callable[[], TrainingLoop]] = {
    "Fashion-MNIST, perceptron, AdamW, overfits": lambda: Network(
        _fashion(flat=True), (512, 1000), lambda: perceptron(196, 96, 10), *_NOISY
    ),
    "house prices, perceptron, AdamW": lambda: _on_a_table(
        "tables/regression/cal.housing.arff", (3000, 1500), 48, ADAMW, USUAL_ADAMW
    ),
    "Fashion-MNIST, CNN, SGD": lambda: Network(
        _fashion(flat=False), (6000, 600), lambda: convolutional(1), SGD, USUAL_SGD, 6, 32
    ),
    "English, transformer, AdamW, far from converged": lambda: Network(
        _characters(" ".join(topics.values())), (6000, 128), lambda: Transformer(32, 2), ADAMW, USUAL_ADAMW, 4, 16
    ),
    "spam, boosting": lambda: Boosting(_table("tables/classification/spambase.arff"), (1000, 1200)),
    "pen digits, SGD, poor start: rate too low": lambda: _on_a_table(
        "uci/pendigits.arff", (1500, 1500), 48, SGD, USUAL_SGD | {"rate": 0.001}
    ),
    "generated table with wrong labels, AdamW, overfits": lambda: Network(
        _noisy_labels(), (1000, 1500), lambda: perceptron(40, 128, 4), *_NOISY, 6
    ),
}
HELD_OUT: dict[str, Callable[[], TrainingLoop]] = {
    "splice sites, perceptron, AdamW, overfits": lambda: _on_a_table(
        "tables/classification/splice.arff", (512, 1000), 48, *_NOISY
    ),
    "robot arm, perceptron, SGD": lambda: _on_a_table(
        "tables/regression/kin8nm.arff", (3000, 1500), 48, SGD, USUAL_SGD
    ),
    "CIFAR-10, CNN, AdamW": lambda: Network(_cifar(), (2500, 600), lambda: convolutional(3), ADAMW, USUAL_ADAMW, 6, 32),
    "Python, transformer, AdamW, far from converged": lambda: Network(
        _characters(inspect.getsource(argparse) + inspect.getsource(typing)),
        (6000, 128),
        lambda: Transformer(32, 4),
        ADAMW,
        USUAL_ADAMW,
        4,
        16,
    ),
    "elevators, boosting": lambda: Boosting(_table("tables/regression/elevators.arff", 6000), (1500, 1500)),
    "optical digits, AdamW, poor start: rate and dropout too high": lambda: _on_a_table(
        "tables/classification/optdigits.arff", (1500, 1500), 48, ADAMW, USUAL_ADAMW | {"rate": 0.05, "dropout": 0.5}
    ),
    "computer load, perceptron, SGD, few rows": lambda: _on_a_table(
        "tables/regression/cpu.small.arff", (384, 1500), 64, SGD, USUAL_SGD
    ),
}


@cache
def loop_named(name: str) -> TrainingLoop:
    return (DEVELOPMENT | HELD_OUT)[name]()
