"""The CNN with `pretrained`: first a linear head on a backbone's cached features, then fine-tuning.

The head sees the mean output of each of the backbone's three stages. A state holds only the stages that were trained.
"""

from dataclasses import replace
from itertools import accumulate

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call
from torch.nn import functional

from ...backbones import STAGE_WIDTHS
from ...backbones.networks import load_backbone
from ...common.devices import fused_on, in_precision
from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.application import Landscape
from ...engine.evaluation import Kind
from ...engine.space import Design, Neighbourhood
from .. import neural
from ..neural import Tensors
from .classifier import ImageClassifier, State
from .predictor import squared
from .settings import CnnSettings

_HEAD = ("head.weight", "head.bias")
_STAGES = 3
_AT_ONCE = 8  # Images. On one core, larger batches fall out of the cache.
_MOST_REMEMBERED = 2**30  # Bytes of the frozen stages' outputs.
SPACE = Neighbourhood(
    {
        "depth": range(_STAGES + 1),
        "learning_rate": (3e-4, 1e-3, 3e-3, 1e-2),
        "weight_decay": (0.01, 0.1, 1.0, 10.0),
        "label_smoothing": (0.0, 0.1, 0.2),
        "crop": (0.5, 0.7, 1.0),
    },
    start={"depth": 1, "learning_rate": 3e-3, "weight_decay": 1.0, "label_smoothing": 0.1, "crop": 0.7},
)


