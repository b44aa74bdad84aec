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


def _advance(context: Context, moment: Moment) -> Keep:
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
