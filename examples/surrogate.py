"""An approach that fits a surrogate to its cell's evaluations, and tries only the designs that look most promising."""

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from onmar.pipeline import Keep

DRAWN = 100  # The random designs that the surrogate chooses from.
MEMORY = 500  # It learns from so many of the latest evaluations.


def surrogate(context, moment):
    settings, space = context.settings, context.space
    rng = context.rng(moment.timestep, "designs")
    (parent,) = moment.lineages
    count = settings.most_evaluations * (moment.timestep + 1) // settings.timesteps - moment.spent()
    designs = [space.sample(rng) for _ in range(max(DRAWN, count))]

    # A first step has no parent's score to gain on, and a step that diverged has no score of its own.
    known = [each for each in moment.evaluations()[-MEMORY:] if each.steps and not each.diverged]
    if len(known) >= 10:
        model = ExtraTreesRegressor(30, min_samples_leaf=2, random_state=int(rng.integers(2**31)))
        model.fit([space.encode(each.design) for each in known], [each.score - each.parent_score for each in known])
        gains = model.predict([space.encode(design) for design in designs])
        designs = [designs[index] for index in np.argsort(-gains, kind="stable")]

    children = moment.evaluate((parent, design) for design in designs[:count])
    return Keep([max([*children, parent], key=lambda lineage: lineage.score)])
