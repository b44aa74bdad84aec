"""The CNN with `training = "plain"`: the paper's search over all layers, from a random network."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...datasets.splits import Fold
from ...engine.evaluation import Kind
from ...engine.space import Design
from .. import neural
from ..neural import Tensors
from . import quick
from .classifier import ImageClassifier, State, size_of
from .genes import LAYER_GENES, CnnSpace
from .inheritance import Ancestor, ancestor_of, inherit
from .network import OPTIMISERS, forward, is_learned, stages
from .settings import CnnSettings

_CALIBRATION_IMAGES = 64
_RACED = ("begin_trial", "finish_trial")


class Cnn(ImageClassifier):
    space: CnnSpace

    def __init__(self, settings: CnnSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        height, width, _ = self.image
        self.space = CnnSpace(self.image, fold.classes, settings.multiply_adds_per_pixel * height * width)
        self._ancestor: Ancestor | None = None

    def logits(self, design: Design, weights: Tensors, images: Tensor) -> Tensor:
        return forward(stages(design), weights, images)

    def inherited(self, state: State, design: Design) -> Tensors:
        """The weights that `design` starts from. Draws from torch's generator."""
        if state.design and _architecture(state.design) == _architecture(design):
            return state.weights
        with torch.no_grad():
            if self._ancestor is None or self._ancestor.weights is not state.weights:
                images = self.images("train", self._order["train"][: _CALIBRATION_IMAGES if state.design else 1])
                self._ancestor = ancestor_of(state.design, state.weights, images)
            return inherit(self._ancestor, design, self.fold.classes)

    def _network_of(self, state: State) -> Callable[[Tensor], Tensor]:
        if state.design and state.kind in _RACED:
            return partial(quick.forward, *quick.folded(stages(state.design), state.weights))
        return super()._network_of(state)

    def _train(self, state: State, design: Design, rng: np.random.Generator, kind: Kind) -> State:
        with neural.seeded(rng, self.device):
            earlier = self.inherited(state, design)
            weights = {
                name: neural.copy_of(tensor).requires_grad_(is_learned(name)) for name, tensor in earlier.items()
            }
            make, rate = OPTIMISERS[design["optimiser"]]
            learned = [tensor for tensor in weights.values() if tensor.requires_grad]
            optimiser = make(learned, lr=rate * design["learning_rate_factor"])
            if state.design and state.design["optimiser"] == design["optimiser"]:
                neural.restore(optimiser, weights, _still_valid(state, earlier))
            network = stages(design)
            through = quick.forward if kind in _RACED else forward
            for number, batch in self._chosen(neural.batches(len(self._labels), self._settings.batch_size, rng), kind):
                logits = through(network, weights, self.images("train", batch), number)
                optimiser.zero_grad()
                functional.cross_entropy(logits, self._labels[batch], self._class_weights).backward()
                optimiser.step()
        neural.check_finite(*weights.values())
        trained = {name: tensor.detach() for name, tensor in weights.items()}
        return State(
            design=design,
            weights=trained,
            memory=neural.remember(optimiser, weights),
            earlier=earlier,
            kind=kind,
            shrank=size_of(trained) < size_of(state.weights),
        )


def _architecture(design: Design) -> list[object]:
    return [[{**layer, "dropout": 0} for layer in design[stack]] for stack in LAYER_GENES]


def _still_valid(state: State, inherited: Tensors) -> Tensors:
    """The optimiser's memory of each tensor that came through unchanged, under the name that it has now."""
    if inherited is state.weights:
        return state.memory
    kept: Tensors = {}
    for name, tensor in inherited.items():
        part = name.partition(".")[2]
        twins = (old for old in (name, *state.weights) if old in state.weights and old.endswith(f".{part}"))
        if twin := next((old for old in twins if torch.equal(state.weights[old], tensor)), None):
            kept |= {
                name + key.removeprefix(twin): value
                for key, value in state.memory.items()
                if key.startswith(f"{twin}:")
            }
    return kept
