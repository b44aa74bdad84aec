"""`onmar export`: a cell's model in a folder that needs neither the experiment nor the dataset."""

import json
import shutil
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..common import atomic, checksums, provenance
from ..common.errors import Diverged, InputError
from ..common.terminal import print_warnings, progress_bar
from ..config.plugin_source import Snapshot
from ..datasets.splits import Fold
from ..engine.application import gives_probabilities, measured
from ..engine.predictor import INPUTS, Examples, Outputs, Predictor, agree, as_group, group_of
from ..engine.progress import Progress
from ..engine.space import Design
from ..experiment.cell import Cell
from ..experiment.grid import Setup
from ..experiment.problem import Problem, application_on
from ..storage.checkpoint import plain_arrays
from ..storage.folder import Folder
from ..storage.manifest import Manifest
from .cell_model import lack_of_a_gpu_explained, on_the_cpu
from .exported import Exported, Record, read_exported
from .first_exports import ARRAYS_FILE, TABLE_FILES
from .new_files import resizing, seen_in
from .plugin_predictors import as_npz, outputs_on_test, predictor_of
from .predict import arrays_of, open_kept, read_kept

_COMPARED = 8  # Test examples on which the export must predict as the cell's model does.
_MOST_PROBES, _PROBE_BYTES = 8, 2**20


@dataclass(frozen=True)
class _Trained:
    setup: Setup
    run: int
    fold: Fold
    state: Mapping[str, np.ndarray]


def export(folder: Folder, manifest: Manifest, cell: Cell, out: Path, refit: bool) -> Record:
    progress = read_kept(folder, manifest, cell).progress
    problem = open_kept(folder, manifest, cell).problem
    schedule = _schedule(progress)
    last = progress.trace[-1]
    with lack_of_a_gpu_explained(problem.setup):
        trained = _Trained(problem.setup, cell.run, problem.folds[2], progress.state)
        if refit:
            trained = _refitted(problem, schedule, last.validation_score)
        if not trained.setup.plugin:
            trained = replace(trained, setup=on_the_cpu(trained.setup))
        predictor, examples, expected = _predictor_and_trial(trained, cell)
    dataset, trained_on = problem.dataset, len(trained.fold.rows["train"])
    shape = dataset.inputs.shape[1:]
    needed = predictor.needs(dataset.extracted) if predictor else []
    is_a_cnn = cell.application == "cnn" and not trained.setup.plugin
    # A plug-in's saved state follows the device that it was trained with, if the machine has one.
    stored = manifest.setup_of(cell) if trained.setup.plugin and not refit else trained.setup
    record = Record(
        **cell._asdict(),
        classes=dataset.class_names,
        input_shape=(shape[-1], *shape[:-1]) if is_a_cnn else None,
        resize=resizing(shape) if trained.setup.medium == "images" else [],
        pixel_range=dataset.pixel_range,
        metric=problem.metric.name,
        validation_score=last.validation_score,
        test_score=last.test_score,
        scores_are_from="the run before the refit" if refit else "this model",
        refitted=refit,
        trained_on=trained_on,
        training_examples_held=predictor.examples_held() if predictor else trained_on,
        predicts_with="a predictor" if predictor else "the training examples",
        schedule=[dict(design) for design in schedule],
        backbones={name: file.name for name, file in dataset.weights.items() if name in needed},
        setup=stored.as_record(),
        code=provenance.code(),
        versions=provenance.versions(),
    )
    try:
        with atomic.writing_folder(out, exclusive=True) as draft:
            _write(trained, predictor, record, draft)
            found = read_exported(draft).outputs(examples, expected.probabilities is not None)
            if not agree(found, expected, across_devices=trained.setup.settings.device_name() != "cpu"):
                fault = (
                    "its predictor changes when it is saved" if predictor else "it depends on more than its train part"
                )
                raise InputError(f"{cell} cannot be exported, since {fault}")
    except FileExistsError:
        if not out.is_dir():
            raise InputError(f"{out} cannot be made, since a file has the name of a folder above it") from None
        raise InputError(f"{out} exists already, since another command has just made it; choose another name") from None
    except OSError as error:
        raise InputError(f"{out} could not be written, and nothing was left there: {error.strerror or error}") from None
    return record


