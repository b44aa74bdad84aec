"""`Tuner` against plain recipes, Optuna, ASHA and PriorBand.

Fourteen small loops are tuned with 90 and with 300 steps in all. A step is a few batches, or two trees. Every method
gets the same starting design, first weights and batches, and may keep the best state of any step. `Tuner` is given
`start` and `anneal`, and the others lower the rate along a cosine. We developed its rule on seven loops, whose means
come first. The other seven were held out. For 300 steps, only those on which `Tuner` lost have a row.

"One run" trains the starting design for the whole budget. "Three rates" trains it at 1, 3 and 10 times its rate, for
a third each. Optuna has the TPE sampler and the median pruner, ASHA is Syne Tune's, and PriorBand is that of NePS.
Each library's longest run is a third of the budget, since a half and a sixth were no better in development.

The figures say how far the test loss lies above that of the better recipe, so a lower one is better. They are means of
5 seeds for 90 steps and of 3 for 300, where Optuna and ASHA had only 2, and PriorBand 1. This benchmark needs
`syne-tune`, `neural-pipeline-search` and Debian's `dataset-fashion-mnist`.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from onmar.analysis.statistics.inference import interval
from onmar.pipeline import Tuner

from .harness import each, table, with_ends
from .tuner_loops import DEVELOPMENT, HELD_OUT, loop_named
from .tuner_rivals import LIBRARIES, RECIPES, Runs

SEEDS = {90: range(100, 105), 300: range(100, 103)}  # For each budget.
FEWER_SEEDS = {("Optuna", 300): 2, ("ASHA", 300): 2, ("PriorBand", 300): 1}
OURS = "`Tuner`"
# The budget is divided by this for a method's longest run.
SHARES = {OURS: 1, "one run": 1} | dict.fromkeys(["three rates", *LIBRARIES], 3)
Way = tuple[str, int, int]  # The method, the budget and the share.


def loss_of(way: Way, name: str, seed: int) -> float:
    """On the test rows, of the state that was best on validation."""
    method, budget, share = way
    loop = loop_named(name)
    if method == OURS:
        arguments = {"budget": budget, "seed": seed, "start": loop.start, "anneal": "rate"}
        return loop.test(Tuner(loop.space, loop.first(seed), loop.step, loop.score, **arguments).run().state)
    runs = Runs(loop, seed, budget)
    (RECIPES | LIBRARIES)[method](runs, budget // share)
    return loop.test(runs.best)


def losses(way: Way, names: Sequence[str], scratch: Path) -> np.ndarray:
    """Loop by seed."""
    method, budget, _ = way
    seeds = SEEDS[budget][: FEWER_SEEDS.get((method, budget))]
    jobs = [(way, name, seed) for name in names for seed in seeds]
    return np.reshape(each(loss_of, jobs, scratch), (len(names), -1))


def _above(loss: np.ndarray, better: np.ndarray) -> np.ndarray:
    return (loss - better) / better.mean(axis=1, keepdims=True)


def _percent(gaps: np.ndarray, with_interval: bool) -> str:
    if not with_interval:
        return f"{100 * gaps.mean():+z.1f}%"
    return with_ends(100 * gaps.mean(), *interval(100 * gaps), unit="%")


def _rows(budget: int, title: str, names: Sequence[str], scratch: Path) -> list[list[str]]:
    found = {method: losses((method, budget, share), names, scratch) for method, share in SHARES.items()}
    better = np.array([min((found[recipe][at] for recipe in RECIPES), key=np.mean) for at in range(len(names))])
    gaps = {method: _above(loss, better[:, : loss.shape[1]]) for method, loss in found.items()}
    listed = [at for at in range(len(names)) if budget == min(SEEDS) or gaps[OURS][at].mean() > 0]
    groups = {names[at]: [at] for at in listed if names[at] in HELD_OUT}
    groups[f"**mean of the {title} loops**"] = list(range(len(names)))
    groups["the same without the poor start"] = [at for at, name in enumerate(names) if "poor start" not in name]
    return [
        [label, *(_percent(gap[members].mean(axis=0), method == OURS) for method, gap in gaps.items())]
        for label, members in groups.items()
    ]


def measure(scratch: Path) -> str:
    tables = []
    for budget in SEEDS:
        rows = _rows(budget, "development", list(DEVELOPMENT), scratch)
        rows += _rows(budget, "held-out", list(HELD_OUT), scratch)
        tables.append(table([f"{budget} steps", OURS, *RECIPES, *LIBRARIES], rows))
    return "\n\n".join(tables)
