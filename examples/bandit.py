"""A bandit for each gene. It takes the value that has gained most in this run, or with some chance a random one."""

import json
from collections import defaultdict
from statistics import mean

from onmar.pipeline import Keep

SUMMARY = mean  # Of the gains that a value has brought.


def rule(context, moment):
    rng = context.rng(moment.timestep, "bandit")
    (parent,) = moment.lineages
    children = []
    for _ in range(context.settings.most_evaluations // context.settings.timesteps):
        design = context.space.sample(rng)
        for gene, gains in _gains(moment.evaluations()).items():
            if rng.random() >= context.options["explore"]:
                design[gene] = max(gains, key=lambda value: SUMMARY(gains[value]))
        children.append(moment.step(parent, design))
    return Keep([max([*children, parent], key=lambda lineage: lineage.score)])


def _gains(evaluations):
    """By gene and value. A first step has no parent's score to gain on."""
    found = defaultdict(lambda: defaultdict(list))
    for each in evaluations:
        if each.steps and not each.diverged:
            for gene, value in json.loads(each.effective).items():
                found[gene][value].append(each.score - each.parent_score)
    return found
