"""What a search hands back, made from the candidates that it kept."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .blend import Blend, Folds
from .candidates import Candidate
from .fitness import Judge, adjusted
from .tree import Node


@dataclass(frozen=True)
class Found:
    root: Node  # The blend's own parameters.
    folds: Folds
    judge: Judge
    kept: list[Candidate]  # The best comes first. One outside the blend may have been trained on the first folds only.
    blend: list[tuple[Candidate, int]]  # Each with its weight.
    allows: Callable[[np.ndarray], bool]  # Whether those of `kept` that a mask marks may form a blend.


@dataclass(frozen=True)
class Outcome:
    template: Node
    model: Blend  # Of the models that the search has trained.
    score: float  # Cross-validated on the rows that chose it, and so too good.
    accuracy: float  # Likewise. It is NaN for regression.
    generations: int
    ranks: dict[str, float]  # Of the candidates that were kept, from 0 for the best to 1.
    landmarks: dict[str, float]
    cut_short: bool  # Whether the time ran out before a generation limit.


def accuracy_of(outputs: np.ndarray, judge: Judge) -> float:
    if outputs.ndim == 1:
        return math.nan
    return float(np.mean(outputs.argmax(axis=1) == judge.truth[: len(outputs)]))


def outcome_of(found: Found, generations: int, landmarks: dict[str, float], cut_short: bool) -> Outcome:
    folds, judge = found.folds, found.judge
    members, counts = zip(*found.blend, strict=True)
    weights = tuple(round(count / sum(counts), 2) for count in counts)
    template = replace(found.root, children=tuple(each.template for each in members), weights=weights)
    outputs = np.average([each.outputs for each in members], axis=0, weights=weights)
    if folds.classes:
        template = template.having(**judge.adjustment(outputs, folds.shares))
        sharpness, balance = (template.parameters[name] for name in ("sharpness", "balance"))
        outputs = adjusted(outputs, float(sharpness), str(balance), folds.shares)
    else:
        judge = replace(judge, truth=folds.centre + folds.spread * judge.truth)
        outputs = folds.centre + folds.spread * outputs
    can_be_scored = len(np.unique(judge.truth)) > 1
    return Outcome(
        template=template,
        model=folds.blended(template, [each.models for each in members]),
        score=judge.score(outputs) if can_be_scored else math.nan,
        accuracy=accuracy_of(outputs, judge),
        generations=generations,
        ranks={str(each.proposed): at / len(found.kept) for at, each in enumerate(found.kept[:10])},
        landmarks=landmarks,
        cut_short=cut_short,
    )
