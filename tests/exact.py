"""A walk in whole numbers, as an application and as a training loop, whose scores are the same on any machine.

stored/exact-1.zip holds what these cases gave, and pickled tuners that name this module's functions. So a change to an
existing case or function breaks its test. Add new ones beside them.
"""

import json
import random
from functools import partial
from unittest import mock

import numpy as np

from onmar.pipeline import Application, Choice, Chromosome, Diverged, Interval, Keep, Tuner, run_once

OF_THE_PAPER = ["baseline", *(f"{kind}-{learner}" for kind in ("onmar", "offmar") for learner in ("knn", "rf", "xgb"))]
GATES = ["guarded", "static", "periodic", "random-gate", "last-score", "half-search"]
BUDGETED = ["frugal", "random-search", "optuna", "pbt"]
APPROACHES = OF_THE_PAPER + GATES + BUDGETED

GENES = {
    "gait": ["crawl", "stride", "leap"],
    "pace": Interval(1, 40, integer=True),
    "rate": Interval(0.01, 1, log=True),
    "lean": Interval(-1, 1),
    "height": [0, 1, 2, 3],  # Only a leap reads it.
}
FEW_GENES = {"gait": ["crawl", "leap"], "height": [1, 3]}
USUAL = {"gait": "stride", "pace": 9, "rate": 0.2, "lean": 0.1, "height": 0}
START = (0, 960)  # The steps taken, and the distance left.


def walked(state, design, luck, steady_for):
    """The best pace falls as the walk goes on. The highest leap falls over, but not in the first `steady_for` steps."""
    steps, distance = map(int, state)
    design = USUAL | design
    height = design["height"] if design["gait"] == "leap" else 0
    if steps >= steady_for and (height == 3 or design["pace"] > 37):
        raise Diverged
    gain = {"crawl": 45, "stride": 60, "leap": 40}[design["gait"]] + 15 * (height % 3) + luck
    gain -= 3 * abs(design["pace"] - 24 + 2 * steps)
    gain -= abs(round(design["rate"] * 1e4) - 2000) // 200 + abs(round(design["lean"] * 1e4)) // 500
    return steps + 1, min(1000, max(0, distance - gain))


