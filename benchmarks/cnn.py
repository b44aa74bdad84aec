"""The modern CNN against a fixed recipe.

The recipe has three blocks of 24, 48 and 96 filters, AdamW with a warm-up and a linear decay, and label smoothing. It
gets onmar's shifts, flips, weight averaging and choice of epoch. `frugal` has `training = "modern"`, its default budget
and 12 timesteps. "No search" trains its starting design alone.

There are 5 runs, which train on 210 photographs of fruit at 32 pixels, 600 images of CIFAR-10 or Fashion-MNIST, or
about 540 digits. All four are development data, and we did not tune the recipe, which favours onmar.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.analysis.statistics.inference import interval
from onmar.pipeline.engine.space import new_design

from . import recipe
from .harness import difference, each, experiment, problems_of, results_of, shared_data, table, with_ends

EPOCHS = 12
RIVALS = {"recipe": "the recipe", "no-search": "no search", "longer": "the recipe in the same time"}


def _file(scratch: Path) -> Path:
    text = f"""
        seed = 2
        runs = 5
        approaches = ["frugal", "no-search"]
        variants.no-search = {{ approach = "frugal", budget = {EPOCHS} }}
        [datasets]
        fashion-mnist.limit = 2000
        cifar10 = {{ path = "{shared_data("cifar10")}", limit = 2000 }}
        fruit = {{ path = "{shared_data("fruit-photos")}", image_size = 32 }}
        [applications.cnn]
        datasets = ["fruit", "cifar10", "fashion-mnist", "digits"]
        training = "modern"
        timesteps = {EPOCHS}
    """
    return experiment(scratch, text)


def by_the_recipe(name: str, run: int, seconds_of_frugal: float, file: Path) -> dict[str, tuple[float, float]]:
    problem = next(found for found in problems_of(file) if (found.setup.dataset, found.run) == (name, run))
    start = new_design(problem.application(2).space, problem.rng("recipe"), is_first=True)
    train = partial(recipe.train, problem.folds[2], seed=run, shift=start["shift"], flip=start["flip"])
    score, seconds = train(EPOCHS)
    return {"recipe": (score, seconds), "longer": train(round(EPOCHS * seconds_of_frugal / seconds))}


def _mean_lead(scores: pd.Series, names: list[str], rival: str) -> str:
    gaps = [100 * (scores[name, "frugal"] - scores[name, rival]).to_numpy() for name in names]
    return with_ends(float(np.mean(gaps)), *interval(*gaps))


def measure(scratch: Path) -> str:
    file = _file(scratch)
    results = results_of(file)
    cells = results.set_index(["dataset", "approach", "run"])[["test_score", "cpu_seconds"]]
    found = {key: tuple(values) for key, values in cells.iterrows()}
    searched = results[results.approach == "frugal"]
    jobs = [(cell.dataset, cell.run, cell.cpu_seconds, file) for cell in searched.itertuples()]
    for (name, run, *_), trained in zip(jobs, each(by_the_recipe, jobs, scratch), strict=True):
        found |= {(name, rival, run): figures for rival, figures in trained.items()}
    scores, times = (pd.Series({key: pair[at] for key, pair in found.items()}).sort_index() for at in (0, 1))
    names = ["fruit", "cifar10", "fashion-mnist", "digits"]
    leads = (
        [
            name,
            *(difference(scores[name, "frugal"], scores[name, rival]) for rival in RIVALS),
            f"{times[name, 'frugal'].mean() / times[name, 'recipe'].mean():.1f}x",
        ]
        for name in names
    )
    mean = ["mean", *(_mean_lead(scores, names, rival) for rival in RIVALS), ""]
    return table(["`frugal` minus", *RIVALS.values(), "CPU time against the recipe"], [*leads, mean])
