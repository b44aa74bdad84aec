"""What the three kinds of CNN share: a timestep is an epoch, and a candidate's trial is its first few batches."""

import json
import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.application import Landscape, Raceable, Score, as_probabilities
from ...engine.evaluation import Kind
from ...engine.metrics import Metric
from ...engine.space import Design, design_text
from ...features import classification
from .. import neural
from ..neural import Tensors
from .network import is_learned
from .predictor import CnnPredictor
from .settings import CnnSettings

_TRIAL_IMAGES = 2000  # A candidate is scored on no more, or scoring it would cost more than training it.
_DESCRIBED_IMAGES = 400
_PIXELS_AT_ONCE = 50_000  # In a forward pass: few enough for the activations to stay in a core's cache.


@dataclass(frozen=True)
class State:
    design: Design | None = None
    weights: Tensors = field(default_factory=dict)
    memory: Tensors = field(default_factory=dict)  # The optimiser's.
    earlier: Tensors = field(default_factory=dict)  # The weights at the start of the last step, once inherited.
    kind: Kind = "step"  # What gave it.
    shrank: bool = False  # Whether the last step threw weights away.
    predictions: dict[Part, np.ndarray] = field(default_factory=dict)  # Kept once made.

    @property
    def is_trial(self) -> bool:
        return self.kind != "step"


