"""Raced trials against whole ones.

`baseline` runs with a GA of 24 by 2, once with each kind of trial, on the same splits. The plain CNN takes 4 epochs on
1,300 images of 16 pixels, with 1,000 for validation and 2,700 for the test. CIFAR-100 has ten of its classes. Video
takes 20 epochs on 394 clips of three UCF-101 classes, with ResNet-18 at 112 pixels, and a run tests about 40 clips. We
chose the race's shares on Fashion-MNIST and the fruit. We chose to round the eighth down after seeing the CPU times of
two runs here.

The differences are raced minus whole, in points of test accuracy, with paired 95% intervals. The CPU times are raced
divided by whole, for the searches alone and for the whole cell. On a few hundred images, a trial has so few batches
that the race saves less.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from onmar.pipeline.engine.loop import run_cell
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extracted_here
from onmar.pipeline.storage.preparation import prepare_experiment

from .contest import lead, ten_classes_of_cifar100
from .harness import each, experiment, table, whole_data

_IMAGES = "limit = 5000, image_size = 16, split = [0.26, 0.2, 0.54]"
_SETTINGS = {
    "cnn": "timesteps = 4",
    "video": 'timesteps = 20, backbones = ["resnet18"], input_size = 112, weights.resnet18 = "timm/resnet18.a1_in1k"',
}
_RUNS = {"cnn": 8, "video": 8}


def cell(dataset: str, trials: str, run: int, application: str, keys: str, scratch: Path) -> dict[str, Any]:
    text = f"""
        seed = 3
        approaches = ["baseline"]
        datasets.{dataset} = {{ {keys} }}
        [applications.{application}]
        datasets = ["{dataset}"]
        population = 24
        generations = 2
        trials = "{trials}"
    """ + _SETTINGS[application].replace(", ", "\n")
    manifest = prepare_experiment(load_experiment(str(experiment(scratch / f"{dataset}-{trials}-{run}", text))))
    (first,) = manifest.experiment.first_runs()
    problem = extracted_here(manifest.setup_of(first), manifest.prepared_for(first), run)
    progress, _ = run_cell(problem, manifest.approach_of(first), lambda *_: None)
    return {
        "application": application,
        "dataset": dataset,
        "trials": trials,
        "run": run,
        "test": progress.trace[-1].test_score,
        "searches": sum(row.cpu_seconds or 0 for row in progress.record),
        "cell": progress.trace[-1].elapsed_cpu_seconds,
    }


def measure(scratch: Path) -> str:
    datasets = {
        "mnist": ("cnn", f'path = "{whole_data("mnist") / "test"}", {_IMAGES}'),
        "cifar10": ("cnn", f'path = "{whole_data("cifar10") / "test"}", {_IMAGES}'),
        "cifar100": ("cnn", f'path = "{ten_classes_of_cifar100(scratch)}", {_IMAGES}'),
        "ucf101": ("video", f'path = "{whole_data("ucf101")}"'),
    }
    jobs = [
        (dataset, trials, run, application, keys, scratch)
        for run in range(max(_RUNS.values()))
        for dataset, (application, keys) in datasets.items()
        for trials in ("whole", "raced")
        if run < _RUNS[application]
    ]
    found = pd.DataFrame(each(cell, jobs, scratch)).pivot(index=["application", "dataset", "run"], columns="trials")
    parts = {f"CNN, {name}": found.loc[pd.IndexSlice[:, [name]], :] for name in list(datasets)[:3]}
    parts |= {"CNN, all three": found.loc[["cnn"]], "video": found.loc[["video"]]}
    rows = [
        [
            name,
            len(own),
            f"{100 * own.test.whole.mean():.1f}",
            lead(own.test.raced - own.test.whole),
            *(f"{own[cost].raced.sum() / own[cost].whole.sum():.2f}" for cost in ("searches", "cell")),
        ]
        for name, own in parts.items()
    ]
    return table(["", "runs", "whole", "difference", "CPU time of the searches", "of the cell"], rows)
