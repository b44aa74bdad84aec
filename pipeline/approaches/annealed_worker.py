"""What one worker of `annealed` does, step by step. It yields each step that it wants, and is sent the outcome.

1. It probes the starting design, and triples the rate for as long as that pays. If the first tripling loses, it goes
   down instead.
2. It trains at that rate, and lowers it to nearly 0 at the end. Where the budget is large, it also probes a higher rate
   and a change of each other gene on the way.
3. If the score stalls, a short cool-down shows why. If noise hid the progress, the run goes on at a lower rate.
4. The steps that are left go to new runs. They try the other genes in the middle of their ranges, then a lower rate,
   then the starting design, and then one gene at a time. A run that falls behind is dropped.

Without a gene to anneal, the starting design gets the first run. With several workers, the second trains the starting
design as it is, the others begin elsewhere, and all share step 4.
"""

import math
from collections.abc import Generator, Sequence
from functools import partial
from itertools import product
from statistics import fmean
from typing import TypeVar

import numpy as np

from ..engine.space import Design
from .annealed_moves import Move
from .annealed_search import Point, Run, Search

Result = TypeVar("Result")
Steps = Generator[tuple[Point, Design], Point, Result]
FRESH = Point(0, 0, -math.inf)

_RUNG = 3  # The factor between the rates that are probed.
_CLEAR_GAIN = 0.25  # A higher rate climbs on if it adds this share to the lower one's progress.
_COOLING = 0.4  # The share of a run's steps in which its rate falls.
_CALMER = 0.6  # What a rate is multiplied by if its noise hides the progress.
_DUEL_AT, _DUEL_COST = 0.2, 0.07  # Shares of a run's steps.
_DUEL_MARGIN = 0.25  # Of the noise.


def falling(steps: int) -> list[float]:
    return [(steps - at) / (steps + 1) for at in range(steps)]


def _noise(scores: Sequence[float]) -> float:
    """How far a score lies off the line through its neighbours."""
    return float(np.abs(np.diff(scores, 2)).mean() / 2) if len(scores) > 2 else 0.0


