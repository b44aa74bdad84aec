"""`onmar doctor --gpu`: each application takes a few steps on this machine's card."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..applications import APPLICATIONS
from ..backbones import BackboneSettings
from ..backbones.extraction import Extraction
from ..common.errors import Diverged
from ..config.settings import DatasetSettings
from ..datasets import synthetic
from ..datasets.cache import Dataset
from ..engine.application import Application, Raceable, gives_probabilities, measured
from ..engine.meta_features import meta_features
from ..engine.space import Design
from ..experiment.grid import Setup
from ..experiment.problem import Problem
from ..storage.checkpoint import plain_arrays
from .cell_model import on_the_cpu
from .checks import Breach
from .plugin_predictors import outputs_on_test

_BACKBONE = "shufflenet_v2_x1_0"
_VIDEO = {"backbones": [_BACKBONE], "input_size": 32, "frames": 10}
# Each way of training has code of its own.
BUILT_IN: dict[str, tuple[str, dict[str, Any]]] = {
    "cnn": ("cnn", {}),
    "modern cnn": ("cnn", {"training": "modern", "precision": "bfloat16"}),
    "pretrained cnn": ("cnn", {"pretrained": _BACKBONE, "input_size": 32}),
    "video": ("video", _VIDEO),
    "fine-tuned video": ("video", _VIDEO | {"finetune": True}),
}
_CLIPS = 120  # Each frame is also an image.
_TRIES = 20
_LEAST_AGREEMENT = 0.9


class Tried(NamedTuple):
    card_seconds: float  # Of one step, with its score.
    core_seconds: float
    repeats: bool  # Whether a state that was saved and loaded takes exactly the same step.


@contextmanager
def made_up_problem(name: str) -> Iterator[Problem]:
    """With random weights for a backbone, whose features are extracted on the card."""
    application, keys = BUILT_IN[name]
    keys = keys | {"datasets": ["made-up"], "device": "cuda", "landscape_points": 50}
    settings = APPLICATIONS[application].settings.model_validate(keys)
    (batch,) = synthetic.source().batches()
    classes, labels = np.unique([own[0] for own in batch.labels], return_inverse=True)
    chosen = np.linspace(0, len(labels) - 1, _CLIPS).astype(int)
    inputs, labels = batch.inputs[chosen], labels[chosen]
    if application == "cnn":
        inputs, labels = np.concatenate(inputs), labels.repeat(inputs.shape[1])
    dataset = Dataset(Path(), "", inputs, labels, tuple(classes))
    with tempfile.TemporaryDirectory() as scratch:
        if isinstance(settings, BackboneSettings) and settings.backbones:
            dataset = _with_features(dataset, settings, Path(scratch))
        yield Problem(Setup(0, application, "made-up", settings, DatasetSettings()), dataset, 0)


def _with_features(dataset: Dataset, settings: BackboneSettings, folder: Path) -> Dataset:
    from safetensors.numpy import save_file

    from ..backbones.extractor import Extractor  # These need torch.
    from ..backbones.weight_sources import random_weights

    weights = {_BACKBONE: folder / "random.safetensors"}
    save_file(random_weights(_BACKBONE), weights[_BACKBONE])
    extraction = Extraction(dataset, settings, weights, np.arange(len(dataset.labels)))
    layouts = {name: layout for name, layout in extraction.layouts.items() if name != "problems"}
    with Extractor(extraction) as extractor:
        found = extractor.extract(extraction.rows, list(layouts))
    extracted = {name: found[name].astype(each.dtype).reshape(-1, *each.shape) for name, each in layouts.items()}
    return replace(dataset, weights=weights, extracted=extracted)


def try_on_the_card(problem: Problem) -> Tried:
    """Raises Breach if the CPU, which `apply` and `export` may have to use, predicts otherwise."""
    application = problem.application(2)
    state, _ = _stepped(application, application.start(), 0)
    _, design = _stepped(application, state, 1)
    _do_all_else(problem, application, state, design)
    saved = plain_arrays(application, state)
    after = application.step(state, design, _rng())

    resumed = problem.application(2)
    again, card_seconds = _timed(problem, resumed, resumed.load(saved), design)
    ours, theirs = plain_arrays(application, after), plain_arrays(resumed, again)
    repeats = ours.keys() == theirs.keys() and all(ours[name].tobytes() == theirs[name].tobytes() for name in ours)

    on_a_core = replace(problem, setup=on_the_cpu(problem.setup)).application(2)
    _check_alike(application, after, on_a_core, on_a_core.load(ours))
    return Tried(card_seconds, _timed(problem, on_a_core, on_a_core.load(saved), design)[1], repeats)


def _rng(seed: int = 0) -> np.random.Generator:
    return np.random.default_rng(seed)


def _stepped(application: Application[Any], state: Any, seed: int) -> tuple[Any, Design]:
    """With the first random design that does not diverge."""
    rng = _rng(seed)
    for _ in range(_TRIES):
        design = application.space.sample(rng)
        with suppress(Diverged):
            return application.step(state, design, _rng()), design
    raise Breach(f"{_TRIES} random designs in a row diverged")


def _do_all_else(problem: Problem, application: Application[Any], state: Any, design: Design) -> None:
    """That a cell asks of an application."""
    meta_features(application, state, problem.folds[2], problem.settings, 1, lambda *_: _rng())
    with suppress(Diverged):
        measured(application, application.trial(state, design, _rng()), "validation", problem.metric)
    if isinstance(application, Raceable):
        with suppress(Diverged):
            begun = application.begin_trial(state, design, _rng())
            application.early_loss(begun, "validation")
            measured(application, application.finish_trial(begun, design, _rng()), "validation", problem.metric)


def _timed(problem: Problem, application: Application[Any], state: Any, design: Design) -> tuple[Any, float]:
    """The score makes it wait for the card."""
    start = time.perf_counter()
    after = application.step(state, design, _rng())
    measured(application, after, "validation", problem.metric)
    return after, time.perf_counter() - start


def _check_alike(on_the_card: Application[Any], state: Any, on_a_core: Application[Any], loaded: Any) -> None:
    """An untrained network is unsure of its classes, so probabilities are compared where there are any."""
    has_probabilities = gives_probabilities(type(on_a_core)) and not on_a_core.fold.is_regression
    ours = outputs_on_test(on_the_card, state, has_probabilities)
    theirs = outputs_on_test(on_a_core, loaded, has_probabilities)
    if ours.probabilities is not None and theirs.probabilities is not None:
        alike = np.abs(ours.probabilities - theirs.probabilities).max(axis=1) < 0.05
    else:
        tolerance = 0.05 * ours.predicted.std() if on_a_core.fold.is_regression else 0
        alike = np.abs(ours.predicted - theirs.predicted) <= tolerance
    if alike.mean() < _LEAST_AGREEMENT:
        raise Breach(f"on the CPU, its state predicts otherwise for {1 - alike.mean():.0%} of the examples")
