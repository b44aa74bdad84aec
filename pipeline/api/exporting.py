"""`onmar export`: a cell's model in a folder that needs neither the experiment nor the dataset."""

import json
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common import atomic, provenance
from ..common.errors import Diverged, InputError
from ..common.terminal import print_warnings, progress_bar
from ..config.settings import DeviceSettings
from ..datasets.splits import Fold
from ..engine.application import measured
from ..engine.progress import Progress
from ..engine.space import Design
from ..experiment.cell import Cell
from ..experiment.grid import Setup
from ..experiment.problem import Problem, application_on
from ..storage.checkpoint import plain_arrays
from ..storage.folder import Folder
from ..storage.manifest import Manifest
from .exported import ARRAYS_FILE, PROGRAM_FILE, RECORD_FILE, Record, read_exported
from .model import arrays_of, outputs_on_test
from .new_files import INPUTS, seen_in
from .predict import open_kept, read_kept

_CHECKED = 8  # Examples whose outputs are stored, to notice later if a library changes them.
_TABLE_FILES = ("columns.json", "column_details.json")


@dataclass(frozen=True)
class _Trained:
    setup: Setup
    run: int
    fold: Fold
    state: Mapping[str, np.ndarray]

    @property
    def is_a_cnn(self) -> bool:
        return self.setup.application == "cnn" and not self.setup.plugin


def export(folder: Folder, manifest: Manifest, cell: Cell, out: Path, refit: bool) -> Record:
    progress = read_kept(folder, manifest, cell).progress
    problem = open_kept(folder, manifest, cell).problem
    trained = _Trained(problem.setup, cell.run, problem.folds[2], progress.state)
    schedule = _schedule(progress)
    last = progress.trace[-1]
    if refit:
        trained = _refitted(problem, schedule, last.validation_score)
    trained = replace(trained, setup=_for_a_cpu(trained.setup))
    dataset = problem.dataset
    shape = dataset.inputs.shape[1:]
    record = Record(
        **cell._asdict(),
        classes=dataset.class_names,
        input_shape=(shape[-1], *shape[:-1]) if trained.is_a_cnn else None,
        pixel_range=dataset.pixel_range,
        metric=problem.metric.name,
        validation_score=last.validation_score,
        test_score=last.test_score,
        scores_are_from="the run before the refit" if refit else "this model",
        refitted=refit,
        trained_on=len(trained.fold.rows["train"]),
        schedule=[dict(design) for design in schedule],
        backbones={} if trained.is_a_cnn else {name: file.name for name, file in dataset.weights.items()},
        setup=trained.setup.as_record(),
        code=provenance.code(),
    )
    with atomic.writing_folder(out) as draft:
        _write(trained, record, draft)
        if not read_exported(draft).agrees_with_its_export():
            raise InputError(f"{cell} cannot be exported, since its predictions depend on more than its train part")
    return record


def _schedule(progress: Progress) -> Sequence[Design]:
    if progress.lineages:
        return progress.lineages[0].schedule
    return [json.loads(row.design) for row in progress.trace if row.phase == 2]  # As in formats 1 and 2.


def _for_a_cpu(setup: Setup) -> Setup:
    if not isinstance(setup.settings, DeviceSettings):
        return setup
    return replace(setup, settings=setup.settings.model_copy(update={"device": "cpu"}))


def _refitted(problem: Problem, schedule: Sequence[Design], earlier_score: float) -> _Trained:
    """The run ends with the schedule, so a learning rate anneals fully and a template gets every row."""
    setup = replace(problem.setup, settings=problem.settings.model_copy(update={"timesteps": len(schedule)}))
    fold = Fold(problem.dataset, problem.folds[2].rows | {"train": problem.sample})
    application = application_on(setup, problem.run, fold)
    state = application.start()
    with progress_bar("refitting", len(schedule)) as advance:
        for timestep, design in enumerate(schedule):
            with suppress(Diverged):
                state = application.step(state, design, problem.rng("refit", timestep))
            advance(1)
    metric = problem.metric
    score = measured(application, state, "validation", metric)
    if metric.signed(score) < metric.signed(earlier_score):
        print_warnings(
            [
                f"the refitted model scores {score:.4g} on the validation part, although it has now trained on it. "
                f"The cell's own model scored {earlier_score:.4g} there, so an export without --refit may be better."
            ]
        )
    return _Trained(setup, problem.run, fold, plain_arrays(application, state))


def _write(trained: _Trained, record: Record, folder: Path) -> None:
    fold, dataset = trained.fold, trained.fold.dataset
    checked = fold.rows["test"][:_CHECKED]
    expected = outputs_on_test(
        trained.setup, trained.run, Fold(dataset, fold.rows | {"test": checked}), trained.state, False
    )
    train = fold.rows["train"][: 0 if trained.is_a_cnn else None]
    arrays: dict[str, Any] = {"labels": dataset.labels[train], "expected": expected.predicted}
    arrays |= {f"seen/{part}": digests for part, digests in seen_in(fold).items()}
    for name, array in ({INPUTS: dataset.inputs} if trained.is_a_cnn else arrays_of(dataset)).items():
        arrays[f"check/{name}"] = array[checked]
        arrays[f"train/{name}"] = array[train[:0] if name == "frames" else train]  # Only training reads those.
    if dataset.targets is not None:
        arrays["targets"] = dataset.targets[train]
    if trained.is_a_cnn:
        _write_program(trained, folder / PROGRAM_FILE)
    else:
        arrays |= {f"state/{name}": array for name, array in trained.state.items()}
    np.savez(folder / ARRAYS_FILE, **arrays)
    for name, file in record.backbones.items():
        shutil.copyfile(dataset.weights[name], folder / file)
    for file in _TABLE_FILES:
        if (dataset.folder / file).exists():
            shutil.copyfile(dataset.folder / file, folder / file)
    (folder / RECORD_FILE).write_text(record.model_dump_json(indent=1) + "\n", "utf-8")


def _write_program(trained: _Trained, path: Path) -> None:
    from ..applications.cnn.classifier import ImageClassifier  # Only some models need torch.
    from ..applications.cnn.program import save_program

    classifier = application_on(trained.setup, trained.run, trained.fold)
    assert isinstance(classifier, ImageClassifier)
    state = classifier.load(trained.state)
    if state.design is None:
        raise InputError("there is no network to export, since every timestep diverged")
    save_program(classifier, state, path)
