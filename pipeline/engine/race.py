"""Raced trials. All of a generation's candidates begin a trial, and only the best finish it."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from .attempts import Attempts
from .evaluation import Request
from .lineage import Held

# The beginning of a trial has this share of its batches, and is scored on this share of its examples.
EARLY_SHARE = 0.07
PROMOTED_SHARE = 1 / 8


class Raced(NamedTuple):
    score: float | None  # Of its whole trial, if it was promoted.
    early_loss: float  # After the beginning of its trial. It is infinite if that diverged.
    cpu_seconds: float | None

    def standing(self, worst: float) -> tuple[int, float]:
        """Any finished trial is ahead of one that was stopped, and that is ahead of one that diverged."""
        if self.has_diverged(worst):
            return 0, 0.0
        return (1, -self.early_loss) if self.score is None else (2, self.score)

    def has_diverged(self, worst: float) -> bool:
        return self.early_loss == math.inf or self.score == worst


def promoted_among(candidates: int) -> int:
    return min(candidates, max(1, math.floor(candidates * PROMOTED_SHARE)))


def race(attempts: Attempts, requests: Sequence[Request], current: str | None) -> dict[str, Raced]:
    """By the keys of the `requests`, which begin trials.

    The `current` design always finishes its trial, so that it loses its place only to one that does better.
    """
    tried = attempts.tried
    rivals = [request.key for request in requests if request.key != current]

    def leading() -> list[str]:
        known = [key for key in rivals if key in tried]
        best = sorted(known, key=lambda key: -tried[key].score)[: promoted_among(len(rivals))]
        return best if current is None else [current, *best]

    begun: dict[str, Held | None] = {}
    for key, held in attempts.run(requests):
        begun[key] = held
        begun = {key: begun[key] for key in leading() if key in begun}  # A fine-tuned network's state is large.

    promoted = leading()
    finals = {
        request.key: _final(attempts, request, begun.get(request.key))
        for request in requests
        if request.key in promoted and tried[request.key].score > -math.inf
    }
    for _ in attempts.run(finals.values()):
        pass

    def outcome(key: str) -> Raced:
        early, seconds = tried[key]
        if key not in finals:
            return Raced(None, -early, seconds)
        score, more = tried[finals[key].key]
        return Raced(score, -early, (seconds or 0) + (more or 0))

    return {request.key: outcome(request.key) for request in requests}


def _final(attempts: Attempts, request: Request, begun: Held | None) -> Request:
    """After an interruption the state is gone, and the beginning of the trial is computed again."""
    begun = begun or Held(after=(request.parent, partial(attempts.evaluator.stepped, request)))
    return request._replace(key=f"finish {request.key}", parent=begun, kind="finish_trial")


def as_fitness(field: Sequence[Raced], worst: float) -> list[float]:
    """The GA needs only the order of a generation. Each gets the number of different standings below its own."""
    standings = [each.standing(worst) for each in field]
    places = {standing: place for place, standing in enumerate(sorted(set(standings)))}
    return [float(places[standing]) for standing in standings]
