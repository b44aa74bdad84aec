"""An approach with several lineages. It starts eight random designs, and drops the worse half every three timesteps."""

from onmar.pipeline import Keep


def halving(context, moment):
    if moment.timestep == 0:
        (fresh,) = moment.lineages
        rng = context.rng(0, "designs")
        return Keep([moment.step(fresh, context.space.sample(rng)) for _ in range(8)])
    ranked = sorted(moment.lineages, key=lambda lineage: lineage.score, reverse=True)
    if moment.timestep % 3 == 0:
        ranked = ranked[: max(1, len(ranked) // 2)]
    return Keep([moment.step(lineage, lineage.design) for lineage in ranked])
