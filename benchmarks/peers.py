"""Against Optuna and population-based training.

This uses the first 10 runs of the section above, with the same splits and the same application code. Each other tool
gets the CPU time that `guarded` took, and in a second row the time that the baseline took. Its result is the test score
of the state that had the best validation score at any timestep.

Optuna uses TPE and the median pruner, and starts from five of onmar's random designs. It searches the whole design
space for one design that is used at all timesteps. Population-based training (PBT) is Syne Tune's. It tunes the
optimiser, learning rate and dropout of the fixed network described below, with batch norm added. It has as many members
as the time allows. The brackets give paired 95% intervals. This benchmark needs the extra `.[peers]`.
"""

import datetime
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import pandas as pd
from syne_tune.backend.trial_status import Trial
from syne_tune.config_space import choice
from syne_tune.optimizer.schedulers.pbt import PopulationBasedTraining

from onmar.pipeline.applications.cnn.genes import LAYER_GENES, MAX_LAYERS, TRAINING_GENES
from onmar.pipeline.common.errors import Diverged
from onmar.pipeline.common.resources import available_cores
from onmar.pipeline.engine.space import Chromosome, Design
from onmar.pipeline.experiment.problem import Problem

from . import guarded
from .epoch import DESIGN
from .harness import problems_of, results_of, table

RUNS = 10


class _OutOfTime(Exception):
    pass


class _BudgetedRun:
    """Steps the application, and keeps the best state within each budget."""

    def __init__(self, problem: Problem, budgets: list[float]) -> None:
        self._start = time.process_time()
        self._budgets = budgets
        self.rng = problem.rng("peer")
        self.application = problem.application(2)
        self.timesteps = problem.setup.settings.timesteps
        self._best = [(-1.0, self.application.start())] * len(budgets)

    def step(self, state: Any, design: Design) -> tuple[Any, float]:
        spent = time.process_time() - self._start  # A step that begins in time counts.
        if spent > max(self._budgets):
            raise _OutOfTime
        with suppress(Diverged):
            state = self.application.step(state, design, self.rng)
        score = self.application.score(state, "validation").accuracy
        self._best = [
            (score, state) if spent <= budget and score >= best[0] else best
            for best, budget in zip(self._best, self._budgets, strict=True)
        ]
        return state, score

    def test_scores(self) -> list[float]:
        return [self.application.score(state, "test").accuracy for _, state in self._best]


def _design(space: Any, pick: Callable[[str, Any, Callable[[Design], Any]], Any]) -> Design:
    """`pick` is given a parameter's name, its options, and how to read it off a design."""
    if isinstance(space, Chromosome):
        return {
            gene: pick(gene, options, lambda design, gene=gene: design[gene]) for gene, options in space.genes.items()
        }
    design = {
        gene: pick(gene, options, lambda design, gene=gene: design[gene]) for gene, options in TRAINING_GENES.items()
    }
    for stack, genes in LAYER_GENES.items():
        depth = pick(stack, tuple(range(1, MAX_LAYERS + 1)), lambda design, stack=stack: len(design[stack]))
        design[stack] = [
            {
                gene: pick(
                    f"{stack}{at}.{gene}",
                    options,
                    lambda design, place=(stack, at, gene): design[place[0]][place[1]][place[2]],
                )
                for gene, options in genes.items()
            }
            for at in range(depth)
        ]
    return space.repaired(design)


def _optuna(problem: Problem, budgets: list[float]) -> list[float]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    run = _BudgetedRun(problem, budgets)
    space = run.application.space
    sampler = optuna.samplers.TPESampler(seed=problem.run, n_startup_trials=5)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=optuna.pruners.MedianPruner(1, 1))
    for drawn in (space.sample(run.rng) for _ in range(5)):
        given: dict[str, Any] = {}
        _design(space, lambda name, _, read, drawn=drawn, given=given: given.setdefault(name, read(drawn)))
        study.enqueue_trial(given)
    with suppress(_OutOfTime):
        while True:
            trial = study.ask()
            state = run.application.start()
            best = 0.0
            design = _design(space, lambda name, options, _, trial=trial: trial.suggest_categorical(name, options))
            for t in range(run.timesteps):
                state, score = run.step(state, design)
                best = max(best, score)
                trial.report(best, t)
                if trial.should_prune():
                    study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                    break
            else:
                study.tell(trial, best)
    return run.test_scores()


