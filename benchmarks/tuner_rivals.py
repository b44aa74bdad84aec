"""What an engineer would run in the place of `Tuner`. Each starts from the user's design and lowers the rate."""

import copy
import logging
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import count, islice
from typing import Any

import numpy as np
import optuna
import torch

from onmar.pipeline import Interval
from onmar.pipeline.engine.randomness import seed_from, stream

from .tuner_loops import TrainingLoop

_DIVERGED = 1e3  # The score that a library is told.


@dataclass
class Runs:
    """Ordinary training runs that share the budget. It keeps the best state that any of them passes through."""

    loop: TrainingLoop
    seed: int
    left: int
    best: Any = None
    lowest: float = math.inf

    def train(self, design: dict[str, Any], length: int) -> Iterator[float]:
        """Gives the validation score after each step. A run that diverges ends. The batches are those of `Tuner`."""
        state = self.loop.first(self.seed)
        for depth in range(length):
            if not self.left:
                return
            self.left -= 1
            rate = design["rate"] * (1 + math.cos(math.pi * depth / length)) / 2
            torch.manual_seed(seed_from(stream(self.seed, "tuner", "user", depth)))
            state = self.loop.step(state, design | {"rate": rate})
            score = self.loop.score(state)
            if not math.isfinite(score):
                yield _DIVERGED
                return
            if score < self.lowest:
                self.best, self.lowest = copy.deepcopy(state), score
            yield min(score, _DIVERGED)


def one_run(runs: Runs, length: int) -> None:
    list(runs.train(runs.loop.start, length))


def three_rates(runs: Runs, length: int) -> None:
    start = runs.loop.start
    for factor in (1, 3, 10):
        list(runs.train(start | {"rate": factor * start["rate"]}, length))


def by_optuna(runs: Runs, length: int) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=runs.seed, n_startup_trials=4, multivariate=True)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.MedianPruner(1, n_warmup_steps=1))
    study.enqueue_trial(runs.loop.start)
    while runs.left:
        trial = study.ask()
        design = {gene: _suggested(trial, gene, options) for gene, options in runs.loop.space.items()}
        scores = []
        for depth, score in enumerate(runs.train(design, length)):
            scores.append(score)
            trial.report(score, depth)
            if trial.should_prune():
                break
        if len(scores) == length:
            study.tell(trial, min(scores))
        else:
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)


def _suggested(trial: optuna.Trial, gene: str, options: Any) -> Any:
    if not isinstance(options, Interval):
        return trial.suggest_categorical(gene, options)
    suggest = trial.suggest_int if options.integer else trial.suggest_float
    return suggest(gene, options.low, options.high, log=options.log)


def by_asha(runs: Runs, length: int) -> None:
    from syne_tune import config_space
    from syne_tune.backend.trial_status import Trial
    from syne_tune.optimizer.baselines import ASHA

    def domain(options: Any) -> Any:
        if not isinstance(options, Interval):
            return config_space.choice(options)
        real = config_space.loguniform if options.log else config_space.uniform
        return (config_space.randint if options.integer else real)(options.low, options.high)

    logging.getLogger("syne_tune").setLevel(logging.ERROR)
    np.random.seed(runs.seed)  # noqa: NPY002
    space = {gene: domain(options) for gene, options in runs.loop.space.items()}
    first = [dict(runs.loop.start)]
    scheduler = ASHA(space, "loss", "step", length, random_seed=runs.seed, points_to_evaluate=first)
    for number in count():
        if not runs.left:
            return
        trial = Trial(number, scheduler.suggest().config, datetime.now())
        scheduler.on_trial_add(trial)
        for depth, score in enumerate(runs.train(trial.config, length), start=1):
            if scheduler.on_trial_result(trial, {"loss": score, "step": depth}) == "STOP":
                break


def by_priorband(runs: Runs, length: int) -> None:
    """A design that is promoted goes on from where it was, and the user's own design gets a whole run first."""
    import neps

    def parameter(options: Any, prior: Any) -> Any:
        belief = {"prior": prior, "prior_confidence": "medium"}
        if not isinstance(options, Interval):
            return neps.HPOCategorical(options, **belief)
        kind = neps.HPOInteger if options.integer else neps.HPOFloat
        return kind(options.low, options.high, log=options.log, **belief)

    random.seed(runs.seed), np.random.seed(runs.seed), torch.manual_seed(runs.seed)  # noqa: NPY002
    genes = {gene: parameter(options, runs.loop.start[gene]) for gene, options in runs.loop.space.items()}
    space = neps.SearchSpace(genes | {"steps": neps.HPOInteger(max(1, length // 9), length, is_fidelity=True)})
    optimiser = neps.AskAndTell(neps.algorithms.priorband(space, sample_prior_first="highest_fidelity"))
    under_way: dict[str, tuple[Iterator[float], list[float]]] = {}
    while runs.left:
        trial = optimiser.ask()
        design = {gene: trial.config[gene] for gene in genes}
        run, scores = under_way.setdefault(repr(design), (runs.train(design, length), []))
        with torch.random.fork_rng():  # NePS draws its designs from torch's generator, which each step seeds.
            scores += islice(run, max(0, trial.config["steps"] - len(scores)))
        optimiser.tell(trial, min(scores[: trial.config["steps"]]))


Rival = Callable[[Runs, int], None]
RECIPES: dict[str, Rival] = {"one run": one_run, "three rates": three_rates}
LIBRARIES: dict[str, Rival] = {"Optuna": by_optuna, "ASHA": by_asha, "PriorBand": by_priorband}