def _predictor_and_trial(trained: _Trained, cell: Cell) -> tuple[Predictor | None, Examples, Outputs]:
    """With a few test examples, and the application's own outputs for them."""
    dataset, rows = trained.fold.dataset, trained.fold.rows["test"][:_COMPARED]
    application = application_on(trained.setup, trained.run, Fold(dataset, trained.fold.rows | {"test": rows}))
    state = application.load(trained.state)
    predictor = predictor_of(trained.setup, application, state, dataset)
    if not (predictor or trained.setup.plugin):
        raise InputError(f"{cell} has no model to export, since every timestep diverged")
    probabilities = gives_probabilities(type(application)) and not dataset.is_regression and dataset.targets is None
    examples = {name: np.asarray(array[rows]) for name, array in arrays_of(dataset).items()}
    return predictor, examples, outputs_on_test(application, state, probabilities)


def _schedule(progress: Progress) -> Sequence[Design]:
    if progress.lineages:
        return progress.lineages[0].schedule
    return [json.loads(row.design) for row in progress.trace if row.phase == 2]  # As in formats 1 and 2.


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


def _write(trained: _Trained, predictor: Predictor | None, record: Record, folder: Path) -> None:
    dataset = trained.fold.dataset
    for name, content in (predictor.files() if predictor else {}).items():
        with atomic.writing(folder / name) as file:
            file.write(content)
    tables = [dataset.folder / name for name in TABLE_FILES if (dataset.folder / name).exists()]
    for source in [*(dataset.weights[name] for name in record.backbones), *tables]:
        with source.open("rb") as original, atomic.writing(folder / source.name) as file:
            shutil.copyfileobj(original, file)
    plugin = trained.setup.plugin
    if plugin and plugin.copies and plugin.version:
        Snapshot.read(plugin.copies / plugin.version).write(Folder(folder).plugins / plugin.version)
    arrays = _arrays(trained, predictor)
    model = Exported(folder, record, trained.setup, arrays)
    probed = model.outputs(group_of(arrays, "check"), not model.why_no_probabilities())
    arrays["expected"] = probed.predicted
    if probed.probabilities is not None:
        arrays["expected probabilities"] = probed.probabilities
    with atomic.writing(folder / ARRAYS_FILE) as file:
        file.write(as_npz(arrays))
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {path.relative_to(folder).as_posix(): checksums.checksum_of(path) for path in paths}
    atomic.write_text(folder / checksums.RECORD_FILE, checksums.sealed(record.model_dump() | {"files": files}))


def _arrays(trained: _Trained, predictor: Predictor | None) -> dict[str, np.ndarray]:
    fold, dataset = trained.fold, trained.fold.dataset
    held = fold.rows["train"][: 0 if predictor else None]
    names = [INPUTS, *(predictor.needs(dataset.extracted) if predictor else [])]
    sources = {name: arrays_of(dataset)[name] for name in names}
    arrays = {"labels": dataset.labels[held]} | as_group("train", {name: each[held] for name, each in sources.items()})
    arrays |= as_group("check", _probes(sources, fold.rows["train"]))
    if dataset.targets is not None:
        arrays["targets"] = dataset.targets[held]
    if trained.setup.medium != "tables":
        arrays |= as_group("seen", seen_in(fold))
    return arrays if predictor else arrays | as_group("state", trained.state)


def _probes(sources: Examples, train: np.ndarray) -> Examples:
    """Made-up examples. Their outputs are stored, to notice later if a library changes them."""
    rng = np.random.default_rng(0)
    count = int(np.clip(_PROBE_BYTES // sum(each[0].nbytes for each in sources.values()), 1, _MOST_PROBES))

    def like(source: np.ndarray) -> np.ndarray:
        shape = (count, *source.shape[1:])
        if source.dtype == np.uint8:
            return rng.integers(256, size=shape, dtype=np.uint8)
        sample = np.asarray(source[train[:200]], float)
        with warnings.catch_warnings(action="ignore"):  # A column may be empty.
            low, high = (np.nanquantile if np.isnan(sample).any() else np.quantile)(sample, [0.1, 0.9], axis=0)
        values = low + (high - low) * rng.random(shape)
        is_whole = (np.nan_to_num(sample) % 1 == 0).all(axis=0)  # As the numbers of categories are.
        return np.where(is_whole, values.round(), values).astype(source.dtype)

    return {name: like(source) for name, source in sources.items()}
