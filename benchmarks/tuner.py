"""`Tuner` against Optuna and three plain runs.

Two plain torch loops are tuned with 90 epochs in all. One classifies 2,000 Fashion-MNIST images, and the other predicts
house prices from 2,000 rows of the California table. Each has a network with two hidden layers, and tunes AdamW's
learning rate and weight decay, the dropout and the batch size. `Tuner` has its defaults, with 30 timesteps. Both loops
are development data.

Optuna is used through its own interface, with the TPE sampler and the median pruner. It gets two tries, with trials of
at most 30 and of at most 10 epochs. "Three rates" is three runs of 30 epochs with learning rates of 0.001, 0.003 and
0.01, a weight decay of 0.01, a dropout of 0.1 and batches of 64. Both rivals lower the rate along a cosine, and may
keep any epoch of any run. The figures are the test loss of the state that was best on validation, as means of 10 seeds.
A lower one is better. The differences have paired 95% intervals.
"""

import copy
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch
from torch import Tensor, nn

from onmar.analysis.statistics.inference import interval
from onmar.pipeline import Interval, Tuner

from .harness import each, experiment, problems_of, shared_data, table

BUDGET = 90
SEEDS = range(100, 110)
SPACE = {
    "rate": Interval(1e-5, 1e-1, log=True),
    "decay": Interval(1e-4, 1, log=True),
    "dropout": Interval(0, 0.6),
    "batch": [32, 64, 128, 256],
}
RATES = (0.001, 0.003, 0.01)
USUAL = {"decay": 0.01, "dropout": 0.1, "batch": 64}


@dataclass
class Loop:
    inputs: Tensor
    targets: Tensor
    outputs: int
    loss: Callable[[Tensor, Tensor], Tensor]

    def start(self, seed: int) -> Any:
        torch.manual_seed(seed)
        hidden = nn.Linear(self.inputs.shape[1], 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 64), nn.ReLU()
        model = nn.Sequential(*hidden, nn.Linear(64, self.outputs))
        return model, torch.optim.AdamW(model.parameters(), fused=True)

    def step(self, state: Any, design: dict[str, Any]) -> Any:
        model, optimiser = state
        model.train()[2].p = design["dropout"]
        optimiser.param_groups[0].update(lr=design["rate"], weight_decay=design["decay"])
        for batch in torch.randperm(2000).split(design["batch"]):
            optimiser.zero_grad()
            self.loss(model(self.inputs[batch]), self.targets[batch]).backward()
            optimiser.step()
        return state

    @torch.no_grad()
    def score(self, state: Any, rows: slice = slice(2000, 3000)) -> float:
        return self.loss(state[0].eval()(self.inputs[rows]), self.targets[rows]).item()


@cache
def loops() -> dict[str, Loop]:
    text = f"""
        runs = 1
        datasets.houses.path = "{shared_data("tables")}/regression/cal.housing.arff"
        datasets.houses.label_column = "medianHouseValue"
        datasets.houses.task = "regression"
        applications.templates.datasets = ["fashion-mnist", "houses"]
    """
    with tempfile.TemporaryDirectory() as folder:
        problems = problems_of(experiment(Path(folder), text))
    found = []
    for problem in problems:
        rows = np.random.default_rng(0).permutation(len(problem.dataset.labels))[:8000]
        inputs = torch.tensor(problem.dataset.inputs[rows].reshape(len(rows), -1), dtype=torch.float32)
        found.append((inputs, torch.tensor(problem.dataset.labels[rows])))
    (images, classes), (columns, prices) = found
    columns = ((columns - columns[:2000].mean(0)) / columns[:2000].std(0)).clamp(-5, 5)
    prices = ((prices - prices[:2000].mean()) / prices[:2000].std()).float()[:, None]
    return {
        "images, cross-entropy": Loop(images / 255, classes.long(), 10, nn.functional.cross_entropy),
        "prices, squared error": Loop(columns, prices, 1, nn.functional.mse_loss),
    }


def by_tuner(loop: Loop, seed: int) -> Any:
    return Tuner(SPACE, loop.start(seed), loop.step, loop.score, budget=BUDGET, seed=seed).run().state


@dataclass
class Runs:
    """Ordinary training runs that share the budget. It keeps the best state that any of them passes through."""

    loop: Loop
    seed: int
    left: int = BUDGET
    best: Any = None
    lowest: float = math.inf

    def train(self, design: dict[str, Any], epochs: int) -> Iterator[float]:
        """Gives the validation score after each epoch."""
        state = self.loop.start(self.seed)
        for epoch in range(min(epochs, self.left)):
            self.left -= 1
            rate = design["rate"] * (1 + math.cos(math.pi * epoch / epochs)) / 2
            score = self.loop.score(self.loop.step(state, design | {"rate": rate}))
            if score < self.lowest:
                self.best, self.lowest = copy.deepcopy(state), score
            yield score


def by_optuna(loop: Loop, seed: int, epochs: int) -> Any:
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=4, multivariate=True)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner(1, n_warmup_steps=1))
    runs = Runs(loop, seed)
    while runs.left:
        trial = study.ask()
        design = {
            gene: trial.suggest_float(gene, options.low, options.high, log=options.log)
            if isinstance(options, Interval)
            else trial.suggest_categorical(gene, options)
            for gene, options in SPACE.items()
        }
        scores = []
        for epoch, score in enumerate(runs.train(design, epochs)):
            scores.append(score)
            trial.report(score, epoch)
            if trial.should_prune():
                break
        if len(scores) == epochs:
            study.tell(trial, min(scores))
        else:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    return runs.best


def by_three_rates(loop: Loop, seed: int) -> Any:
    runs = Runs(loop, seed)
    for rate in RATES:
        list(runs.train(USUAL | {"rate": rate}, BUDGET // len(RATES)))
    return runs.best


def _gap(ours: np.ndarray, theirs: np.ndarray) -> str:
    low, high = interval(ours - theirs)
    return f"{np.mean(ours - theirs):+z.3f} ({low:+z.3f} to {high:+z.3f})"


WAYS: dict[str, Callable[[Loop, int], Any]] = {
    "`Tuner`": by_tuner,
    "Optuna, 30 epochs": partial(by_optuna, epochs=30),
    "Optuna, 10 epochs": partial(by_optuna, epochs=10),
    "three rates": by_three_rates,
}


def losses_with(seed: int) -> dict[str, list[float]]:
    """On each loop's test rows, for each of the ways."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return {
        name: [loop.score(tune(loop, seed), slice(3000, None)) for tune in WAYS.values()]
        for name, loop in loops().items()
    }


def measure(scratch: Path) -> str:
    by_seed = each(losses_with, [(seed,) for seed in SEEDS], scratch)
    rows = []
    for name in by_seed[0]:
        losses = np.transpose([found[name] for found in by_seed])
        ours, *of_optuna, plain = losses
        means = (f"{mean:.3f}" for mean in losses.mean(axis=1))
        rows.append([name, *means, _gap(ours, min(of_optuna, key=np.mean)), _gap(ours, plain)])
    return table(["", *WAYS, "`Tuner` minus the better Optuna", "`Tuner` minus three rates"], rows)
