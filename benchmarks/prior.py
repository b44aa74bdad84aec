"""A prior learned from other datasets.

The question is whether `frugal` gains by proposing the designs that paid on other datasets. The baseline first clusters
three datasets for 10 runs. From its traces we count the genes' values in the timesteps that raised the validation
accuracy. The counts are kept apart by the state: the first timestep, then the early, middle and late ones.

`frugal` then draws its genes from the counts of the two other datasets. Half of each draw stays uniform, so that its
candidates remain diverse. The settings are those of the clustering benchmark above, with 30 runs. The difference is in
points, with a paired 95% interval.
"""

import json
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.pipeline import load_results
from onmar.pipeline.applications.clustering.genes import GENES, effective
from onmar.pipeline.approaches.budget import budgeted
from onmar.pipeline.approaches.frugal import FRUGAL
from onmar.pipeline.engine.approach import Context, Rule
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.engine.space import Design

from .harness import difference, experiment, problems_of, results_of, shared_data, table

TIMESTEPS = 40
Counts = Counter[tuple[int, str, str]]  # By stage, gene and value.


def _stage(timestep: int) -> int:
    return int(np.searchsorted([1, 8, 20], timestep, side="right"))


def _counted(traces: pd.DataFrame) -> Counts:
    gains = traces.groupby(["dataset", "run"]).validation_score.diff().fillna(1)
    counts: Counts = Counter()
    for row in traces[gains > 0].itertuples():
        design = effective(json.loads(row.design), first=not row.timestep)
        counts.update((_stage(row.timestep), gene, value) for gene, value in design.items())
    return counts


@dataclass(frozen=True)
class _Informed:
    counts: Counts
    stage: int
    mutant_share = 0.0

    def sample(self, rng: np.random.Generator) -> Design:
        return {gene: self._draw(gene, list(options), rng) for gene, options in GENES.items()}

    def mutate(self, design: Design, rate: float, rng: np.random.Generator) -> Design:
        mutant = dict(design)
        for gene, options in GENES.items():
            if rng.random() < rate:
                mutant[gene] = self._draw(gene, [each for each in options if each != design[gene]], rng)
        return mutant

    def _draw(self, gene: str, options: list[str], rng: np.random.Generator) -> str:
        seen = np.array([self.counts[self.stage, gene, option] for option in options]) + 1e-9
        return options[rng.choice(len(options), p=(seen / seen.sum() + 1 / len(options)) / 2)]


def _with_prior(counts: Counts) -> Callable[[Context], Rule]:
    def make_rule(context: Context) -> Rule:
        def rule_at(timestep: int) -> Rule:
            return FRUGAL.phases[0].make_rule(replace(context, space=_Informed(counts, _stage(timestep))), ())

        return lambda moment: rule_at(moment.timestep)(moment)

    return make_rule


def _both(file: Path, traces: pd.DataFrame, half: int) -> list[tuple[str, float, float]]:
    rows = []
    for problem in problems_of(file)[half::2]:
        counts = _counted(traces[traces.dataset != problem.setup.dataset])
        runs = (run_cell(problem, each, lambda *_: None)[0] for each in (FRUGAL, budgeted(_with_prior(counts))))
        rows.append((problem.setup.dataset, *(run.trace[-1].test_score for run in runs)))
    return rows


def measure(scratch: Path) -> str:
    text = f"""
        approaches = ["baseline"]
        datasets.fashion-mnist.limit = 10000
        datasets.cifar10.path = "{shared_data("cifar10")}"
        [applications.clustering]
        datasets = ["digits", "fashion-mnist", "cifar10"]
        timesteps = {TIMESTEPS}
        population = 10
        generations = 3
    """
    results_of(experiment(scratch / "source", f"runs = 10\n{text}"))
    traces = load_results(scratch / "source" / "out", "traces")
    file = experiment(scratch / "target", f"seed = 2\nruns = 30\n{text}")
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        halves = pool.map(_both, [file] * 2, [traces] * 2, range(2))
        scores = pd.DataFrame([row for half in halves for row in half], columns=["dataset", "plain", "informed"])
    groups = [*scores.groupby("dataset", sort=False), ("mean", scores)]
    return table(
        ["", "frugal", "with the prior", "difference"],
        (
            [name, f"{own.plain.mean():.3f}", f"{own.informed.mean():.3f}", difference(own.informed, own.plain)]
            for name, own in groups
        ),
    )
