"""`Tuner` against Optuna.

Two plain torch loops are tuned with 90 epochs in all. One classifies 2,000 Fashion-MNIST images, and the other predicts
house prices from 2,000 rows of the California table. Each has a network with two hidden layers, and tunes AdamW's
learning rate and weight decay, the dropout and the batch size. `Tuner` has its defaults, with 30 timesteps.

Optuna is used through its own interface, with the TPE sampler and the median pruner, and may keep any epoch of any
trial. It gets two tries, with trials of at most 30 and of at most 10 epochs. The figures are the test loss of the state
that was best on validation, as means of 10 seeds. A lower one is better. The difference has a paired 95% interval.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch
from torch import Tensor, nn

from onmar.analysis.statistics.inference import interval
from onmar.pipeline import Interval, Tuner

from .harness import experiment, problems_of, shared_data, table

BUDGET = 90
SEEDS = range(100, 110)
SPACE = {
    "rate": Interval(1e-5, 1e-1, log=True),
    "decay": Interval(1e-4, 1, log=True),
    "dropout": Interval(0, 0.6),
    "batch": [32, 64, 128, 256],
}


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


def loops(scratch: Path) -> dict[str, Loop]:
    text = f"""
        runs = 1
        datasets.houses.path = "{shared_data("tables")}/regression/cal.housing.arff"
        datasets.houses.label_column = "medianHouseValue"
        datasets.houses.task = "regression"
        applications.templates.datasets = ["fashion-mnist", "houses"]
    """
    found = []
    for problem in problems_of(experiment(scratch, text)):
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


def by_optuna(loop: Loop, seed: int, epochs: int) -> Any:
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=4)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner(1, n_warmup_steps=1))
    left, best, lowest = BUDGET, None, math.inf
    while left:
        trial, state = study.ask(), loop.start(seed)
        design = {
            gene: trial.suggest_float(gene, each.low, each.high, log=each.log)
            if isinstance(each, Interval)
            else trial.suggest_categorical(gene, each)
            for gene, each in SPACE.items()
        }
        scores = []
        while left and len(scores) < epochs and not trial.should_prune():
            left -= 1
            scores.append(loop.score(loop.step(state, design)))
            trial.report(scores[-1], len(scores) - 1)
            if scores[-1] < lowest:
                best, lowest = copy.deepcopy(state), scores[-1]
        if len(scores) == epochs:
            study.tell(trial, min(scores))
        else:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
    return best


def measure(scratch: Path) -> str:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    rows = []
    for name, loop in loops(scratch).items():
        ours, *theirs = (
            np.array([loop.score(tune(loop, seed), slice(3000, None)) for seed in SEEDS])
            for tune in (by_tuner, partial(by_optuna, epochs=30), partial(by_optuna, epochs=10))
        )
        gaps = ours - min(theirs, key=np.mean)
        low, high = interval(gaps)
        rows.append(
            [
                name,
                *(f"{each.mean():.3f}" for each in (ours, *theirs)),
                f"{gaps.mean():+z.3f} ({low:+z.3f} to {high:+z.3f})",
            ]
        )
    return table(["", "`Tuner`", "Optuna, 30 epochs", "Optuna, 10 epochs", "`Tuner` minus the better Optuna"], rows)
