"""Small cells that keep their models, run in this process, and the ways in which a file gets damaged."""

import io
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits

from onmar.jobs.state.ledger import Ledger
from onmar.jobs.state.reconcile import install
from onmar.jobs.state.versions import Wishes
from onmar.pipeline.experiment.file import load_experiment
from onmar.pipeline.experiment.problem import extracted_here
from onmar.pipeline.storage.folder import Folder
from onmar.pipeline.storage.preparation import prepare_experiment

from clip_files import class_folders
from support import experiment, houses, loans

# It uses torch, and `DEVICE` stands for the way in which it chooses its device.
LINEAR = """
import copy, os
import torch
from onmar.pipeline import Application, Chromosome

class Predictor:
    def __init__(self, model):
        self.model = model

    @torch.no_grad()
    def predict_proba(self, images):
        inputs = torch.tensor(images, device=self.model.weight.device).flatten(1) / 255
        return self.model(inputs).softmax(1).cpu().numpy()

    def predict(self, images):
        return self.predict_proba(images).argmax(1)

class WithoutHook(Application):
    space = Chromosome({"rate": [0.03, 0.1]})

    def __init__(self, settings, fold, rng):
        super().__init__(settings, fold, rng)
        self.inputs = torch.tensor(fold.inputs("train"), device=DEVICE).flatten(1) / 255

    def start(self):
        torch.manual_seed(0)
        model = torch.nn.Linear(self.inputs.shape[1], self.fold.classes).to(self.inputs.device)
        return model, torch.optim.Adam(model.parameters())

    def step(self, state, design, rng):
        model, optimiser = copy.deepcopy(state)
        optimiser.param_groups[0]["lr"] = design["rate"]
        labels = torch.tensor(self.fold.labels("train"), device=self.inputs.device)
        torch.nn.functional.cross_entropy(model(self.inputs), labels).backward()
        optimiser.step()
        optimiser.zero_grad()
        return model, optimiser

    def predict(self, state, part):
        return self.predict_proba(state, part).argmax(1)

    def predict_proba(self, state, part):
        return Predictor(state[0]).predict_proba(self.fold.inputs(part))

class WithHook(WithoutHook):
    def as_predictor(self, state):
        return Predictor(state[0])
"""

DAMAGE = {
    "missing": lambda content: None,
    "cut short": lambda content: content[: len(content) // 2],
    "zeros": lambda content: _with(content, bytes(min(8192, len(content) // 4))),
    "one bit": lambda content: _with(content, bytes([content[len(content) // 2] ^ 1])),
}


def _with(content, other):
    middle = len(content) // 2
    return content[:middle] + other + content[middle + len(other) :]


@contextmanager
def damaged(path, how):
    content = path.read_bytes()
    changed = DAMAGE[how](content)
    path.unlink() if changed is None else path.write_bytes(changed)
    try:
        yield
    finally:
        path.write_bytes(content)


def pictures(root):
    digits = load_digits()
    for number in np.flatnonzero(digits.target < 3)[:120]:
        (root / f"digit {digits.target[number]}").mkdir(parents=True, exist_ok=True)
        image = Image.fromarray((15 * digits.images[number]).astype(np.uint8))
        image.save(root / f"digit {digits.target[number]}/{number}.png")
    return root


def data_of(kind, folder):
    """The dataset's keys."""
    if kind == "loans":
        loans(folder / "loans.csv")
        return {"path": folder / "loans.csv", "label_column": "repaid"}
    if kind == "houses":
        houses(folder / "houses.csv")
        return {"path": folder / "houses.csv", "label_column": "price", "task": "regression"}
    if kind == "clips":
        return {"path": class_folders(folder / "clips")}
    return {"path": pictures(folder / "pictures"), "image_size": 8}


def keeping(folder, application, data, *, device_code="self.device", approach="frugal", runs=1, **settings):
    """An experiment file. An application whose name has a capital is that class of `LINEAR`."""
    top = {"keep_models": True, "checkpoint_minutes": 1e-9, "datasets": {"own": data}}
    folder.mkdir(exist_ok=True)
    if not application.islower():
        (folder / "linear.py").write_text(LINEAR.replace("DEVICE", device_code))
        top["plugins"] = {"applications": {"linear": f"linear.py:{application}"}}
        application = "linear"
    settings = {"timesteps": 3, "budget": 4} | settings | {"datasets": ["own"]}
    return experiment(folder, application, runs=runs, approaches=[approach], top=top, **settings)


class Interrupted(Exception):
    pass


def run_here(file, out, stop_at=None):
    """As a worker runs its cells, which gives the first one's name. At the timestep `stop_at` it is interrupted."""

    def advanced(timesteps):
        if timesteps == stop_at:
            raise Interrupted

    def ignore(*_):
        pass

    worker = SimpleNamespace(cores=lambda: 1, advanced=advanced, undisturbed=nullcontext, writing=nullcontext)
    worker.saved = worker.count_as = worker.on_stop = ignore
    worker.warn = pytest.fail
    loaded = load_experiment(str(file))
    grid = install(Ledger(Folder(out)), prepare_experiment(loaded), loaded, Wishes())
    for name, setup in grid.manifest.setups.items():
        extracted_here(setup, grid.manifest.prepared[name], 0)
    for work in grid.work():
        work.run(worker)
    return grid.work()[0].name


def applied(onmar, *arguments):
    status, output, messages = onmar("apply", *arguments)
    assert status == 0 and "now predicts differently" not in messages and "scores" not in messages, messages
    return pd.read_csv(io.StringIO(output))
