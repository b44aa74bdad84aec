"""`pbt`: population-based training (Jaderberg et al. 2017), with truncation selection."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

import numpy as np

from ..engine.approach import Context, Keep, Moment
from ..engine.ga import neighbour
from ..engine.lineage import Lineage, best_so_far
from ..engine.space import Chromosome, Design, DesignSpace, Interval
from .budget import Spending, allowance, budgeted, first_steps, keep

_TRUNCATION = 0.5  # The share of the members that are replaced, and the share that they are copied from.
_FACTORS = (0.8, 1.2)


def _train(context: Context, moment: Moment) -> Keep:
    """The population is as large as this timestep's share of the budget. The best state so far is kept beside it."""
    rng = context.rng(moment.timestep, "pbt")
    size = allowance(context, moment)
    best, *members = moment.lineages
    ranked = sorted(members, key=lambda member: (member.diverged, -member.score))
    cut = math.ceil(_TRUNCATION * size)
    # A member on its own has no better one to copy, and explores only after it has diverged.
    replaces = size > 1 and moment.timestep % context.settings.pbt_interval == 0
    survivors = ranked[: size - cut if replaces else size]
    going_on = [(member, member.design) for member in survivors if not member.diverged]
    others = _replacements(context.space, ranked[:cut], rng) if ranked else first_steps(context, moment, best, rng)
    population = list(dict.fromkeys(Spending(context, moment).all_of(chain(going_on, others))))
    return keep(context, moment, [best_so_far(best, *population), *population])


def _replacements(
    space: DesignSpace, models: Sequence[Lineage], rng: np.random.Generator
) -> Iterator[tuple[Lineage, Design]]:
    while True:
        model = models[int(rng.integers(len(models)))]
        yield model, _explored(space, model.design, rng)


def _explored(space: DesignSpace, design: Design, rng: np.random.Generator) -> Design:
    """Some genes are drawn anew, and the other numbers are scaled up or down."""
    mutant = dict(neighbour(space, design, rng))
    genes = space.genes if isinstance(space, Chromosome) else {}
    for gene, options in genes.items():
        if isinstance(options, Interval) and mutant[gene] == design[gene]:
            mutant[gene] = options.nearest(design[gene] * float(rng.choice(_FACTORS)))
    return mutant


PBT = budgeted(lambda context: partial(_train, context), reads=["pbt_interval"])
