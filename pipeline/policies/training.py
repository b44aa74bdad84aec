"""Boosted trees that predict what a candidate gains, counting a loss as no gain."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xgboost

from ..engine.metrics import Scale
from .evidence import Evidence, Parent, gain
from .vocabulary import Vocabulary

_NOISE = 0.5  # In per cent. A policy that counts smaller gains spends its budget on polishing.
_ROUNDS = 150
_BINS = 32
# With Tweedie's log link, how much any design can gain from a state multiplies what each design gains.
_PARAMETERS = {
    "objective": "reg:tweedie",
    "tweedie_variance_power": 1.5,
    "max_depth": 6,
    "eta": 0.1,
    "min_child_weight": 5,
    "colsample_bynode": 0.3,
    "subsample": 0.8,
    "max_bin": _BINS,
    "nthread": 1,
}


class Run(NamedTuple):
    """One phase of one cell."""

    evaluations: pd.DataFrame
    scale: Scale
    timesteps: int


class Examples(NamedTuple):
    inputs: np.ndarray
    gains: np.ndarray  # In per cent, and never below 0.


class Lessons(NamedTuple):
    """Of one dataset."""

    examples: Examples
    # For testing: the candidates from each state, with the evidence from before the first of them. With each one's own
    # evidence, the winner would stand out as the last that was tried.
    contests: list[Examples]


def lessons_of(runs: Sequence[Run], vocabulary: Vocabulary, facts: Sequence[str]) -> Lessons:
    """Each evaluation is held against its parent. Where the run had a better state, it is also held against that."""
    inputs, gains, contests = [], [], []
    for run in runs:
        scale = run.scale
        evidence = Evidence(vocabulary, facts, scale, run.timesteps)
        rows = [(vocabulary.codes(design), parent, score) for design, parent, score in _signed_rows(run)]
        first_scores = [score for _, parent, score in rows if parent.score == scale.worst != score]
        usual_start = float(np.median(first_scores)) if first_scores else scale.worst
        children = defaultdict(list)
        for codes, parent, score in rows:
            children[parent.name].append((codes, score))
        for codes, parent, score in rows:
            is_first = parent.score == scale.worst
            bars = [usual_start] if is_first else list(dict.fromkeys([parent.score, max(parent.score, evidence.best)]))
            for bar in bars:
                inputs.append(evidence.inputs(np.array([codes]), parent, bar)[0])
                gains.append(_per_cent(score, bar, scale))
            if len(siblings := children.pop(parent.name, [])) > 1:
                theirs = evidence.inputs(np.array([each for each, _ in siblings]), parent, bars[0])
                contests.append(Examples(theirs, np.array([_per_cent(each, bars[0], scale) for _, each in siblings])))
            evidence.add(codes, parent, score)
    return Lessons(Examples(np.array(inputs), np.array(gains)), contests)


def _per_cent(score: float, bar: float, scale: Scale) -> float:
    return 100 * max(gain(score, bar, scale), 0)


def _signed_rows(run: Run) -> Iterator[tuple[dict[str, Any], Parent, float]]:
    def signed(score: float) -> float:
        return run.scale.worst if np.isnan(score) else run.scale.signed(score)

    def parsed(text: object) -> dict[str, Any]:
        return json.loads(text) if isinstance(text, str) else {}

    for row in run.evaluations.to_dict("records"):
        parent = Parent(
            parsed(row["parent_design"]), parsed(row["parent_facts"]), signed(row["parent_score"]), row["steps"]
        )
        yield parsed(row["design"]), parent, signed(row["score"])


def fit(examples: Sequence[Examples]) -> xgboost.Booster | None:
    """None if nothing ever gained, since there is then nothing to learn."""
    if not any(each.gains.any() for each in examples):
        return None
    inputs = np.concatenate([each.inputs for each in examples])
    gains = np.concatenate([_beyond_noise(each.gains) for each in examples])
    return xgboost.train(_PARAMETERS, xgboost.QuantileDMatrix(inputs, gains, max_bin=_BINS, nthread=1), _ROUNDS)


def _beyond_noise(gains: np.ndarray) -> np.ndarray:
    """Where all gains are small, so is the part that counts as noise."""
    noise = min(_NOISE, np.median(gains[gains > 0]) / 2) if gains.any() else 0
    return np.maximum(gains - noise, 0)


def concordance(trees: xgboost.Booster, contests: Sequence[Examples]) -> float | None:
    """Of the pairs of candidates from one state that gained differently, the share that the trees put in order."""
    agreement = pairs = 0.0
    for contest in contests:
        if np.ptp(contest.gains):
            predicted = trees.inplace_predict(contest.inputs)
            expected, real = (np.sign(np.subtract.outer(each, each)) for each in (predicted, contest.gains))
            agreement += (expected * real).sum()
            pairs += np.count_nonzero(real)
    return round(0.5 + 0.5 * float(agreement) / pairs, 4) if pairs else None
