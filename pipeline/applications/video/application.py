"""The video application: a temporal segment network on keyframes. A timestep is an epoch."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
import torch
from sklearn.metrics import average_precision_score
from torch import Tensor
from torch.nn import functional

from ...backbones.networks import Backbone, load_backbone
from ...config.settings import Part
from ...datasets.splits import Fold
from ...engine.application import Landscape, Raceable, Score
from ...engine.evaluation import Kind
from ...engine.space import Chromosome, Design, Interval, design_text
from ...features import classification
from .. import neural
from ..neural import Tensors
from .consensus import CONSENSUS, WEIGHTS
from .keyframes import KEYFRAMES, METHODS
from .network import FRAMES_AT_ONCE, HEAD, clip_scores, probabilities_from, segment_features
from .pools import Pools
from .predictor import VideoPredictor
from .settings import VideoSettings

_BACKBONE_RATE = 0.1  # Of the head's learning rate, when fine-tuning.
_DESCRIBED_CLIPS = 400


def chromosome(backbones: list[str]) -> Chromosome:
    """The paper's Table 2."""
    return Chromosome(
        {
            "keyframes": KEYFRAMES,
            "segments": range(2, 11),
            "backbone": backbones,
            "consensus": tuple(CONSENSUS),
            "learning_rate": Interval(0.0009, 0.01),
            "dropout": Interval(0.4, 0.65),
            "gradient_clipping": Interval(1.0, 20.0),
        }
    )


@dataclass(frozen=True)
class State:
    design: Design | None = None
    # For each backbone used so far: its head, and its own weights if it is fine-tuned. Then the optimiser's memory.
    weights: dict[str, Tensors] = field(default_factory=dict)
    memory: dict[str, Tensors] = field(default_factory=dict)
    earlier: Tensors = field(default_factory=dict)  # The design's head at the start of the last step.
    predictions: dict[Part, np.ndarray] = field(default_factory=dict)  # Kept once made.