class PretrainedCnn(ImageClassifier):
    space = SPACE

    def __init__(self, settings: CnnSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        (name,) = settings.backbones
        backbone = load_backbone(name, fold.dataset.weights[name], settings.resized_for(name))
        self._backbone = backbone.to(self.device).requires_grad_(False)
        self._stages = self._backbone.stages()
        self._cached = fold.dataset.extracted[name]
        self._widths = [0, *accumulate(STAGE_WIDTHS[name])]
        sample = self._cached_features("train", self._order["train"][:2000])
        self._centre = sample.mean(0)
        self._scale = sample.std(0) + 0.01 * sample.std(0).mean() + 1e-12
        self._remembered: dict[tuple[Part, int], Tensor] = {}

    def effective(self, state: State, design: Design) -> Design:
        if state.design and design["depth"]:
            return design
        return {"weight_decay": design["weight_decay"]}

    def prepared(self, pixels: Tensor) -> Tensor:
        return self._backbone.normalised(squared(pixels, self._settings.input_size))

    def logits(self, design: Design, weights: Tensors, images: Tensor) -> Tensor:
        return self._head(weights, torch.cat(self._from_stage(0, weights, images), 1))

    def _to_predict(self, state: State) -> dict[str, Tensors]:
        """The whole backbone, with its stages as they were trained."""
        trained = {
            id(each): state.weights.get(f"{index}-{name}", each)
            for index, stage in enumerate(self._stages)
            for name, each in stage.named_parameters()
        }
        published = self._backbone.network.state_dict(keep_vars=True)
        frozen = torch.tensor(self._widths[_first_trained(state.weights)])
        return {
            "weights": {name: state.weights[name] for name in _HEAD},
            "backbone": {name: trained.get(id(each), each) for name, each in published.items()},
            "scaling": {"mean": self._centre, "spread": self._scale, "frozen_features": frozen},
        }

    def landscape(self, state: State, dimensions: int, rng: np.random.Generator) -> Landscape | None:
        """Of the head alone, since every point would otherwise need the backbone."""
        if state.design is None:
            return None
        sample = rng.permutation(len(self._labels))[:64]
        features = self._features(state.weights, "train", sample)
        labels = self._labels[sample, None]
        before, after = ({name: weights[name] for name in _HEAD} for weights in (state.earlier, state.weights))
        return neural.between(
            before,
            after,
            dimensions,
            lambda head: self._head(head, features).softmax(1).gather(1, labels).mean().item(),
        )

    def _train(self, state: State, design: Design, rng: np.random.Generator, kind: Kind) -> State:
        if kind == "finish_trial" and not (design["depth"] and _first_trained(state.weights) < _STAGES):
            return replace(state, kind=kind, predictions={})  # Its beginning fitted the head, and that is all.
        depth = design["depth"] if state.design else 0
        earlier = self._untrained(_STAGES - depth) | state.weights
        trained = self._untrained(_STAGES - depth).keys()
        weights = {name: neural.copy_of(each).requires_grad_(name in trained) for name, each in earlier.items()}
        memory = state.memory
        if depth:
            memory = self._fine_tune(weights, memory, design, rng, kind)
        if not depth or kind == "step":  # A trial of a few batches must not pay for a pass over all images.
            self._fit_the_head(weights, design["weight_decay"])
        neural.check_finite(*weights.values())
        return State(design, {name: each.detach() for name, each in weights.items()}, memory, earlier, kind)

    def _untrained(self, first: int) -> Tensors:
        """The head, and the stages from that one on."""
        classes = self.fold.classes
        head = torch.zeros(classes, self._widths[-1], device=self.device), torch.zeros(classes, device=self.device)
        weights = dict(zip(_HEAD, head, strict=True))
        for index in range(first, _STAGES):
            weights |= {f"{index}-{name}": each.data for name, each in self._stages[index].named_parameters()}
        return weights

    def _fit_the_head(self, weights: Tensors, weight_decay: float) -> None:
        """Logistic regression, to convergence."""
        features = self._features(weights, "train", np.arange(len(self._labels)))
        optimiser = torch.optim.LBFGS([weights[name] for name in _HEAD], max_iter=60, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimiser.zero_grad()
            fit = functional.cross_entropy(self._head(weights, features), self._labels, self._class_weights)
            total = fit + weight_decay * weights["head.weight"].square().sum() / (2 * len(features))
            total.backward()
            return total

        optimiser.step(loss)

    def _fine_tune(
        self, weights: Tensors, memory: Tensors, design: Design, rng: np.random.Generator, kind: Kind
    ) -> Tensors:
        """Gives the optimiser's memory. Batch norm keeps its statistics, and the head stays as it is.

        The learning rate is relative to each tensor's size, since published weights differ tenfold in that.
        """
        trained = {name: each for name, each in weights.items() if each.requires_grad and name not in _HEAD}
        sizes = [float(each.detach().square().mean().sqrt()) for each in trained.values()]
        optimiser = torch.optim.Adam([{"params": [each]} for each in trained.values()], fused=fused_on(self.device))
        neural.restore(optimiser, trained, {key: each for key, each in memory.items() if key.split(":")[0] in trained})
        first = _first_trained(weights)
        batches = neural.batches(len(self._labels), self._settings.batch_size, rng)
        for number, batch in self._chosen(batches, kind):
            for group, size in zip(optimiser.param_groups, sizes, strict=True):
                group["lr"] = design["learning_rate"] * size * (1 - number / len(batches))
            maps = _window(self._inputs_of_stage(first, "train", batch), design["crop"], rng)
            with in_precision(self._settings.precision, self.device):
                later = self._from_stage(first, weights, maps)
            features = torch.cat([self._cached_features("train", batch)[:, : self._widths[first]], *later], 1)
            features = features - features.mean(0) + self._centre  # A crop shifts all features alike.
            optimiser.zero_grad()
            functional.cross_entropy(
                self._head(weights, features),
                self._labels[batch],
                self._class_weights,
                label_smoothing=design["label_smoothing"],
            ).backward()
            optimiser.step()
        return memory | neural.remember(optimiser, trained)

    def _logits_of(self, state: State, part: Part, which: np.ndarray) -> Tensor:
        return self._head(state.weights, self._features(state.weights, part, which))

    def _head(self, weights: Tensors, features: Tensor) -> Tensor:
        return functional.linear((features - self._centre) / self._scale, *(weights[name] for name in _HEAD))

    @torch.no_grad()
    def _features(self, weights: Tensors, part: Part, which: np.ndarray) -> Tensor:
        features = self._cached_features(part, which)
        first = _first_trained(weights)
        for start in range(0, len(which) if first < _STAGES else 0, _AT_ONCE):
            maps = self._inputs_of_stage(first, part, which[start : start + _AT_ONCE])
            later = torch.cat(self._from_stage(first, weights, maps), 1)
            features[start : start + _AT_ONCE, self._widths[first] :] = later
        return features

    def _cached_features(self, part: Part, which: np.ndarray) -> Tensor:
        return torch.tensor(np.asarray(self._cached[self.fold.rows[part][which]], np.float32), device=self.device)

    def _from_stage(self, first: int, weights: Tensors, maps: Tensor) -> list[Tensor]:
        """The mean output of that stage and of each later one."""
        features = []
        for index in range(first, _STAGES):
            own = {name[2:]: each for name, each in weights.items() if name.startswith(f"{index}-")}
            maps = functional_call(self._stages[index], own, maps)
            features.append(maps.float().mean((2, 3)))
        return features

    @torch.no_grad()
    def _inputs_of_stage(self, stage: int, part: Part, which: np.ndarray) -> Tensor:
        """Those of the last stage are remembered while there is room. Each is computed alone, so that no value
        depends on which batch first asked for it."""
        if not stage:
            return self.images(part, which)
        found = []
        for row in which.tolist():
            is_last = stage == _STAGES - 1
            maps = self._remembered.get((part, row)) if is_last else None
            if maps is None:
                maps = torch.nn.Sequential(*self._stages[:stage])(self.images(part, np.array([row])))
                if is_last and len(self._remembered) * maps.nbytes < _MOST_REMEMBERED:
                    self._remembered[part, row] = maps
            found.append(maps)
        return torch.cat(found).contiguous(memory_format=torch.channels_last)


def _first_trained(weights: Tensors) -> int:
    return min((int(name[0]) for name in weights if name not in _HEAD), default=_STAGES)


def _window(maps: Tensor, share: float, rng: np.random.Generator) -> Tensor:
    """A random square. Inception's layers have no padding, so the smallest maps stay whole."""
    whole = maps.shape[2]
    side = max(round(share * whole), min(whole, 75 if maps.shape[1] == 3 else 7))
    top, left = rng.integers(whole - side + 1, size=2)
    return maps[:, :, top : top + side, left : left + side]
