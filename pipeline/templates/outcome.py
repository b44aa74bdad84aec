"""What a search hands back, made from the candidates that it kept."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..engine.metrics import Metric
from .blend import Blend, Examples, Folds
from .candidates import Candidate
from .finish import Finish
from .fitness import Judge
from .importance import HeldOut
from .scoring import scored
from .tree import Node
from .tuning import Parameters, Tuning, calls_of

_LISTED = 20  # Candidates on the leaderboard, unless the blend has more members.
_MOST_TIMED = 20_000  # Rows. A search holds out no more.
_RIVALS = 2  # The best candidates by the metric itself, each of which may replace the blend or half of it.

Leaderboard = dict[str, list[Any]]  # By column. Unlike a DataFrame, it can be stored anywhere.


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
    cut_short: bool  # Whether the time ran out before a generation limit.
    leaderboard: Leaderboard
    held_out_rows: list[np.ndarray]  # For each fold, their places among the examples.

    def held_out(self) -> list[HeldOut]:
        return [(self.model.of_fold(index).predict, rows) for index, rows in enumerate(self.held_out_rows)]


def seconds_to_score(metric: Metric, examples: Examples) -> float:
    """An estimate for all that `outcome_of` computes by the metric, which a search must leave time for."""
    truth = examples.targets[:: 1 + len(examples.targets) // _MOST_TIMED]
    predicted = np.roll(truth, 1)
    if metric.needs == "probabilities":
        predicted = np.random.default_rng(0).dirichlet(np.ones(examples.classes), len(truth))
    start = time.thread_time()
    scored(metric, truth, predicted, None)
    return (time.thread_time() - start) * (_LISTED + calls_of(metric.name))


def outcome_of(found: Found, generations: int, cut_short: bool) -> Outcome:
    folds, judge = found.folds, found.judge
    tuning = Tuning(judge, Finish(found.root.parameters, folds.shares, folds.centre, folds.spread, folds.span))
    blend = _with_weights(found.blend)
    parameters = tuning.parameters(_mean(blend))
    scores = _scores(found, tuning, parameters)
    if tuning.is_needed and (others := _other_blends(found, scores)):
        better = tuning.best(_mean(blend), parameters, [_mean(each) for each in others])
        if better is not None:
            blend, parameters = others[better], tuning.parameters(_mean(others[better]))

    members, weights = zip(*blend, strict=True)
    template = replace(found.root, children=tuple(each.template for each in members), weights=weights)
    template = template.having(**parameters)
    model, outputs = folds.blended(template, [each.models for each in members]), _mean(blend)
    score = tuning.score(outputs, parameters) if np.ptp(judge.truth) else math.nan
    accuracy = math.nan
    if folds.classes:
        is_right = model.finish.decided(model.finish.outputs(outputs)) == judge.truth
        accuracy = float(np.average(is_right, weights=judge.row_weights))
    return Outcome(
        template=template,
        model=model,
        score=score,
        accuracy=accuracy,
        generations=generations,
        cut_short=cut_short,
        leaderboard=_leaderboard(found, scores, blend),
        held_out_rows=[fold.held_out_rows for fold in folds.folds],
    )


def _with_weights(counts: list[tuple[Candidate, int]]) -> list[tuple[Candidate, float]]:
    total = sum(count for _, count in counts)
    return [(each, round(count / total, 2)) for each, count in counts]


def _mean(blend: list[tuple[Candidate, float]]) -> np.ndarray:
    return np.average([each.outputs for each, _ in blend], axis=0, weights=[weight for _, weight in blend])


def _scores(found: Found, tuning: Tuning, parameters: Parameters) -> dict[int, float]:
    """Of the members and the best others, by their places in `kept`, and the best first. Each decides as the blend."""
    members = {id(each) for each, _ in found.blend}
    places = sorted(range(len(found.kept)), key=lambda at: id(found.kept[at]) not in members)
    listed = sorted(places[: max(_LISTED, len(members))])
    scores = {at: tuning.score(found.kept[at].outputs, parameters) for at in listed}
    order = np.argsort([-found.judge.metric.signed(each) for each in scores.values()], kind="stable")
    return dict(list(scores.items())[at] for at in order)


def _other_blends(found: Found, scores: dict[int, float]) -> list[list[tuple[Candidate, float]]]:
    """Those that the other stand-ins give, and those that lean on the best candidates by the metric itself."""
    kept = found.kept
    whole = [at for at in scores if len(kept[at].outputs) == len(found.judge.truth)]

    def allows(mask: np.ndarray) -> bool:
        return found.allows(np.isin(np.arange(len(kept)), np.array(whole)[mask]))

    picks = {id(each): count for each, count in found.blend}
    usual = np.array([picks.get(id(kept[at]), 0) for at in whole])
    essences = [kept[at].essence for at in whole]
    tried = [judge.weights(essences, allows) for judge in found.judge.with_other_stand_ins()]
    for alone in np.eye(len(whole), dtype=int)[:_RIVALS]:
        tried += [counts for counts in (alone, usual + usual.sum() * alone) if allows(counts > 0)]
    return [
        _with_weights([(kept[whole[at]], int(counts[at])) for at in np.argsort(-counts, kind="stable") if counts[at]])
        for counts in tried
        if not np.array_equal(counts, usual)
    ]


def _leaderboard(found: Found, scores: dict[int, float], blend: list[tuple[Candidate, float]]) -> Leaderboard:
    """Those that were judged on all held-out rows come first."""
    weights = {id(each): weight for each, weight in blend}
    places = sorted(scores, key=lambda at: -len(found.kept[at].outputs))
    listed = [found.kept[at] for at in places]
    return {
        "template": [str(each.template) for each in listed],
        "score": [scores[at] for at in places],
        "weight": [weights.get(id(each), 0.0) for each in listed],
        "seconds": [each.seconds for each in listed],
        "rows": [len(each.outputs) for each in listed],
    }
