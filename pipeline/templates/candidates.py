"""The templates that a search has cross-validated, with their models and their out-of-fold predictions."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .blend import Folds, outputs_of
from .deadline import OutOfTime, until
from .fitness import Judge
from .modern import StopsEarly
from .tree import Node, Template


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
    joined = np.concatenate(outputs).astype(np.float32)
    essence = judge.essence(joined)
    loss = float(judge.losses(essence).mean())
    return Candidate(template, _as_used(template, models), models, joined, essence, loss, time.monotonic() - start)


def _is_hopeless(outputs: np.ndarray, rival: Candidate, judge: Judge) -> bool:
    """One that is only somewhat worse may still add to a blend."""
    gaps = judge.losses(judge.essence(outputs)) - judge.losses(rival.essence[: len(outputs)])
    return gaps.mean() > 0.35 * rival.loss + 1.5 * gaps.std() / math.sqrt(len(gaps))


def _as_used(template: Template, models: list[Any]) -> Template:
    if isinstance(template, Node) and all(isinstance(each.model_, StopsEarly) for each in models):
        return template.having(rounds=max(each.model_.rounds_ for each in models))
    return template


def with_any_rounds(template: Template) -> Template:
    """The number of rounds is found by stopping early, and so it is not searched."""
    if isinstance(template, Node) and "rounds" in template.parameters:
        return replace(template, given=tuple(each for each in template.given if each[0] != "rounds"))
    return template
