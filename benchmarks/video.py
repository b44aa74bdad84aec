"""Video on real clips.

The data is 90 clips of three UCF-101 classes. They are split by group, into 27 clips for training and 9 for testing.
The backbone is `timm/resnet50.a1_in1k`. Each cell has 20 epochs, a GA of 8 by 2 and `theta_p_relative = 0.95`. The
first table gives means of 10 runs.

The second table compares onmar with plain code that has no cache. For one evaluation, the plain code decodes the clips
and runs the backbone on their keyframes. For extraction, it reads every frame with PyAV and runs torchvision's
ResNet-50 on 16 of them. Extraction is timed on 4 clips.
"""

import json
import time
from pathlib import Path

import av
import numpy as np
import torch
import torchvision

from onmar.pipeline.approaches import OF_THE_PAPER
from onmar.pipeline.backbones.extractor import Extractor
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extraction_of, open_problem
from onmar.pipeline.storage.preparation import prepare_experiment

from .harness import cpu_seconds, experiment, results_of, shared_data, table

DESIGN = {
    "keyframes": "uniform",
    "segments": 4,
    "backbone": "resnet50",
    "consensus": "mean",
    "learning_rate": 0.005,
    "dropout": 0.5,
    "gradient_clipping": 10.0,
}


def _bare(files: list[str], frames: int) -> float:
    network = torchvision.models.resnet50().eval().to(memory_format=torch.channels_last)
    start = time.perf_counter()
    for file in files:
        with av.open(file) as container:
            container.streams.video[0].thread_count = 1
            decoded = list(container.decode(video=0))
        indices = np.linspace(0, len(decoded) - 1, frames).astype(int)
        chosen = np.stack([decoded[index].to_ndarray(width=224, height=224, format="rgb24") for index in indices])
        with torch.inference_mode():
            for chunk in torch.from_numpy(chosen).permute(0, 3, 1, 2).float().split(8):
                network(chunk / 255)
    return time.perf_counter() - start


def measure(scratch: Path) -> str:
    text = f"""
        runs = 10
        theta_p_relative = 0.95
        datasets.ucf101.path = "{shared_data("ucf101")}"
        [applications.video]
        datasets = ["ucf101"]
        backbones = ["resnet50"]
        weights = {{ resnet50 = "timm/resnet50.a1_in1k" }}
        timesteps = 20
        population = 8
        generations = 2
    """
    file = experiment(scratch, text)
    means = results_of(file).groupby("approach").mean(numeric_only=True)
    manifest = prepare_experiment(load_experiment(str(file)))
    setup = manifest.setups["video/ucf101"]
    prepared = manifest.prepared["video/ucf101"]
    problem = open_problem(setup, prepared, 0)
    rng = np.random.default_rng(0)
    files = [clip[0][1] for clip in json.loads(Path(prepared.folder, "clips.json").read_text())]
    video = problem.application(2)
    rows = problem.folds[2].rows
    cached = cpu_seconds(lambda: video.score(video.trial(video.start(), DESIGN, rng), "validation"), 10)
    uncached = _bare([files[row] for row in (*rows["train"], *rows["validation"])], DESIGN["segments"])
    with Extractor(extraction_of(setup, prepared)) as extractor:
        extractor.extract(np.arange(1), ["resnet50"])
        tries = []
        for _ in range(2):
            start = time.perf_counter()
            extractor.extract(np.arange(4), ["resnet50", "colours"])
            tries.append((time.perf_counter() - start, _bare(files[:4], 16)))
    ours, bare = np.min(tries, axis=0)
    scores = table(
        ["approach", "test accuracy", "CPU seconds"],
        ([name, f"{means.test_accuracy[name]:.3f}", f"{means.cpu_seconds[name]:.1f}"] for name in OF_THE_PAPER),
    )
    costs = [
        ["one evaluation", f"{1e3 * cached:.1f} ms", f"{uncached:.0f} s", f"{uncached / cached:,.0f}x cheaper"],
        ["extraction of one clip", f"{ours / 4:.2f} s", f"{bare / 4:.2f} s", f"{ours / bare:.2f}x"],
    ]
    return f"{scores}\n\n{table(['', 'onmar', 'plain code', 'ratio'], costs)}"
