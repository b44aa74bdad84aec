"""What the benchmarks of `learned` share: their datasets, running many small cells, and paired differences."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from onmar.analysis.statistics.inference import ALPHA, interval
from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extracted_here
from onmar.pipeline.storage.preparation import prepare_experiment

from .harness import each, experiment, shared_data, table, whole_data, with_ends

HELD_OUT = ("mnist", "cifar100")
# Each rival as it runs by default, and as its authors recommend.
RIVALS = {
    "frugal": 'approach = "frugal"',
    "random-search": 'approach = "random-search"',
    "optuna": 'approach = "optuna"',
    "optuna, Hyperband": 'approach = "optuna", optuna_pruner = "hyperband"',
    "pbt": 'approach = "pbt"',
    "pbt, interval 3": 'approach = "pbt", pbt_interval = 3',
}


def ten_classes_of_cifar100(scratch: Path) -> Path:
    folder = scratch / "cifar100"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        for images in sorted((whole_data("cifar100") / "train").iterdir())[:10]:
            shutil.copytree(images, draft / images.name, dirs_exist_ok=True)
        draft.rename(folder)
    return folder


def fruit() -> str:
    return f'path = "{shared_data("fruit-photos")}", image_size = 16'


@dataclass(frozen=True)
class Contest:
    """The values are keys of an experiment file."""

    application: str
    settings: str
    datasets: Mapping[str, str]
    runs: int

    def results(self, approaches: Mapping[str, str], scratch: Path) -> pd.DataFrame:
        """A row for each dataset and run, and a column for each measure and approach."""
        jobs = [
            (self.application, dataset, name, self._text(dataset, keys), scratch)
            for name, keys in approaches.items()
            for dataset in self.datasets
        ]
        rows = [
            row | {"dataset": dataset, "approach": name}
            for (_, dataset, name, *_), cells in zip(jobs, each(cells_of, jobs, scratch), strict=True)
            for row in cells
        ]
        return pd.DataFrame(rows).pivot(index=["dataset", "run"], columns="approach").loc[list(self.datasets)]

    def _text(self, dataset: str, keys: str) -> str:
        return f"""
            seed = 2
            runs = {self.runs}
            approaches = ["entrant"]
            variants.entrant = {{ {keys} }}
            datasets.{dataset} = {{ {self.datasets[dataset]} }}
            applications.{self.application} = {{ datasets = ["{dataset}"], {self.settings} }}
        """


def cells_of(application: str, dataset: str, name: str, text: str, scratch: Path) -> list[dict[str, float]]:
    """In this process and without a folder, whose files would take longer than many of these cells."""
    manifest = prepare_experiment(load_experiment(str(experiment(scratch / application / dataset / name, text))))
    rows = []
    for cell in manifest.experiment.cells():
        problem = extracted_here(manifest.setup_of(cell), manifest.prepared_for(cell), cell.run)
        trace = run_cell(problem, manifest.approach_of(cell), lambda *_: None)[0].trace
        rows.append(
            {
                "run": cell.run,
                "test": trace[-1].test_score,
                "test_at_best": max(reversed(trace), key=lambda row: row.validation_score).test_score,
                "evaluations": sum(row.evaluations for row in trace),
                "cpu_seconds": trace[-1].elapsed_cpu_seconds,
            }
        )
    return rows


def lead(gaps: pd.Series, comparisons: int = 1) -> str:
    """In points, as the mean over the datasets. The interval has Bonferroni's correction for so many comparisons."""
    strata = [100 * own.to_numpy() for _, own in gaps.groupby("dataset")]
    low, high = interval(*strata, alpha=ALPHA / comparisons)
    return with_ends(float(np.mean([own.mean() for own in strata])), low, high)


def accuracies(results: pd.DataFrame, names: Iterable[str]) -> str:
    """A row for each approach, with its lead and its cost."""
    means = 100 * results.test.groupby("dataset", sort=False).mean()
    rows = [
        [
            name,
            *(f"{each:.1f}" for each in (*means[name], means[name].mean())),
            f"{results.evaluations[name].mean():,.0f}",
            f"{results.cpu_seconds[name].mean():.2f} s",
        ]
        for name in names
    ]
    return table(["", *means.index, "mean", "evaluations", "CPU time"], rows)


def leads(results: pd.DataFrame, ours: str, others: Sequence[str]) -> str:
    rows = []
    for name in others:
        gaps = results.test[ours] - results.test[name]
        rows.append([name, lead(gaps, len(others)), lead(gaps.loc[list(HELD_OUT)], len(others))])
    return table([f"`{ours}` minus", "all datasets", "the two held out"], rows)