def _tuned(config: dict[str, Any]) -> Design:
    return {
        "convolutions": [layer | {"batch_norm": True} for layer in DESIGN["convolutions"]],
        "dense": [layer | {"batch_norm": True, "dropout": config["dropout"]} for layer in DESIGN["dense"]],
        **{gene: config[gene] for gene in TRAINING_GENES},
    }


def _pbt(problem: Problem, budget: float) -> float:
    genes = {**TRAINING_GENES, "dropout": LAYER_GENES["dense"]["dropout"]}
    probe = _BudgetedRun(problem, [np.inf])
    design = _tuned({gene: options[0] for gene, options in genes.items()})
    state = probe.step(probe.application.start(), design)[0]
    start = time.process_time()
    probe.step(state, design)
    size = max(2, int(budget / (time.process_time() - start) / probe.timesteps))
    run = _BudgetedRun(problem, [budget])
    scheduler = PopulationBasedTraining(
        {gene: choice(list(options)) for gene, options in genes.items()}, "score", "epoch", max_t=10 * run.timesteps,
        do_minimize=False, random_seed=problem.run, population_size=size, perturbation_interval=2,
    )  # fmt: skip
    states: list[tuple[Any, int]] = []

    def member() -> Trial:
        suggestion = scheduler.suggest()
        parent = suggestion.checkpoint_trial_id
        states.append((run.application.start(), 0) if parent is None else states[parent])
        trial = Trial(len(states) - 1, suggestion.config, datetime.datetime.now())
        scheduler.on_trial_add(trial)
        return trial

    members = [member() for _ in range(size)]
    with suppress(_OutOfTime):
        while True:
            for place, trial in enumerate(members):
                state, epoch = states[trial.trial_id]
                state, score = run.step(state, _tuned(trial.config))
                states[trial.trial_id] = state, epoch + 1
                if scheduler.on_trial_result(trial, {"score": score, "epoch": epoch + 1}) != "CONTINUE":
                    members[place] = member()
    return run.test_scores()[0]


def _peers(problem: Problem, budgets: list[float]) -> list[float]:
    by_pbt = [_pbt(problem, budget) if problem.setup.application == "cnn" else np.nan for budget in budgets]
    return [*_optuna(problem, budgets), *by_pbt]


def _peers_of(file: Path, pair: tuple[str, str], runs: range, budgets: list[float]) -> list[list[float]]:
    problems = [each for each in problems_of(file) if (each.setup.application, each.setup.dataset) == pair]
    return [_peers(problems[run], budgets) for run in runs]


def measure(scratch: Path) -> str:
    rows = []
    with ProcessPoolExecutor(available_cores(), get_context("spawn")) as pool:
        for file in guarded.files(scratch.parent / "guarded"):
            results = results_of(file).query("run < @RUNS and application != 'video'")
            for pair, cells in results.groupby(["application", "dataset"], sort=False):
                ours = cells.pivot_table("test_accuracy", "run", "approach")
                budgets = cells.groupby("approach").cpu_seconds.mean()[["guarded", "baseline"]]
                halves = [
                    pool.submit(_peers_of, file, pair, range(at, at + RUNS // 2), list(budgets))
                    for at in (0, RUNS // 2)
                ]
                theirs = pd.DataFrame([row for half in halves for row in half.result()])
                for index, (name, seconds) in enumerate(budgets.items()):
                    against = (theirs[index], theirs[2 + index])
                    rows.append(
                        [
                            *(", ".join(pair), f"`{name}`", f"{seconds:.1f} s", f"{ours[name].mean():.3f}"),
                            *("" if peer.isna().any() else guarded.difference(ours[name], peer) for peer in against),
                        ]
                    )
    return table(["", "onmar's approach", "CPU time", "test accuracy", "points above Optuna", "points above PBT"], rows)
