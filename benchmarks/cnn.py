"""The modern CNN against a fixed recipe.

The recipe is what a careful user would train without any search. It has three blocks of 24, 48 and 96 filters, AdamW
with a warm-up and a linear decay, shifts, flips and label smoothing. For digits, its flips are off. `frugal` has
`training = "modern"`, its default budget and 12 timesteps. "No search" is the same with a budget of 12, which trains
the starting design alone. The last column gives the recipe as many epochs as fit into the CPU time of `frugal`.

Fashion-MNIST has `limit = 13400`, which leaves about 4,000 training images. CIFAR-10 is half of its test set, with
1,500 training images. The fruit are 698 photographs from the Grocery Store dataset at 32 pixels, with 210 for training.
The figures are means of 5 runs on the same splits, and the differences are in points with paired 95% intervals. We
chose the design with seed 0, and these results use seed 2.
"""

from pathlib import Path

import pandas as pd

from . import recipe
from .harness import difference, experiment, problems_of, results_of, shared_data, table

EPOCHS = 12
RIVALS = {"recipe": "the recipe", "no-search": "no search", "longer": "the recipe in the same time"}


def _file(scratch: Path) -> Path:
    text = f"""
        seed = 2
        runs = 5
        approaches = ["frugal", "no-search"]
        variants.no-search = {{ approach = "frugal", budget = {EPOCHS} }}
        [datasets]
        fashion-mnist.limit = 13400
        cifar10.path = "{shared_data("cifar10")}"
        fruit = {{ path = "{shared_data("fruit-photos")}", image_size = 32 }}
        [applications.cnn]
        datasets = ["fruit", "cifar10", "fashion-mnist", "digits"]
        training = "modern"
        timesteps = {EPOCHS}
    """
    return experiment(scratch, text)


def measure(scratch: Path) -> str:
    file = _file(scratch)
    cells = results_of(file).set_index(["dataset", "approach", "run"])[["test_score", "cpu_seconds"]].sort_index()
    found = {key: tuple(values) for key, values in cells.iterrows()}
    for problem in problems_of(file):
        name, run = problem.setup.dataset, problem.run
        if (name, "recipe", run) not in found:
            _, seconds = found[name, "recipe", run] = recipe.train(problem.folds[2], EPOCHS, run, name != "digits")
            epochs = round(EPOCHS * found[name, "frugal", run][1] / seconds)
            found[name, "longer", run] = recipe.train(problem.folds[2], epochs, run, name != "digits")
    scores, times = (pd.Series({key: each[at] for key, each in found.items()}).sort_index() for at in (0, 1))
    names = ["fruit", "cifar10", "fashion-mnist", "digits"]
    plain = (
        [
            name,
            *(f"{scores[name, each].mean():.3f} in {times[name, each].mean():.1f} s" for each in ("frugal", *RIVALS)),
        ]
        for name in names
    )
    leads = (
        [
            name,
            *(difference(scores[name, "frugal"], scores[name, each]) for each in RIVALS),
            f"{times[name, 'frugal'].mean() / times[name, 'recipe'].mean():.1f}x",
        ]
        for name in names
    )
    return "\n\n".join(
        [
            table(["", "`frugal`", *RIVALS.values()], plain),
            table(["`frugal` minus", *RIVALS.values(), "CPU time against the recipe"], leads),
        ]
    )
