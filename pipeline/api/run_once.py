"""One real-time AutoML run from Python, with no experiment folder."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ..common.errors import InputError, unknown
from ..config.settings import DatasetSettings, Method
from ..datasets.assignment import in_order
from ..datasets.cache import Dataset
from ..datasets.named import NAMED
from ..datasets.parts import TRAIN, USUAL_SHARES
from ..datasets.tables import words_of
from ..engine.loop import run_cell
from ..engine.predictor import INPUTS
from ..engine.space import Design
from ..experiment.file import experiment_of
from ..experiment.grid import Experiment
from ..experiment.problem import Prepared, Problem, extracted_here
from ..policies.choosing import NAMELESS
from ..storage.checkpoint import Checkpoint, plain_arrays
from ..storage.policy_use import chosen_policy
from ..storage.preparation import check_extras, prepare_pair
from ..storage.tables import summarise
from .predict import Kept, check_can_predict

_OWN = "own"  # The name of whatever is given as an object, a path or arrays.


@dataclass(frozen=True)
class Run:
    result: pd.Series  # A row of the results table.
    trace: pd.DataFrame
    design: Design  # The last.
    schedule: tuple[Design, ...]  # All that led to the reported state.
    _kept: Kept = field(repr=False)
    _classes: np.ndarray = field(repr=False)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """A class or a number for each example, which has the shape and type of those that were trained on."""
        dataset, inputs = self._kept.problem.dataset, _as_examples(inputs)
        check_can_predict(self._kept.setup)
        if dataset.extracted or any((words_of(dataset) or {}).values()):
            raise InputError("this model reads files; keep it in an experiment, and use `onmar apply`")
        if inputs.shape[1:] != dataset.inputs.shape[1:] or inputs.dtype != dataset.inputs.dtype:
            raise InputError(
                f"the model takes {dataset.inputs.dtype} examples of shape {dataset.inputs.shape[1:]}, "
                f"and these are {inputs.dtype} of shape {inputs.shape[1:]}"
            )
        if not len(inputs):
            return self._classes[:0]
        predicted = self._kept.outputs({INPUTS: inputs}, False).predicted
        return predicted if dataset.is_regression else self._classes[predicted]


def run_once(
    application: str | Callable[..., Any],
    data: str | Path | tuple[Any, Any],
    approach: str | Callable[..., Any] = "guarded",
    *,
    seed: int = 0,
    run: int = 0,
    **settings: Any,
) -> Run:
    """One cell, on one thread. With a named application and dataset, it scores as that cell of an experiment does.

    `application` and `approach` are names, or an Application's class and a gate. `data` is a dataset's name, a path, or
    a pair of arrays: inputs and labels. `settings` are the keys of an application's and a dataset's table.
    """
    arrays = (_as_examples(data[0]), np.asarray(data[1])) if isinstance(data, tuple) else None
    experiment = _experiment_for(application, data, arrays, approach, seed, settings)
    check_extras(experiment)
    (setup,) = experiment.setups.values()
    setup.builder()  # Its libraries must be loaded for the limit on threads to reach them.
    with threadpool_limits(1):
        if arrays:
            if setup.settings.backbone_names() or (arrays[0].ndim == 2 and setup.medium != "tables"):
                raise InputError(f"{setup.application} needs {setup.medium}, and a backbone needs them as files")
            dataset, classes = _in_memory(*arrays, setup.data)
            prepared = Prepared("", "")
            problem = Problem(setup, dataset, run)
        else:
            prepared = prepare_pair(setup, None)
            problem = extracted_here(setup, prepared, run)
            classes = np.array(problem.dataset.class_names)
        chosen = experiment.approach(experiment.approaches[0])
        problem.check_metric(chosen.folds)
        if chosen.uses_a_policy:
            problem = replace(problem, policy=chosen_policy(problem, "" if setup.dataset == _OWN else setup.dataset))
        progress, built = run_cell(problem, chosen, lambda *_: None)
    result = summarise(problem, chosen, Checkpoint.here(progress, None))
    kept = Kept(problem, plain_arrays(built, progress.state))
    row, trace = pd.Series(result._asdict()), pd.DataFrame(progress.trace)
    return Run(row, trace, json.loads(result.design), progress.lineages[0].schedule, kept, classes)


def _experiment_for(
    application: str | Callable[..., Any],
    data: object,
    arrays: tuple[np.ndarray, np.ndarray] | None,
    approach: str | Callable[..., Any],
    seed: int,
    settings: dict[str, Any],
) -> Experiment:
    """Writes the arguments as an experiment file's keys, so that they are validated as those are."""
    if "runs" in settings:
        raise InputError("run_once makes one run; choose which with `run`, in place of `runs`")
    dataset = data.lower() if isinstance(data, str) and data.lower() in NAMED else _OWN
    if isinstance(data, str) and dataset == _OWN and not Path(data).expanduser().exists():
        raise InputError(f"there is no such file or folder, and {unknown('dataset', data, NAMED)}")
    dataset_keys = DatasetSettings.model_fields.keys() - Method.model_fields.keys()
    of_dataset = {key: value for key, value in settings.items() if key in dataset_keys}
    of_application = {key: value for key, value in settings.items() if key not in dataset_keys}
    is_table = arrays is not None and arrays[0].ndim == 2
    if arrays:
        of_dataset["path"] = "arrays.csv" if is_table else "arrays"
    elif dataset == _OWN:
        of_dataset["path"] = str(data)

    plugins = {}
    if not isinstance(application, str):
        plugins["applications"] = {NAMELESS: application}
        application = NAMELESS
        if is_table:
            of_application.setdefault("medium", "tables")
    if not isinstance(approach, str):
        plugins["approaches"] = {f"{_OWN}-gate": approach}
        approach = f"{_OWN}-gate"
    keys = {
        "seed": seed,
        "approaches": [approach.lower()],
        "datasets": {dataset: of_dataset},
        "applications": {application.lower(): of_application | {"datasets": [dataset]}},
        "plugins": plugins,
    }
    return experiment_of(keys, "run_once", Path.cwd())


