"""The modern CNN's epoch.

A high learning rate looks worse after one epoch than it turns out in the end, so a greedy search would lower it too
soon. A state is therefore judged by the average of the epoch's weights, which shows about what annealing would give.
Training goes on from the last weights, which the state keeps in its memory.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ....common.devices import in_precision
from ....datasets.splits import Fold
from ....engine.evaluation import Kind
from ....engine.space import Design
from ... import neural
from ...neural import Tensors
from ..classifier import ImageClassifier, State, size_of
from ..network import is_learned
from ..settings import CnnSettings
from .augmentation import augmented
from .genes import looks_alike_in_a_mirror, space_for
from .network import WHITENING, carried_over, forward, initial_weights
from .optimiser import Optimiser

LAST = ":last"  # After a weight's name in the memory.
_EPOCHS = "epochs"
_FEWEST_BATCHES = 6  # In an epoch, where the data allows batches of 16.
_CALIBRATION_IMAGES = 128
_PIXELS_STUDIED = 2_000_000


class ModernCnn(ImageClassifier):
    def __init__(self, settings: CnnSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        pixels = self.image[0] * self.image[1]
        sample = self._order["train"][: max(200, _PIXELS_STUDIED // pixels)]
        flip = looks_alike_in_a_mirror(fold.inputs("train", sample), fold.labels("train")[sample])
        self.space = space_for(self.image, settings.multiply_adds_per_pixel * pixels, flip)
        self._batch_size = min(settings.batch_size, max(16, len(self._labels) // _FEWEST_BATCHES))

    def logits(self, design: Design, weights: Tensors, images: Tensor) -> Tensor:
        return forward(self.image, design, weights, images)

    def _train(self, state: State, design: Design, rng: np.random.Generator, kind: Kind) -> State:
        goes_on = kind == "finish_trial"  # Within the epoch that the state has begun.
        epochs = int(state.memory.get(_EPOCHS, 0)) - goes_on
        batches = neural.batches(len(self._labels), self._batch_size, rng)
        steps = max(self._settings.timesteps, epochs + 1) * len(batches)
        rate = 0.25 * min(1, (100 / steps) ** 0.4)  # A long run needs smaller steps.
        with neural.seeded(rng, self.device):
            earlier, memory = self._inherited(state, design)
            weights = {
                name: neural.copy_of(tensor).requires_grad_(is_learned(name) and name != WHITENING)
                for name, tensor in earlier.items()
            }
            average = {name: neural.copy_of(each) for name, each in (state.weights if goes_on else earlier).items()}
            optimiser = Optimiser(weights, memory, rate, design["weight_decay"])
            for number, batch in self._chosen(batches, kind):
                self._loss(design, weights, batch).backward()
                optimiser.step(design["learning_rate_factor"] * (1 - (epochs * len(batches) + number) / steps))
                for name, tensor in weights.items():  # Later steps count for more.
                    average[name].lerp_(tensor.detach(), 2 / (number + 2))
            self.calibrate(design, average, is_early=kind == "begin_trial")
        neural.check_finite(*weights.values(), *average.values())
        last = {name + LAST: tensor.detach() for name, tensor in weights.items()}
        return State(
            design=design,
            weights=average,
            memory=optimiser.remember() | last | {_EPOCHS: torch.tensor(epochs + 1)},
            earlier=earlier,
            kind=kind,
            shrank=size_of(average) < size_of(state.weights),
        )

    def _loss(self, design: Design, weights: Tensors, batch: np.ndarray) -> Tensor:
        images = augmented(self.images("train", batch), design["shift"], design["flip"])
        with in_precision(self._settings.precision, self.device):
            logits = forward(self.image, design, weights, images, momentum=0.3)
        return functional.cross_entropy(
            logits.float(), self._labels[batch], self._class_weights, label_smoothing=design["label_smoothing"]
        )

    @torch.no_grad()
    def calibrate(self, design: Design, weights: Tensors, is_early: bool = False) -> None:
        """Averaged weights need batch norm statistics of their own."""
        sample = self._order["train"][: max(_CALIBRATION_IMAGES, min(1024, len(self._labels) // 16))]
        if is_early:
            sample = neural.early_examples(sample)
        for number, chunk in enumerate(np.array_split(sample, max(1, len(sample) // _CALIBRATION_IMAGES))):
            forward(self.image, design, weights, self.images("train", chunk), momentum=1 / (number + 1))

    def _inherited(self, state: State, design: Design) -> tuple[Tensors, Tensors]:
        """The weights to start from, and the optimiser's memory of those that keep their shape."""
        last = {name: state.memory[name + LAST] for name in state.weights}
        weights = last
        if not state.design or any(state.design[gene] != design[gene] for gene in ("width", "depth")):
            images = self.images("train", self._order["train"][:_CALIBRATION_IMAGES])
            weights = initial_weights(design, images, self.fold.classes)
            weights = carried_over(last, weights) if last else weights
        kept = {name for name in last.keys() & weights.keys() if last[name].shape == weights[name].shape}
        memory = {key: each for key, each in state.memory.items() if not key.endswith(LAST)}
        return weights, {key: each for key, each in memory.items() if key.partition(":")[0] in kept}
