"""The `consensus` gene: from each segment's class scores (clip, segment, class) to the clip's."""

import math
from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

WEIGHTS = 10  # Learned, along the length of a clip.


def top_k(scores: Tensor, weights: Tensor) -> Tensor:
    """For each class, the mean of the better half of the segments."""
    return scores.topk(math.ceil(scores.shape[1] / 2), dim=1).values.mean(1)


def weighted(scores: Tensor, weights: Tensor) -> Tensor:
    """The weights are stretched over the segments, so that what was learned survives a change in their number."""
    # On a GPU, the gradient of an interpolation differs from run to run.
    stretched = functional.interpolate(weights.cpu()[None, None], scores.shape[1], mode="linear", align_corners=True)
    return (scores * stretched.to(scores.device).softmax(2).mT).sum(1)


CONSENSUS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda scores, _: scores.mean(1),
    "max": lambda scores, _: scores.amax(1),
    "min": lambda scores, _: scores.amin(1),
    "top-k": top_k,
    "weighted": weighted,
}