class Walk(Application):
    """It predicts as many examples wrongly as its distance says, or misses each number by that distance."""

    space = Chromosome(GENES)
    feature_names = ("distance",)
    steady_for = 0

    def start(self):
        return np.array(START)

    def step(self, state, design, rng):
        return np.array(walked(state, design, int(rng.integers(32)), self.steady_for))

    def trial(self, state, design, rng):
        """It misses some falls, so that a chosen design can diverge too."""
        stumbles = self.steady_for if rng.integers(2) else 99
        return np.array(walked(state, design, int(rng.integers(16)), stumbles))

    def effective(self, state, design):
        return {gene: value for gene, value in design.items() if gene != "height" or design["gait"] == "leap"}

    def predict(self, state, part):
        labels = self.fold.labels(part)
        distance = int(state[1]) + (24 if part == "test" else 0)
        if self.fold.is_regression:
            return labels + distance
        return np.where(np.arange(len(labels)) < distance // 8, (labels + 1) % self.fold.classes, labels)

    def meta_features(self, state, held_out, rng):
        return {"distance": int(state[1]) + int(rng.integers(8))}


class SteadyWalk(Walk):
    steady_for = 1


class ShortWalk(Walk):
    space = Chromosome(FEW_GENES)


class ShortSteadyWalk(ShortWalk):
    steady_for = 1


def step(state, design, steady_for=0):
    """It draws from both global generators, which a tuner seeds."""
    luck = random.randrange(16) + int(np.random.randint(16))  # noqa: NPY002
    return walked(state, design, luck, steady_for)


def steady_step(state, design):
    return step(state, design, steady_for=1)


def distance(state):
    return state[1]


def nearness(state):
    return 1000 - state[1]


def searches_when_behind(context, moment):
    if moment.timestep < 2 or moment.knowledge[-1].performance <= moment.knowledge[-2].performance:
        return Choice(moment.search())
    return Choice(moment.design, moment.knowledge[-1].performance)


def tries_a_few(context, moment):
    rng = context.rng(moment.timestep, "designs")
    designs = [context.space.sample(rng) for _ in range(3)]
    scores = moment.try_out([*designs, designs[0]])
    return Choice(designs[scores.index(max(scores))])


def keeps_two(context, moment):
    """It steps a lineage twice in a timestep, repeats a step, and reads its notes and what it has spent."""
    rng = context.rng(moment.timestep, "designs", moment.spent(), len(moment.notes or []))
    children = [moment.step(parent, context.space.sample(rng)) for parent in moment.lineages for _ in range(2)]
    children.append(moment.step(moment.lineages[0], children[0].design))
    if moment.timestep == 2:
        children.append(moment.step(children[1], children[1].design))
    usable = [child for child in children if child.steps <= moment.timestep + 1]
    ranked = sorted(usable, key=lambda child: -child.score)
    return Keep(ranked[:2], [*(moment.notes or []), [child.score for child in children]])


def mixes_both(context, moment):
    """A search, and then steps or a plain choice in turn."""
    design = moment.search()
    if moment.timestep % 2:
        return Choice(design)
    mutant = context.space.mutate(design, 0.5, context.rng(moment.timestep, "mutant"))
    return Keep([moment.step(moment.lineages[0], each) for each in (design, mutant)])


RULES = {rule.__name__: rule for rule in (searches_when_behind, tries_a_few, keeps_two, mixes_both)}
SIZES = {"timesteps": 8, "population": 4, "generations": 2, "theta_t": 3}
# The validation part has 128 examples, so every accuracy and every sum of them is exact in binary.
ACCURACY = {"limit": 1280, "theta_p_relative": 1.0, **SIZES}
ERROR = {"medium": "tables", "task": "regression", "metric": "mae", "theta_p": 750, **SIZES}
# Optuna's sampler sorts equal values, and NumPy's default sort orders those differently on each kind of CPU.
stable_sorting = mock.patch.object(np, "argsort", partial(np.argsort, kind="stable"))


def _untimed(rows):
    return json.loads(rows.filter(regex="(?<!seconds)$").to_json(orient="records", double_precision=15))


@stable_sorting
def cell(application, data, approach, **settings):
    run = run_once(application, data, RULES.get(approach, approach), **settings)
    counts = {name: run.result[name] for name in ("searches", "evaluations", "diverged", "stopped", "test_score")}
    return {"trace": _untimed(run.trace), "schedule": [dict(design) for design in run.schedule], **counts}


def as_clustering(application, approach):
    """The walk in clustering's place, since `frugal` and random search treat that application in their own way."""
    with mock.patch("onmar.pipeline.applications.clustering.application.Clustering", application):
        return cell("clustering", "digits", approach, **ACCURACY)


def tuner(approach, genes=GENES, score=distance, **settings):
    chosen = steady_step if approach == "optuna" else step
    return Tuner(genes, START, chosen, score, **{"timesteps": 10, "approach": approach, "seed": 3} | settings)


@stable_sorting
def outcome(tuner):
    tuner.run()
    return {"trace": _untimed(tuner.trace), "schedule": tuner.schedule, "score": tuner.score, "end": list(tuner.state)}


def tuned(*arguments, **settings):
    return outcome(tuner(*arguments, **settings))


def _cases():
    """No trial of `optuna` diverges at its first step, since the stored release handled such trials wrongly."""
    for approach in APPROACHES + list(RULES):
        walk = SteadyWalk if approach == "optuna" else Walk
        yield f"accuracy/{approach}", partial(cell, walk, "digits", approach, **ACCURACY)
        if not approach.endswith(("-rf", "-xgb")):
            yield f"error/{approach}", partial(cell, walk, "sklearn-diabetes", approach, seed=5, run=1, **ERROR)
    for approach in APPROACHES:
        yield f"tuner/{approach}", partial(tuned, approach)
    for approach in BUDGETED:
        walk, short = (SteadyWalk, ShortSteadyWalk) if approach == "optuna" else (Walk, ShortWalk)
        yield f"as-clustering/{approach}", partial(as_clustering, walk, approach)
        yield f"lean-budget/{approach}", partial(cell, walk, "digits", approach, budget=11, **ACCURACY)
        yield f"few-designs/{approach}", partial(cell, short, "digits", approach, **ACCURACY)
        yield f"few-designs-as-clustering/{approach}", partial(as_clustering, short, approach)
        yield f"tuner-few-designs/{approach}", partial(tuned, approach, FEW_GENES, budget=60)
        yield f"tuner-maximise/{approach}", partial(tuned, approach, score=nearness, maximise=True, budget=70)
    for seed in (1, 2):  # With room for the rounds of repair that its meta-learner screens.
        yield f"roomy-{seed}/guarded", partial(cell, Walk, "digits", "guarded", seed=seed, search_share=1, **ACCURACY)
    yield "few-designs/baseline", partial(cell, ShortWalk, "digits", "baseline", **ACCURACY)
    yield "tuner-lean-budget/frugal", partial(tuned, "frugal", budget=10)


CASES = dict(_cases())
