"""The templates that a search has cross-validated, with their models and their out-of-fold predictions."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import softmax

from .blend import Folds, outputs_of
from .deadline import OutOfTime, until
from .fitness import Judge
from .modern import StopsEarly
from .tree import Node, Template

_SHARPNESSES = (1.5, 2.0, 2.3, 2.6, 3.0, 3.5, 4.0, 5.0, 6.0, 7.0, 8.5, 10.0, 12.0, 15.0)


@dataclass(frozen=True)
class Candidate:
    proposed: Template
    template: Template  # With no more rounds than it used.
    models: list[Any]  # Of each fold.
    outputs: np.ndarray
    essence: np.ndarray
    loss: float
    seconds: float


def cross_validated(
    template: Template, folds: Folds, judge: Judge, deadline: float, rival: Candidate | None
) -> Candidate | None:
    """None if it breaks down, runs out of time, or falls far behind the rival on the first fold."""
    start, count = time.monotonic(), len(folds.folds)
    models, outputs = [], []
    for index, fold in enumerate(folds.folds):
        now = time.monotonic()
        try:
            with until(deadline, last_round=now + 0.85 * (deadline - now) / (count - index)):
                models.append(folds.member(template, index))
                outputs.append(outputs_of(models[-1], fold.held_out[0], folds.classes))
        except (OutOfTime, np.linalg.LinAlgError):
            return None
        if not np.isfinite(outputs[-1]).all() or (
            rival and not index and count > 1 and _is_hopeless(outputs[0], rival, judge)
        ):
            return None
    used, joined = _as_used(template, models), np.concatenate(outputs)
    if isinstance(used, Node) and "sharpness" in used.parameters:
        used, joined = _calibrated(used, models, joined, judge)
    joined = joined.astype(np.float32)
    essence = judge.essence(joined)
    loss = float(judge.losses(essence).mean())
    return Candidate(template, used, models, joined, essence, loss, time.monotonic() - start)


def _is_hopeless(outputs: np.ndarray, rival: Candidate, judge: Judge) -> bool:
    """One that is only somewhat worse may still add to a blend."""
    gaps = judge.losses(judge.essence(outputs)) - judge.losses(rival.essence[: len(outputs)])
    return gaps.mean() > 0.35 * rival.loss + 1.5 * gaps.std() / math.sqrt(len(gaps))


def _as_used(template: Template, models: list[Any]) -> Template:
    if isinstance(template, Node) and all(isinstance(each.model_, StopsEarly) for each in models):
        return template.having(rounds=max(each.model_.rounds_ for each in models))
    return template


def _calibrated(template: Node, models: list[Any], outputs: np.ndarray, judge: Judge) -> tuple[Node, np.ndarray]:
    """Gives the models the sharpness that suits the held-out rows of all folds. One fold's would be too few."""
    scores = np.log(outputs) / float(template.parameters["sharpness"])

    def loss(sharpness: float) -> float:
        return float(judge.losses(judge.essence(softmax(sharpness * scores, axis=1))).mean())

    sharpness = min(_SHARPNESSES, key=loss)
    for each in models:
        if isinstance(each.model_, StopsEarly):
            each.model_.parameters = each.model_.parameters | {"sharpness": sharpness}
    return template.having(sharpness=sharpness), softmax(sharpness * scores, axis=1)


def with_any_rounds(template: Template) -> Template:
    """The number of rounds is found by stopping early, and so it is not searched."""
    if isinstance(template, Node) and "rounds" in template.parameters:
        return replace(template, given=tuple(each for each in template.given if each[0] != "rounds"))
    return template
