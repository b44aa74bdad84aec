"""The templates that a search has cross-validated, with their models and their out-of-fold predictions."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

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
    template: Template, folds: Folds, judge: Judge, deadline: float, rival: Candidate | None, count: int
) -> Candidate | None:
    """On the first `count` folds. None if it breaks down, runs out of time, or falls far behind the rival on one."""
    start = time.monotonic()
    models, outputs = [], []
    for index in range(count):
        now = time.monotonic()
        trained = _trained(template, folds, index, deadline, now + 0.85 * (deadline - now) / (count - index))
        if not trained or (rival and not index and count > 1 and _is_hopeless(trained[1], rival, judge, template)):
            return None
        models.append(trained[0])
        outputs.append(trained[1])
    used, joined = _as_used(template, models), np.concatenate(outputs)
    if _is_uncalibrated(used):
        used, joined = _calibrated(used, models, joined, judge)
    joined = joined.astype(np.float32)
    essence = judge.essence(joined)
    loss = float(judge.losses(essence).mean())
    return Candidate(template, used, models, joined, essence, loss, time.monotonic() - start)


def with_next_fold(folds: Folds, judge: Judge, deadline: float, candidate: Candidate) -> Candidate | None:
    """Its `loss` remains that of the first folds, by which all candidates can be compared."""
    start = time.monotonic()
    trained = _trained(candidate.template, folds, len(candidate.models), deadline, math.inf)
    if not trained or time.monotonic() > deadline:  # Rounds that were broken off would not be the template's.
        return None
    outputs = np.concatenate([candidate.outputs, trained[1]], dtype=np.float32)
    seconds = candidate.seconds + time.monotonic() - start
    models = [*candidate.models, trained[0]]
    return replace(candidate, models=models, outputs=outputs, essence=judge.essence(outputs), seconds=seconds)


def _trained(
    template: Template, folds: Folds, index: int, deadline: float, last_round: float
) -> tuple[Any, np.ndarray] | None:
    """The model of one fold, and its outputs for the held-out rows."""
    try:
        with until(deadline, last_round):
            model = folds.member(template, index)
            outputs = outputs_of(model, folds.folds[index].held_out.inputs, folds.classes)
    except (OutOfTime, np.linalg.LinAlgError):
        return None
    return (model, outputs) if np.isfinite(outputs).all() else None


def _is_hopeless(outputs: np.ndarray, rival: Candidate, judge: Judge, template: Template) -> bool:
    """One that is only somewhat worse may still add to a blend."""
    if _is_uncalibrated(template):
        outputs = _calibrated(template, [], outputs, judge)[1]
    gaps = judge.losses(judge.essence(outputs)) - judge.losses(rival.essence[: len(outputs)])
    return gaps.mean() > 0.35 * rival.loss + 1.5 * gaps.std() / math.sqrt(len(gaps))


def _as_used(template: Template, models: list[Any]) -> Template:
    if isinstance(template, Node) and all(isinstance(each.model_, StopsEarly) for each in models):
        return template.having(rounds=max(each.model_.rounds_ for each in models))
    return template


def _is_uncalibrated(template: Template) -> TypeGuard[Node]:
    return isinstance(template, Node) and "sharpness" in template.parameters


def _calibrated(template: Node, models: list[Any], outputs: np.ndarray, judge: Judge) -> tuple[Node, np.ndarray]:
    """Gives the models the sharpness that suits the held-out rows of all folds. One fold's would be too few."""
    with np.errstate(divide="ignore"):  # A fold may lack a class.
        scores = np.log(outputs) / float(template.parameters["sharpness"])

    def loss(sharpness: float) -> float:
        return float(judge.losses(judge.essence(softmax(sharpness * scores, axis=1))).mean())

    sharpness = min(_SHARPNESSES, key=loss)
    for each in models:
        if isinstance(each.model_, StopsEarly):
            each.model_.parameters = each.model_.parameters | {"sharpness": sharpness}
    return template.having(sharpness=sharpness), softmax(sharpness * scores, axis=1)


def without_fitted_parameters(template: Template) -> Template:
    """Those that cross-validation finds are not searched."""
    return template.without("rounds", "sharpness") if isinstance(template, Node) else template