def _as_examples(inputs: Any) -> np.ndarray:
    """Rows of numbers, or images of bytes: image, row, column, and channel."""
    found = np.asarray(inputs)
    if found.ndim == 2 and found.dtype.kind in "iufb":
        return found.astype(float)
    if found.dtype == np.uint8 and (found.ndim == 3 or (found.ndim == 4 and found.shape[3] in (1, 3))):
        return found.reshape(*found.shape[:3], -1)
    raise InputError(
        f"inputs are rows of numbers, or uint8 images with channels last, not {found.dtype} of shape {found.shape}"
    )


def _in_memory(inputs: np.ndarray, labels: np.ndarray, settings: DatasetSettings) -> tuple[Dataset, np.ndarray]:
    """Also gives the classes, in the type of the labels."""
    if labels.shape != (len(inputs),) or pd.isna(labels).any():
        raise InputError(f"each of the {len(inputs):,} examples needs one label, and none may be missing")
    if settings.split == "given":
        raise InputError('arrays come in no parts, so they cannot have split = "given"')
    parts = in_order(np.arange(len(labels)), USUAL_SHARES) if settings.split == "ordered" else None
    if settings.task == "regression":
        if labels.dtype.kind not in "iuf" or not np.isfinite(labels).all():
            raise InputError('task = "regression" needs finite numbers as its labels')
        return Dataset(Path(), "", inputs, labels.astype(float), (), parts=parts), np.array([])
    classes, numbers = np.unique(labels, return_inverse=True)
    if parts is not None and len(np.unique(numbers[parts == TRAIN])) < len(classes):
        raise InputError('with split = "ordered", a class has no example among the first 60%, so it cannot be learned')
    return Dataset(Path(), "", inputs, numbers, tuple(map(str, classes)), parts=parts), classes
