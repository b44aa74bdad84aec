"""`annealed`: it starts from the user's design, finds the rate, and trains one deep run or several short ones.

The workers' plans are generators, which read like training scripts. Their course depends only on the scores and on the
steps that were left, and the notes hold both. So a rule that is resumed plays them back to where they were.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..engine.approach import Approach, Context, Keep, Moment
from ..engine.lineage import Lineage, best_so_far
from ..engine.space import Design
from .annealed_moves import Moves
from .annealed_search import Point, Search
from .annealed_worker import FRESH, Steps, Worker
from .budget import Spending, budgeted, keep


@dataclass(frozen=True)
class Means:
    """What `Tuner` knows and a cell does not."""

    workers: int = 1
    fixed: Collection[str] = ()
    rounds_in_time: Callable[[], float] = lambda: math.inf  # The steps that each worker has the time for.


class _Plan:
    """The workers, of which each takes one step in a round."""

    def __init__(self, context: Context, means: Means) -> None:
        settings = context.settings
        rounds = math.ceil(settings.most_evaluations / means.workers)
        probe = max(2, round(3 * (min(rounds, 3 * settings.timesteps) / 90) ** (1 / 3)))
        self.rounds = 0
        self._points = 0
        self._search = Search(
            Moves(context.space, means.fixed, context.rng("annealed")), settings.timesteps, probe, rounds
        )
        self._workers = [Worker(self._search, number) for number in range(means.workers)]
        self._wishes: dict[Steps[None], tuple[Point, Design]] = {}
        for worker in self._workers:
            steps = worker.work()
            self._wishes[steps] = next(steps)

    def wishes(self) -> list[tuple[Point, Design]]:
        return list(self._wishes.values())

    def held(self) -> list[int]:
        """The numbers of all the points that it may still step from."""
        points = [FRESH, *self._search.held(), *(point for point, _ in self.wishes())]
        points += [point for worker in self._workers for point in worker.held]
        return sorted({point.number for point in points})

    def tell(self, left: int, scores: Sequence[float | None]) -> list[int]:
        """Of the first wishes. A step that diverged has no score. It gives the numbers of the new points."""
        self.rounds += 1
        self._search.left = max(1, left)  # So that every run takes a step, and the workers always come to a wish.
        self._search.taken = self.rounds
        if self._search.origin is None:
            self._search.origin = scores[0]
        first = self._points + 1
        for (steps, (parent, _)), score in zip(list(self._wishes.items()), scores, strict=False):
            self._points += 1
            point = Point(self._points, parent.steps + 1, -math.inf if score is None else score)
            with suppress(StopIteration):
                self._wishes[steps] = steps.send(point)
                continue
            del self._wishes[steps]
        return list(range(first, self._points + 1))


class Annealed:
    def __init__(self, context: Context, means: Means) -> None:
        self._context = context
        self._means = means
        self._plan: _Plan | None = None

    def __call__(self, moment: Moment) -> Keep:
        context, rounds = self._context, list(moment.notes or [])
        plan = self._played_back(rounds)
        best, *others = moment.lineages
        lineages: dict[int, Lineage] = dict(zip(plan.held(), others or [best], strict=True))
        spending = Spending(context, moment)
        while spending.room() and plan.wishes():
            wishes = plan.wishes()[: self._unspent(moment)]
            children = spending.evaluate((lineages[point.number], design) for point, design in wishes)
            left = min(math.ceil(self._unspent(moment) / self._means.workers), self._means.rounds_in_time())
            scores = [None if child.diverged else child.score for child in children]
            rounds.append([int(left), scores])
            lineages |= zip(plan.tell(int(left), scores), children, strict=True)
            lineages = {number: lineages[number] for number in plan.held()}
            best = best_so_far(best, *(child for child in children if not child.diverged))
        return keep(context, moment, [best, *lineages.values()], rounds)

    def _played_back(self, rounds: list[Any]) -> _Plan:
        if self._plan is None or self._plan.rounds != len(rounds):
            self._plan = _Plan(self._context, self._means)
            for left, scores in rounds:
                self._plan.tell(left, scores)
        return self._plan

    def _unspent(self, moment: Moment) -> int:
        return self._context.settings.most_evaluations - moment.spent()


def annealed(means: Means) -> Approach:
    return budgeted(lambda context: Annealed(context, means))


ANNEALED = annealed(Means())