def _stall(scores: Sequence[float], steps: int, can_cool: bool) -> tuple[bool, float]:
    """Whether the last quarter of a run was no better than the one before, and their noise.

    Where no cool-down can check that, it must have been clearly worse.
    """
    window = max(3, steps // 4)
    noise = _noise(scores[-2 * window :])
    if len(scores) < 2 * window:
        return False, noise
    slack = 0 if can_cool else 2 * noise
    return fmean(scores[-window:]) <= fmean(scores[-2 * window : -window]) - slack, noise


def _better(first: Point, second: Point) -> Point:
    return second if second.score > first.score else first


def _has_diverged(point: Point) -> bool:
    return point.score == -math.inf


class Worker:
    def __init__(self, search: Search, number: int) -> None:
        self.held: list[Point] = []  # Those that it may go back to, besides the one that it steps from.
        self._search = search
        self._moves = search.moves
        self._number = number

    def work(self) -> Steps[None]:
        """It ends only when there is no design left to try."""
        search, moves = self._search, self._moves
        if self._number == 1 and moves.rate:  # The second worker trains the user's design as it is.
            point, design = FRESH, moves.start
        else:
            point, design = yield from self._opening()
            if design in search.tried:  # Another worker has it.
                design = moves.scaled(design, _RUNG**0.5)
        move: Move | None = None
        while True:
            search.tried.append(design)
            search.finished((yield from self._run(point, design)), move)
            yield from self._use_the_last_steps()
            if not (found := search.next_design()):
                return
            design, move = found
            point = search.own_probe if search.own_probe and design == moves.start else FRESH

    def _opening(self) -> Steps[tuple[Point, Design]]:
        """The design of the first run, and its first few steps."""
        moves, design = self._moves, self._first_design()
        if not moves.rate:
            return FRESH, design
        self.held = []
        failures = 0
        while _has_diverged(base := (yield FRESH, design)):
            failures += 1
            design = moves.scaled(design, 0.1) if failures % 3 else moves.any_design()
        self.held = [base]
        point = yield from self._probe(base, design)
        if design == moves.start and not _has_diverged(point):
            self._search.own_probe = point
        point, climbed = yield from self._climb(base, point, design, _RUNG)
        if climbed == design:
            point, climbed = yield from self._climb(base, point, design, 1 / _RUNG)
        return (yield from self._choose_fixed_genes(base if _has_diverged(point) else point, climbed))

    def _first_design(self) -> Design:
        moves = self._moves
        if not self._number:
            return moves.start
        is_central = self._number == (2 if moves.rate else 1) and moves.central(moves.start) != moves.start
        return moves.central(moves.start) if is_central else moves.random(moves.start)

    def _climb(self, base: Point, best: Point, design: Design, factor: float) -> Steps[tuple[Point, Design]]:
        """The rate changes by this factor for as long as that pays.

        A few steps flatter a high rate, so a narrow win earns only half of the change.
        """
        last = design
        while (rung := self._moves.scaled(last, factor)) != last and self._search.may_probe(1 / 3):
            self.held = [base, best]
            point, last = (yield from self._probe(base, rung)), rung
            if point.score < best.score or (_has_diverged(point) and factor > 1):
                break
            if point.score == best.score:  # An accuracy does not move at all while the rate is far too low.
                continue
            if factor > 1 and point.score - best.score < _CLEAR_GAIN * abs(best.score - base.score) < math.inf:
                return point, self._moves.scaled(rung, factor**-0.5)
            best, design = point, rung
        return best, design

    def _choose_fixed_genes(self, best: Point, design: Design) -> Steps[tuple[Point, Design]]:
        """No run can change them later, so each is moved for as long as that pays in a few steps from the start."""
        seen = [design]
        for gene, inward in product(self._moves.fixed, (1, -1)):
            while (other := self._moves.shifted(gene, inward, design)) not in seen and self._search.may_probe(1 / 2):
                seen.append(other)
                self.held = [best]
                point = yield from self._train(FRESH, other, [1.0, *self._probe_shape()])
                if point.score > best.score:
                    best, design = point, other
        return best, design

    def _run(self, point: Point, first: Design) -> Steps[Run]:
        """It holds the rate until the run stalls or nears its end. Only a cool-down can say that it has stalled."""
        search, moves = self._search, self._moves
        design, best, cooled = first, point, -math.inf
        scores: list[float] = []
        curve: dict[int, float] = {}
        has_to_qualify = search.leader is not None
        may_duel = not has_to_qualify
        while (left := self._left(point)) > (_COOLING * (point.steps + left) if moves.rate else 0):
            self.held = [best]
            if may_duel and point.steps >= _DUEL_AT * (point.steps + left):
                may_duel = False
                point, design = yield from self._duel(point, design, _DUEL_MARGIN * _noise(scores[-10:]))
                continue
            point = yield point, design
            if _has_diverged(point):
                if (slower := moves.scaled(design, 1 / _RUNG)) == design or best is FRESH:
                    return Run(first, best, curve, 0, stalled=True)
                point, design, scores = best, slower, []
                continue
            scores.append(point.score)
            best = _better(best, point)
            curve[point.steps] = best.score
            has_stalled, noise = _stall(scores, point.steps, can_cool=bool(moves.rate))
            bar = self._bar(first, point) if has_to_qualify else None
            has_to_qualify &= bar is None  # It is asked once.
            if not has_stalled and (bar is None or best.score >= bar):
                continue
            self.held = [best, point]
            cool = yield from self._train(point, design, falling(search.probe) if moves.rate else [])
            only_noise = bool(moves.rate) and cool.score > max(cooled, best.score - noise)
            best = _better(best, cool)
            if (bar is not None and best.score < bar) or (has_stalled and not only_noise):
                return Run(first, best, curve, noise, has_stalled)
            if has_stalled:
                point, design, cooled, scores = cool, moves.scaled(design, _CALMER), cool.score, []
        best = yield from self._cool_down(point, design, best)
        return Run(first, best, curve, 0, stalled=False)

    def _bar(self, design: Design, point: Point) -> float | None:
        """The score that a later run must have by now, if this is the time to ask."""
        moves, leader = self._moves, self._search.leader
        if not leader or design == moves.start:
            return None
        if not moves.rate:  # All runs have the user's own schedule, so equal depths can be compared.
            is_time = point.steps >= max(self._search.probe, leader.best.steps // 4)
            return leader.curve.get(point.steps, leader.best.score) if is_time else None
        slowness = moves.rate_of(leader.design) / moves.rate_of(design)
        return leader.best.score if point.steps >= max(1, 2 * slowness) * leader.best.steps else None

    def _duel(self, base: Point, design: Design, margin: float) -> Steps[tuple[Point, Design]]:
        """A deep run can afford to try a higher rate, and each other gene nearer to its end, from where it is."""
        moves = self._moves
        changes: list[Move] = [partial(moves.scaled, factor=2), *moves.singles(moves.free, -1)]
        changes = [change for change in changes if change(design) != design]
        if not changes or len(changes) * self._search.probe > _DUEL_COST * (base.steps + self._left(base)):
            return base, design
        others, winner = self.held, design
        self.held = [*others, base]
        best = holder = yield from self._probe(base, design)
        for change in changes:
            self.held = [*others, base, best]
            point = yield from self._probe(base, change(design))
            if point.score > holder.score + margin:
                winner, best = change(winner), _better(best, point)
        return base if _has_diverged(best) else best, winner

    def _cool_down(self, point: Point, design: Design, best: Point) -> Steps[Point]:
        """To the run's last step, which a time limit may move."""
        factor = 1.0
        while (left := self._left(point)) > 0 and self._moves.rate:
            self.held = [best]
            factor *= left / (left + 1)
            point = yield point, self._moves.cooled(design, factor)
            if _has_diverged(point):
                break
            best = _better(best, point)
        return best

    def _use_the_last_steps(self) -> Steps[None]:
        """If they are too few for another run, the leader's best state cools down."""
        search = self._search
        leader = search.leader
        if leader and leader.stalled and len(search.tried) > 1 and search.left < leader.best.steps:
            yield from self._cool_down(leader.best, self._moves.cooled(leader.design, 0.4), leader.best)

    def _probe(self, point: Point, design: Design) -> Steps[Point]:
        """A few steps that end in a cool-down, so that a high rate is not judged by its noise."""
        return (yield from self._train(point, design, self._probe_shape()))

    def _probe_shape(self) -> list[float]:
        steps = self._search.probe
        return [1.0] * (steps - 1) + [0.3] if steps < 4 else [1.0] * (steps // 2) + falling(steps - steps // 2)

    def _train(self, point: Point, design: Design, factors: Sequence[float]) -> Steps[Point]:
        for factor in factors[: self._search.depth - point.steps]:
            point = yield point, self._moves.cooled(design, factor)
            if _has_diverged(point):
                break
        return point

    def _left(self, point: Point) -> int:
        return min(self._search.left, self._search.depth - point.steps)
