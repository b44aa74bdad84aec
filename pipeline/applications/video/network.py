"""The temporal segment network: from a clip's keyframes to its class scores."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from ...engine.space import Design
from ..neural import Tensors
from .consensus import CONSENSUS

HEAD = ("weight", "bias", "consensus")  # Any other weights are those of a backbone that is fine-tuned.
FRAMES_AT_ONCE = {False: 1024, True: 32}  # By `finetune`. Bounds the memory of a backward pass.


def segment_features(
    keyframes: Tensor, backbone: nn.Module | None, weights: Tensors, mean: np.ndarray, spread: float
) -> Tensor:
    """Clip, segment, value. The keyframes are features, or pixels for a `backbone` that is fine-tuned.

    Batch norm keeps its statistics in fine-tuning, since batches are small.
    """
    features = keyframes
    if backbone is not None:
        body = {name: tensor for name, tensor in weights.items() if name not in HEAD}
        features = functional_call(backbone, body, keyframes.flatten(0, 1)).unflatten(0, keyframes.shape[:2])
    return (features.float() - torch.from_numpy(mean).to(features.device)) / spread


def clip_scores(design: Design, weights: Tensors, features: Tensor) -> Tensor:
    by_segment = functional.linear(features, weights["weight"], weights["bias"])
    return CONSENSUS[design["consensus"]](by_segment, weights["consensus"])


def probabilities_from(scores: Tensor, multi_label: bool) -> np.ndarray:
    scores = scores.double()
    return (scores.sigmoid() if multi_label else scores.softmax(1)).nan_to_num().cpu().numpy()
