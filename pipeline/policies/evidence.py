"""What a run has learned about each gene's values so far, and the inputs that a policy gets for a candidate."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..engine.metrics import Scale
from ..engine.space import Design
from .vocabulary import UNREAD, Vocabulary

_PROGRESS = 0.01  # The gain on the best score that counts as progress.
_LARGEST = 1e30  # Trees take single precision, and no infinity.
_WORST_GAIN = -0.1  # How much worse than this a design is says nothing of which are good.


class Parent(NamedTuple):
    """The state that a candidate starts from."""

    design: Design
    facts: Mapping[str, float]
    score: float  # Signed.
    steps: int

    @property
    def name(self) -> tuple[int, float]:
        """The table of evaluations has no lineage's key, and these tell states apart well enough."""
        return self.steps, self.score


def gain(score: float, reference: float, scale: Scale) -> float:
    """In units that suit any dataset: as a part of the whole range for a share, and otherwise of the reference."""
    if score == scale.worst:
        return -1.0
    unit = 1.0 if scale.is_share else abs(reference) or 1.0
    return min(max((score - reference) / unit, -1.0), 1.0)


class Evidence:
    """It follows from the run's evaluations alone, in their order. So a resumed cell and `onmar learn` get the same."""

    def __init__(self, vocabulary: Vocabulary, facts: Sequence[str], scale: Scale, timesteps: int) -> None:
        self.vocabulary = vocabulary
        self.evaluations = 0
        self._facts = facts
        self._scale = scale
        self._timesteps = timesteps
        size = vocabulary.starts[-1] + 1  # The last place takes the genes that were not read.
        self._tries = np.zeros(size)
        self._total_gain = np.zeros(size)
        self._best_gain = np.full(size, np.nan)
        self._best_score = np.full(size, np.nan)
        self._tries_from: dict[tuple[int, float], np.ndarray] = {}
        self._tries_since_progress = np.zeros(size)
        self._repeats: Counter[tuple[object, bytes]] = Counter()
        self._children: Counter[tuple[int, float]] = Counter()
        self._first_scores: list[float] = []
        self._gains: list[float] = []
        self.best = scale.worst
        self._milestone = scale.worst  # The score at the last real progress.
        self._since_progress = 0

    def add(self, codes: Sequence[int], parent: Parent, score: float) -> None:
        """A first step has no parent's score to beat, and is held against the first steps so far."""
        reference = parent.score
        if reference == self._scale.worst and score != reference:
            self._first_scores.append(score)
            reference = sum(self._first_scores) / len(self._first_scores)
        gained = max(gain(score, reference, self._scale), _WORST_GAIN)
        at = np.array(codes, int)
        self._tries[at] += 1
        self._total_gain[at] += gained
        self._best_gain[at] = np.fmax(self._best_gain[at], gained)
        if score != self._scale.worst:
            self._best_score[at] = np.fmax(self._best_score[at], score)
        self._tries_from.setdefault(parent.name, np.zeros(len(self._tries), np.float32))[at] += 1
        self._repeats[parent.name, at.tobytes()] += 1
        self._children[parent.name] += 1
        self._tries_since_progress[at] += 1
        self._gains.append(gained)
        self._since_progress += 1
        if self._milestone == self._scale.worst or gain(score, self._milestone, self._scale) > _PROGRESS:
            self._milestone, self._since_progress = score, 0
            self._tries_since_progress[:] = 0
        self.best = max(self.best, score)
        self.evaluations += 1

    def promise(self, codes: np.ndarray, bonus: float = 1.0) -> np.ndarray:
        """For each candidate, how its values have done in this run, with a bonus for those that are little tried."""
        usual, spread = (np.mean(self._gains), np.std(self._gains)) if self._gains else (0.0, 0.0)
        lead = (self._total_gain - usual * self._tries) / (self._tries + 2)
        hope = lead + bonus * spread / np.sqrt(self._tries + 2)
        is_read = codes != UNREAD
        return (hope[codes] * is_read).sum(axis=1) / np.maximum(is_read.sum(axis=1), 1)

    def inputs(self, codes: np.ndarray, parent: Parent, bar: float) -> np.ndarray:
        """A row for each candidate that is to beat the score `bar`. Any change to them needs a new format."""
        vocabulary = self.vocabulary
        of_parent = np.array([vocabulary.codes(parent.design)])
        is_read = codes != UNREAD
        is_changed = is_read & (codes != of_parent)
        usual = sum(self._gains) / max(len(self._gains), 1)
        best = self.best
        unit = 1.0 if self._scale.is_share or not math.isfinite(best) else abs(best) or 1.0
        by_value = [
            self._tries,
            self._tries_since_progress,
            self._tries_from.get(parent.name, np.zeros(len(self._tries))),
            (self._total_gain - usual * self._tries) / (self._tries + 1),
            self._best_gain,
            (self._best_score - best) / unit,
        ]
        has_score = parent.score != self._scale.worst
        state = [
            parent.steps,
            parent.steps / self._timesteps,
            parent.score if has_score else math.nan,
            gain(parent.score, best, self._scale) if has_score else math.nan,
            gain(parent.score, bar, self._scale) if has_score else math.nan,
            self._children[parent.name],
            self._since_progress,
            usual,
            *(parent.facts.get(name, math.nan) for name in self._facts),
        ]
        shared = np.concatenate([state, vocabulary.columns(of_parent)[0]])
        blocks = [
            np.broadcast_to(shared, (len(codes), len(shared))),
            vocabulary.columns(codes),
            is_changed,
            is_changed.sum(axis=1, keepdims=True),
            np.where(is_read & (of_parent != UNREAD), codes - of_parent, np.nan)[:, vocabulary.is_numeric],
            self.promise(codes, 0)[:, None],
            np.array([[self._repeats[parent.name, each.tobytes()]] for each in codes]),
            *(np.where(is_read, each[codes], np.nan) for each in by_value),
        ]
        return np.hstack(blocks).clip(-_LARGEST, _LARGEST).astype(np.float32)
