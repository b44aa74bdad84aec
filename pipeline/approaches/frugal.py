"""`frugal`: a few lineages search a little at every timestep, and the worse ones are dropped as time passes."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from ..engine.approach import Context, Keep, Moment
from ..engine.ga import neighbour
from ..engine.lineage import Lineage
from ..engine.space import Design, new_design
from .budget import best_so_far, budgeted, keep, spending

_NARROWING = 0.6  # After this share of the timesteps, one lineage gets the whole budget.
_RANDOM_SHARE = 0.3  # Of the new designs, in a space whose random designs can go on from a state.
_ENTERING, _RACING = 0.15, 0.65  # Where it starts with a race: the shares of the timesteps at which its two parts end.


def _advance(context: Context, moment: Moment) -> Keep:
    settings = context.settings
    if settings.races_first and moment.timestep < _RACING * settings.timesteps:
        return _race(context, moment)
    return _adapt(context, moment)


def _race(context: Context, moment: Moment) -> Keep:
    """Successive halving of designs that do not change, since one step's score would favour settling too early."""
    t, timesteps = moment.timestep, context.settings.timesteps
    rng = context.rng(t, "frugal")
    best, fresh, *runners = moment.lineages if t else [*moment.lineages] * 2
    for _ in spending(context, moment):
        if t < _ENTERING * timesteps or not runners:
            stepped = moment.step(fresh, new_design(context.space, rng, is_first=not moment.spent()))
        else:
            if len({each.steps for each in runners}) == 1:
                runners = _ranked(runners)[: max(2, round(0.6 * len(runners)))]
            behind = min(runners, key=lambda each: each.steps)
            if behind.steps > t:
                break
            runners.remove(behind)
            stepped = moment.step(behind, behind.design)
        if not stepped.diverged and stepped not in runners:
            runners.append(stepped)
        best = best_so_far(best, stepped)
    if t + 1 >= _RACING * timesteps:
        return keep(context, moment, [best, *_ranked(runners)[:1]])
    return Keep([best, fresh, *runners])


def _adapt(context: Context, moment: Moment) -> Keep:
    """The lineages take turns at the timestep's evaluations. The best state so far is kept beside them."""
    rng = context.rng(moment.timestep, "frugal")
    best, *parents = moment.lineages
    if parents:
        families: list[list[Lineage]] = [[] for _ in parents]
        for turn in spending(context, moment):
            parent, children = parents[turn % len(parents)], families[turn % len(parents)]
            children.append(moment.step(parent, _propose(context, parent, children, rng)))
        successors = [_successor(context, *family) for family in zip(parents, families, strict=True)]
    else:
        designs = (new_design(context.space, rng, is_first=not turn) for turn in spending(context, moment))
        successors = [moment.step(best, design) for design in designs]
    survivors = _ranked(successors)[: _lineages_to_keep(context, moment.timestep)]
    return keep(context, moment, [best_so_far(best, *survivors), *survivors])


def _propose(context: Context, parent: Lineage, children: Sequence[Lineage], rng: np.random.Generator) -> Design:
    if not children and not context.settings.random_schedules and not parent.diverged:
        return parent.design
    if not context.space.mutant_share and rng.random() < _RANDOM_SHARE:
        return context.space.sample(rng)
    return neighbour(context.space, _ranked([parent, *children])[0].design, rng)


def _successor(context: Context, parent: Lineage, children: Sequence[Lineage]) -> Lineage:
    """Training must go on through a worse epoch. Where each step is a gamble instead, a lost one is taken back."""
    if context.settings.random_schedules or not children:
        return _ranked([parent, *children])[0]
    return _ranked(children)[0]


def _ranked(lineages: Iterable[Lineage]) -> list[Lineage]:
    """The best comes first. A tie goes to the one with more steps, and then to the earlier."""
    return sorted(dict.fromkeys(lineages), key=lambda each: (each.diverged, -each.score, -each.steps))


def _lineages_to_keep(context: Context, timestep: int) -> int:
    """It falls geometrically, from one for each evaluation of a timestep."""
    settings = context.settings
    at_first = max(1, settings.most_evaluations / settings.timesteps)
    return round(at_first ** max(0, 1 - timestep / (_NARROWING * settings.timesteps)))


FRUGAL = budgeted(lambda context: partial(_advance, context))