class ImageClassifier(Raceable[State]):
    def __init__(self, settings: CnnSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        self.image = fold.dataset.inputs.shape[1:]  # Height, width and channels.
        self.feature_names = classification.names(fold.classes)
        self._settings = settings
        self._order = {part: rng.permutation(len(rows)) for part, rows in fold.rows.items()}  # For taking samples.
        self._labels = torch.tensor(fold.labels("train"), device=self.device)
        self._resident: dict[Part, Tensor] = {}
        sample = fold.inputs("train", self._order["train"][:1000]).reshape(-1, self.image[2])
        self._mean = torch.tensor(sample.mean(0), dtype=torch.float32, device=self.device)
        self._spread = torch.tensor(sample.std(0) + 1, dtype=torch.float32, device=self.device)
        # Left to itself, a network scored by balanced accuracy would learn never to say a rare class.
        sizes = torch.bincount(self._labels, minlength=fold.classes).clamp(min=1)
        self._class_weights = sizes.sum() / (fold.classes * sizes) if settings.metric == "balanced_accuracy" else None

    def start(self) -> State:
        return State()

    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        return self._train(state, design, rng, "step")

    def trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        return self._train(state, design, rng, "trial")

    def begin_trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        return self._train(state, design, rng, "begin_trial")

    def early_loss(self, begun: State, part: Part) -> float:
        which = neural.early_examples(self._order[part][:_TRIAL_IMAGES])
        labels = torch.tensor(self.fold.labels(part)[which], device=self.device)
        with torch.inference_mode():
            return functional.cross_entropy(self._logits_of(begun, part, which), labels, self._class_weights).item()

    def finish_trial(self, begun: State, design: Design, rng: np.random.Generator) -> State:
        return replace(self._train(begun, design, rng, "finish_trial"), shrank=begun.shrank)

    @abstractmethod
    def _train(self, state: State, design: Design, rng: np.random.Generator, kind: Kind) -> State:
        """On the batches that `_chosen` gives."""

    def _chosen(self, epoch: list[np.ndarray], kind: Kind) -> list[tuple[int, np.ndarray]]:
        return neural.numbered(epoch if kind == "step" else epoch[: self._settings.trial_batches], kind)

    @abstractmethod
    def logits(self, design: Design, weights: Tensors, images: Tensor) -> Tensor:
        """Outside training, for images as `prepared` gives them."""

    def as_predictor(self, state: State) -> CnnPredictor | None:
        if state.design is None:
            return None
        return CnnPredictor(self._settings, self.image, state.design, neural.to_arrays(**self._to_predict(state)))

    def _to_predict(self, state: State) -> dict[str, Tensors]:
        return {"weights": state.weights, "scaling": {"mean": self._mean, "spread": self._spread}}

    def predict(self, state: State, part: Part) -> np.ndarray:
        return self.predict_proba(state, part).argmax(axis=1)

    def predict_proba(self, state: State, part: Part) -> np.ndarray:
        if state.is_trial:
            return self._probabilities(state, part, np.arange(len(self._order[part])))
        return self._predictions(state, part)[np.argsort(self._order[part])]

    def score(self, state: State, part: Part) -> Score:
        labels = self.fold.labels(part)[self._scored(state, part)]
        score = Score.of(labels, self._predictions(state, part).argmax(axis=1))
        if state.is_trial and state.shrank:
            # Lost weights never come back, so a smaller network must win by a standard error, and not by noise.
            return Score(*(value - math.sqrt(value * (1 - value) / len(labels)) for value in score[:2]))
        return score

    def measure(self, state: State, part: Part, metric: Metric) -> float:
        if not state.is_trial:
            return super().measure(state, part, metric)
        labels = self.fold.labels(part)[self._scored(state, part)]
        probabilities = as_probabilities(self._predictions(state, part), (len(labels), self.fold.classes))
        value = metric.function(labels, probabilities if metric.needs == "probabilities" else probabilities.argmax(1))
        # The handicap is as in `score`. A loss varies between images by about as much as its mean.
        spread = math.sqrt(value * (1 - value)) if metric.is_share else abs(value)
        return value - metric.signed(spread / math.sqrt(len(labels))) if state.shrank else value

    def state_facts(self, state: State) -> Mapping[str, float]:
        return {"training_images": len(self._labels), "image_side": self.image[0], "weights": size_of(state.weights)}

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        if state.design is None:
            return {}
        sample = self._order["train"][: min(_DESCRIBED_IMAGES, max(32, len(self._labels) // 4))]
        predictions = {
            "train": (self.fold.targets("train")[sample], self._probabilities(state, "train", sample)),
            "held_out": (self.fold.targets(held_out)[self._order[held_out]], self._predictions(state, held_out)),
        }
        before = _learned_values(state.earlier)
        after = _learned_values(state.weights)
        return classification.describe(predictions, before, after, multi_label=False)

    def landscape(self, state: State, dimensions: int, rng: np.random.Generator) -> Landscape | None:
        """Scored on so few images that all its points together cost about half an epoch."""
        if state.design is None:
            return None
        count = min(256, max(8, len(self._labels) // self._settings.landscape_points))
        sample = rng.permutation(len(self._labels))[:count]
        design = state.design
        images = self.images("train", sample)
        labels = self._labels[sample]

        def accuracy(weights: Tensors) -> float:
            # The expected accuracy of drawing from the softmax. Plain accuracy on so few would mostly be flat.
            return self.logits(design, weights, images).softmax(1).gather(1, labels[:, None]).mean().item()

        return neural.between(state.earlier, state.weights, dimensions, accuracy)

    def save(self, state: State) -> dict[str, np.ndarray]:
        arrays = neural.to_arrays(weights=state.weights, memory=state.memory, earlier=state.earlier)
        if state.is_trial:  # A raced trial may be finished on another core.
            arrays["shrank"] = np.array(state.shrank)
        return arrays | {"design": np.array(design_text(state.design or {}))}

    def load(self, arrays: Mapping[str, np.ndarray]) -> State:
        return State(
            design=json.loads(arrays["design"].item()) or None,
            weights=neural.from_arrays(arrays, "weights", self.device),
            memory=neural.from_arrays(arrays, "memory", self.device),
            earlier=neural.from_arrays(arrays, "earlier", self.device),
            shrank=bool(arrays.get("shrank", False)),
        )

    def images(self, part: Part, which: np.ndarray) -> Tensor:
        """With channels last in memory. A CPU reads the node's one mapped copy; a GPU holds its own."""
        if self.device.type == "cpu":
            raw = torch.from_numpy(self.fold.inputs(part, which))
        else:
            if part not in self._resident:
                self._resident[part] = torch.from_numpy(self.fold.inputs(part)).to(self.device)
            raw = self._resident[part][which]
        return self.prepared(raw.float())

    def prepared(self, pixels: Tensor) -> Tensor:
        """From values up to 255, with the axes image, row, column and channel. It may change its argument."""
        return pixels.sub_(self._mean).div_(self._spread).permute(0, 3, 1, 2)

    def _scored(self, state: State, part: Part) -> np.ndarray:
        """A sample would hold too few of a rare class for a metric that weighs the classes alike."""
        sampled = state.is_trial and self._settings.metric in ("accuracy", "log_loss")
        return self._order[part][: _TRIAL_IMAGES if sampled else None]

    def _predictions(self, state: State, part: Part) -> np.ndarray:
        if part not in state.predictions:
            state.predictions[part] = self._probabilities(state, part, self._scored(state, part))
        return state.predictions[part]

    def _probabilities(self, state: State, part: Part, which: np.ndarray) -> np.ndarray:
        if state.design is None:  # The first timestep diverged.
            return np.full((len(which), self.fold.classes), 1 / self.fold.classes)
        with torch.inference_mode():
            return self._logits_of(state, part, which).softmax(1).nan_to_num().cpu().numpy()

    def _logits_of(self, state: State, part: Part, which: np.ndarray) -> Tensor:
        size = max(1, _PIXELS_AT_ONCE // (self.image[0] * self.image[1]))
        chunks = (which[at : at + size] for at in range(0, len(which), size))
        network = self._network_of(state)
        return torch.cat([network(self.images(part, chunk)) for chunk in chunks])

    def _network_of(self, state: State) -> Callable[[Tensor], Tensor]:
        assert state.design
        return partial(self.logits, state.design, state.weights)


def _learned_values(weights: Tensors) -> np.ndarray:
    return neural.flat({name: tensor for name, tensor in weights.items() if is_learned(name)}).cpu().numpy()


def size_of(weights: Tensors) -> int:
    return sum(tensor.numel() for tensor in weights.values())
