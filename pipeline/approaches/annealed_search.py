"""What the workers of `annealed` share: the runs that have ended, and the designs that are still to be tried."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple

from ..engine.space import Design
from .annealed_moves import Move, Moves

_MOST_TRIES = 60  # To find a design that has had no run.
_CLEAR = 2  # A run takes the lead only if it is ahead by so many times the noise in its scores.
_CLEAR_SHARE = 0.02  # One that changes all genes at once must also add this share to the progress since the first step.


class Point(NamedTuple):
    """A state. The rule holds the lineage that has this number."""

    number: int
    steps: int
    score: float  # It is minus infinity before any step, and after one that diverged.


class Run(NamedTuple):
    design: Design  # That it began with.
    best: Point
    curve: dict[int, float]  # The best score up to each depth.
    noise: float
    stalled: bool  # Whether it stopped gaining before it ran out of steps.


@dataclass
class Search:
    """A pattern search over whole runs. Each move starts from the leading run, and one that pays is made again."""

    moves: Moves
    depth: int  # The most steps of a run.
    probe: int  # The steps of a probe.
    left: int  # The steps that each worker can still take.
    taken: int = 0  # Those that each has taken.
    origin: float | None = None  # The score after the very first step.
    leader: Run | None = None
    own_probe: Point | None = None  # The user's design, a few steps in.
    tried: list[Design] = field(default_factory=list)
    _planned: list[Move] = field(default_factory=list)
    _paid: list[Move] = field(default_factory=list)

    def held(self) -> list[Point]:
        return [point for point in (self.own_probe, self.leader and self.leader.best) if point]

    def may_probe(self, share: float) -> bool:
        """Whether the opening is still within this share of the steps."""
        return self.taken <= share * (self.taken + self.left)

    def finished(self, run: Run, move: Move | None) -> None:
        if self.leader is None:
            self.leader, self._planned = run, self._plan(run.stalled)
            return
        is_own = run.design == self.moves.start
        margin = 0 if is_own else _CLEAR * min(run.noise, self.leader.noise)
        if move == self.moves.central and self.origin is not None:
            margin = max(margin, _CLEAR_SHARE * (self.leader.best.score - self.origin))
        if run.best.score > self.leader.best.score + margin:
            self.leader = run
            self._paid += [move] if move else []

    def next_design(self) -> tuple[Design, Move] | None:
        assert self.leader
        for move in islice(self._moves_in_turn(), _MOST_TRIES):
            design = move(self.leader.design)
            if design not in self.tried:
                return design, move
        return None

    def _plan(self, has_stalled: bool) -> list[Move]:
        moves = self.moves
        if has_stalled:
            return [moves.central, self._slower, self._own]
        return [self._own, partial(moves.scaled, factor=2), *moves.singles(moves.free, -1), self._slower]

    def _moves_in_turn(self) -> Iterator[Move]:
        while self._planned or self._paid:
            yield (self._planned or self._paid).pop(0)
        genes = [*self.moves.fixed, *self.moves.free]
        yield from chain(self.moves.singles(genes, 1), self.moves.singles(genes, -1), repeat(self.moves.random))

    def _own(self, design: Design) -> Design:
        return self.moves.start

    def _slower(self, design: Design) -> Design:
        """At the user's rate, or at a third of this one, but not so slow that the steps left would be too few."""
        assert self.leader
        moves = self.moves
        wanted = max(0.1, min(moves.rate_of(moves.start) / moves.rate_of(design), 1 / 3))
        affordable = self.leader.best.steps / (2 * max(1, min(self.left, self.depth)))
        return moves.scaled(design, min(1, max(wanted, affordable)))