class Video(Raceable[State]):
    def __init__(self, settings: VideoSettings, fold: Fold, rng: np.random.Generator) -> None:
        super().__init__(settings, fold, rng)
        self.space = chromosome(settings.backbones)
        self.feature_names = classification.names(fold.classes)
        self._settings = settings
        self._pools = Pools(fold, rng)
        self._multi_label = fold.dataset.targets is not None
        self._targets = torch.tensor(fold.targets("train"), dtype=torch.float32, device=self.device)
        self._sample = rng.permutation(len(self._targets))
        self._order = {part: rng.permutation(len(rows)) for part, rows in fold.rows.items()}  # For taking samples.
        self._backbones: dict[str, Backbone] = {}

    def start(self) -> State:
        return State()

    def step(self, state: State, design: Design, rng: np.random.Generator) -> State:
        return self._train(state, design, rng, "step")

    def trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        return self._train(state, design, rng, "trial")

    def begin_trial(self, state: State, design: Design, rng: np.random.Generator) -> State:
        return self._train(state, design, rng, "begin_trial")

    def early_loss(self, begun: State, part: Part) -> float:
        clips = neural.early_examples(self._order[part])
        targets = torch.tensor(self.fold.targets(part)[clips], dtype=torch.float32, device=self.device)
        return self._loss(self._logits(begun, part, clips), targets).item() / len(clips)

    def finish_trial(self, begun: State, design: Design, rng: np.random.Generator) -> State:
        return self._train(begun, design, rng, "finish_trial")

    def _train(self, state: State, design: Design, rng: np.random.Generator, kind: Kind) -> State:
        backbone = design["backbone"]
        rate = design["learning_rate"]
        with neural.seeded(rng, self.device):
            start = state.weights.get(backbone) or self._fresh(backbone)
            weights = {name: neural.copy_of(tensor).requires_grad_() for name, tensor in start.items()}
            body = [tensor for name, tensor in weights.items() if name not in HEAD]
            groups = [{"params": list(_head(weights).values())}, {"params": body, "lr": _BACKBONE_RATE * rate}]
            optimiser = torch.optim.SGD(groups, rate, momentum=0.9)
            neural.restore(optimiser, weights, state.memory.get(backbone, {}))
            for batch in self._batches(rng, kind):
                optimiser.zero_grad()
                for clips in self._chunks(batch, design):
                    features = dropout(self._features(design, weights, "train", clips), design["dropout"], rng)
                    loss = self._loss(clip_scores(design, weights, features), self._targets[clips])
                    (loss / len(batch)).backward()
                torch.nn.utils.clip_grad_norm_(weights.values(), design["gradient_clipping"])
                optimiser.step()
        neural.check_finite(*weights.values())
        trained = {name: tensor.detach() for name, tensor in weights.items()}
        memory = neural.remember(optimiser, weights)
        return State(design, state.weights | {backbone: trained}, state.memory | {backbone: memory}, _head(start))

    def _batches(self, rng: np.random.Generator, kind: Kind) -> Iterator[np.ndarray]:
        """Dropout draws from `rng` too, so the two parts of a raced trial draw all of their batches first."""
        count = 1 if kind == "step" else self._settings.trial_epochs
        epochs = (neural.batches(len(self._targets), self._settings.batch_size, rng) for _ in range(count))
        batches = chain.from_iterable(epochs)
        if kind in ("step", "trial"):
            return batches
        return (batch for _, batch in neural.numbered(list(batches), kind))

    def predict(self, state: State, part: Part) -> np.ndarray:
        return self._predictions(state, part).argmax(axis=1)

    def predict_proba(self, state: State, part: Part) -> np.ndarray:
        return self._predictions(state, part)

    def as_predictor(self, state: State) -> VideoPredictor | None:
        if (design := state.design) is None:
            return None
        backbone = design["backbone"]
        mean, spread = self._pools.scale(backbone)
        arrays = neural.to_arrays(weights=state.weights[backbone]) | {"mean": mean, "spread": np.array(spread)}
        if design["keyframes"] not in METHODS:
            arrays |= neural.to_arrays(smart=self._pools.scorer(backbone).tensors())
        return VideoPredictor(self._settings, self.fold.dataset, design, arrays)

    def score(self, state: State, part: Part) -> Score:
        """With several true genres, the top one is right if it is among them."""
        if not self._multi_label:
            return super().score(state, part)
        targets = self.fold.targets(part)
        probabilities = self._predictions(state, part)
        right = targets[np.arange(len(targets)), probabilities.argmax(axis=1)]
        by_genre = [right[genre].mean() for genre in targets.T if genre.any()]
        precision = average_precision_score(targets, probabilities, average="micro")
        return Score(float(right.mean()), float(np.mean(by_genre)), float(precision))

    def meta_features(self, state: State, held_out: Part, rng: np.random.Generator) -> Mapping[str, float]:
        if state.design is None:
            return {}
        sample = self._sample[:_DESCRIBED_CLIPS]
        predictions = {
            "train": (self.fold.targets("train")[sample], self._probabilities(state, "train", sample)),
            "held_out": (self.fold.targets(held_out), self._predictions(state, held_out)),
        }
        before = neural.flat(state.earlier).cpu().numpy()
        after = neural.flat(_head(state.weights[state.design["backbone"]])).cpu().numpy()
        return classification.describe(predictions, before, after, self._multi_label)

    def landscape(self, state: State, dimensions: int, rng: np.random.Generator) -> Landscape | None:
        """Of the head alone, also when the backbone is fine-tuned."""
        if (design := state.design) is None:
            return None
        clips = rng.permutation(len(self._targets))[:64]
        weights = state.weights[design["backbone"]]
        with torch.no_grad():
            features = torch.cat(
                [self._features(design, weights, "train", chunk) for chunk in self._chunks(clips, design)]
            )
        targets = self._targets[clips]

        def accuracy(head: Tensors) -> float:  # Expected, as the CNN's is.
            return (clip_scores(design, head, features).softmax(1) * targets).sum(1).mean().item()

        return neural.between(state.earlier, _head(weights), dimensions, accuracy)

    def save(self, state: State) -> dict[str, np.ndarray]:
        groups = {f"weights-{name}": tensors for name, tensors in state.weights.items()}
        groups |= {f"memory-{name}": tensors for name, tensors in state.memory.items()}
        return neural.to_arrays(earlier=state.earlier, **groups) | {"design": np.array(design_text(state.design or {}))}

    def load(self, arrays: Mapping[str, np.ndarray]) -> State:
        def by_backbone(kind: str) -> dict[str, Tensors]:
            names = self._settings.backbones
            groups = {name: neural.from_arrays(arrays, f"{kind}-{name}", self.device) for name in names}
            return {name: tensors for name, tensors in groups.items() if tensors}

        design = json.loads(arrays["design"].item()) or None
        earlier = neural.from_arrays(arrays, "earlier", self.device)
        return State(design, by_backbone("weights"), by_backbone("memory"), earlier)

    def _fresh(self, backbone: str) -> Tensors:
        classes = self.fold.classes
        width = self.fold.dataset.extracted[backbone].shape[2]
        head = 0.001 * torch.randn(classes, width), torch.zeros(classes), torch.zeros(WEIGHTS)
        body = dict(self._backbone(backbone).named_parameters()) if self._settings.finetune else {}
        return {name: tensor.to(self.device) for name, tensor in zip(HEAD, head, strict=True)} | body

    def _backbone(self, name: str) -> Backbone:
        if name not in self._backbones:
            backbone = load_backbone(name, self.fold.dataset.weights[name], self._settings.resized_for(name))
            self._backbones[name] = backbone.to(self.device)
        return self._backbones[name]

    def _chunks(self, clips: np.ndarray, design: Design) -> list[np.ndarray]:
        size = FRAMES_AT_ONCE[self._settings.finetune] // design["segments"]
        return [clips[start : start + size] for start in range(0, len(clips), size)]

    def _features(self, design: Design, weights: Tensors, part: Part, clips: np.ndarray) -> Tensor:
        name = design["backbone"]
        finetune = self._settings.finetune
        found = self._pools.at_keyframes("frames" if finetune else name, design, part, clips)
        backbone = self._backbone(name) if finetune else None
        return segment_features(torch.from_numpy(found).to(self.device), backbone, weights, *self._pools.scale(name))

    def _loss(self, scores: Tensor, targets: Tensor) -> Tensor:
        loss = functional.binary_cross_entropy_with_logits if self._multi_label else functional.cross_entropy
        return loss(scores, targets, reduction="sum")

    def _predictions(self, state: State, part: Part) -> np.ndarray:
        if part not in state.predictions:
            state.predictions[part] = self._probabilities(state, part, np.arange(len(self.fold.rows[part])))
        return state.predictions[part]

    def _probabilities(self, state: State, part: Part, clips: np.ndarray) -> np.ndarray:
        if state.design is None:  # The first timestep diverged.
            return np.full((len(clips), self.fold.classes), 1 / self.fold.classes)
        return probabilities_from(self._logits(state, part, clips), self._multi_label)

    @torch.no_grad()
    def _logits(self, state: State, part: Part, clips: np.ndarray) -> Tensor:
        design = state.design
        assert design
        weights = state.weights[design["backbone"]]
        features = (self._features(design, weights, part, chunk) for chunk in self._chunks(clips, design))
        return torch.cat([clip_scores(design, weights, each) for each in features])


def dropout(features: Tensor, rate: float, rng: np.random.Generator) -> Tensor:
    """From 16 random bits a value. torch's own would take half of an epoch on cached features."""
    size = features.numel()
    kept = rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size] >= int(rate * 2**16)
    return features * torch.from_numpy(kept * np.float32(1 / (1 - rate))).to(features.device).view(features.shape)


def _head(weights: Tensors) -> Tensors:
    return {name: weights[name] for name in HEAD}
