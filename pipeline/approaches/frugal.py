"""`frugal`: a few lineages search a little at every timestep, and the worse ones are dropped as time passes.

1. Each timestep gets an even share of the budget. At timestep 0, each evaluation starts a lineage with a random design.
2. Later, the lineages take turns to try a design from their own state, and the best result continues the lineage.
3. The worst lineages are dropped until one is left, which then gets the whole share.
4. The state with the best validation score so far is kept beside the lineages, and is the one that is reported.

Where steps build on each other, as epochs do, a lineage first tries its last design again, and it always moves on. In
clustering and video a new design at each timestep does better, and a lineage stays put if all its tries are worse.

In `Tuner` it starts with a race between random designs that do not change, because one step's score would favour a low
learning rate. Whenever all have taken the same number of steps, the best 60% stay. The winner then goes on as above.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..config.settings import RuleOptions
from ..engine.approach import Context, Keep, Moment
from ..engine.ga import neighbour
from ..engine.lineage import Lineage, best_so_far
from ..engine.space import Design, DesignSpace
from .budget import Spending, budgeted, first_steps, keep

_NARROWING = 0.6  # After this share of the timesteps, one lineage gets the whole budget.
_RANDOM_SHARE = 0.3  # Of the new designs, in a space whose random designs can go on from a state.
_ENTERING, _RACING = 0.15, 0.65  # Where it starts with a race: the shares of the timesteps at which its two parts end.


@dataclass(frozen=True)
class Frugal:
    context: Context
    options: RuleOptions

    def __call__(self, moment: Moment) -> Keep:
        if self.options.race and moment.timestep < _RACING * self.context.settings.timesteps:
            return self._race(moment)
        return self._adapt(moment)

    def _race(self, moment: Moment) -> Keep:
        """Successive halving of designs that do not change, since one step's score would favour settling too early."""
        context = self.context
        t, timesteps = moment.timestep, context.settings.timesteps
        best, fresh, *runners = moment.lineages if t else [*moment.lineages] * 2
        entrants = self._first_steps(moment, fresh, context.rng(t, "frugal"))
        spending = Spending(context, moment)
        while room := spending.room():
            if t < _ENTERING * timesteps:
                children = spending.all_of(entrants)
            elif not runners:
                children = [spending.step(*next(entrants))]
            else:
                if len({each.steps for each in runners}) == 1:
                    runners = _ranked(runners)[: max(2, round(0.6 * len(runners)))]
                    room = 1  # If this one diverges, the others are level again.
                fewest = min(each.steps for each in runners)
                if fewest > t:
                    break
                behind = [each for each in runners if each.steps == fewest][:room]
                runners = [each for each in runners if each not in behind]
                children = spending.evaluate((each, each.design) for each in behind)
            runners = list(dict.fromkeys([*runners, *(each for each in children if not each.diverged)]))
            best = best_so_far(best, *children)
        if t + 1 >= _RACING * timesteps:
            return keep(context, moment, [best, *_ranked(runners)[:1]])
        return Keep([best, fresh, *runners])

    def _adapt(self, moment: Moment) -> Keep:
        """The lineages take turns at the timestep's evaluations. The best state so far is kept beside them."""
        context = self.context
        rng = context.rng(moment.timestep, "frugal")
        best, *parents = moment.lineages
        spending = Spending(context, moment)
        if parents:
            successors = self._successors(moment, parents, spending, rng)
        else:
            successors = spending.all_of(self._first_steps(moment, best, rng))
        survivors = _ranked(successors)[: _lineages_to_keep(context, moment.timestep)]
        return keep(context, moment, [best_so_far(best, *survivors), *survivors])

    def _first_steps(
        self, moment: Moment, fresh: Lineage, rng: np.random.Generator
    ) -> Iterator[tuple[Lineage, Design]]:
        return first_steps(self.context, moment, fresh, rng)

    def _successors(
        self, moment: Moment, parents: Sequence[Lineage], spending: Spending, rng: np.random.Generator
    ) -> list[Lineage]:
        """A proposal depends only on its own family, so a batch has one for each."""
        families: list[list[Lineage]] = [[] for _ in parents]
        while room := min(spending.room(), len(parents)):
            turns = [(spending.turns + offset) % len(parents) for offset in range(room)]
            steps = [(parents[turn], self._propose(moment, parents[turn], families[turn], rng)) for turn in turns]
            for turn, child in zip(turns, spending.evaluate(steps), strict=True):
                families[turn].append(child)
        return [self._successor(*family) for family in zip(parents, families, strict=True)]

    def _propose(
        self, moment: Moment, parent: Lineage, children: Sequence[Lineage], rng: np.random.Generator
    ) -> Design:
        if not children and self.options.repeat_design and not parent.diverged:
            return parent.design
        return self._change(moment, parent, _ranked([parent, *children])[0].design, rng)

    def _change(self, moment: Moment, parent: Lineage, design: Design, rng: np.random.Generator) -> Design:
        return changed(self.context.space, design, rng)

    def _successor(self, parent: Lineage, children: Sequence[Lineage]) -> Lineage:
        """Training must go on through a worse epoch. Where each step is a gamble instead, a lost one is taken back."""
        if self.options.undo_losses or not children:
            return _ranked([parent, *children])[0]
        return _ranked(children)[0]


def changed(space: DesignSpace, design: Design, rng: np.random.Generator) -> Design:
    """Mostly a mutant, and sometimes a random design."""
    if not space.mutant_share and rng.random() < _RANDOM_SHARE:
        return space.sample(rng)
    return neighbour(space, design, rng)


def _ranked(lineages: Iterable[Lineage]) -> list[Lineage]:
    """The best comes first. A tie goes to the one with more steps, and then to the earlier."""
    return sorted(dict.fromkeys(lineages), key=lambda each: (each.diverged, -each.score, -each.steps))


def _lineages_to_keep(context: Context, timestep: int) -> int:
    """It falls geometrically, from one for each evaluation of a timestep."""
    settings = context.settings
    at_first = max(1, settings.most_evaluations / settings.timesteps)
    return round(at_first ** max(0, 1 - timestep / (_NARROWING * settings.timesteps)))


FRUGAL = budgeted(lambda context: Frugal(context, context.settings.rule_options()))
