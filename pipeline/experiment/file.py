"""The experiment file, checked and resolved into a grid."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from ..applications import APPLICATIONS
from ..approaches import OF_THE_FIRST_RELEASE, OF_THE_PAPER, with_plugins
from ..common.errors import InputError, unknown
from ..common.formatting import some
from ..common.terminal import print_warnings
from ..config import tomlfile
from ..config.plugins import Plugins
from ..config.settings import ApplicationSettings, DatasetSettings, Method
from ..config.tomlfile import Name, distinct, folder_name
from ..datasets.named import NAMED
from ..engine.metrics import METRICS
from .grid import (
    DEFAULT_MARGIN,
    EXTRACTION,
    LARGEST_MARGIN,
    MEMBER,
    Experiment,
    Setup,
    default_reference,
    settings_class,
)
from .looks import FEWEST_RUNS
from .scoring import with_method
from .variants import ApplicationTable, Definition, cautions, define_variants, names_meant, repetitions

MAX_CELLS = 200_000
MAX_APPROACHES = 30
# Stored claims hold these in the place of an approach, so no plug-in may take them.
RESERVED_NAMES = (EXTRACTION, MEMBER)


class _File(Method):
    seed: int = Field(0, ge=0, lt=2**63)
    approaches: Annotated[list[Name], Field(min_length=1, max_length=MAX_APPROACHES), AfterValidator(distinct)] = Field(
        list(OF_THE_PAPER)
    )
    reference: Name | None = None
    variants: dict[Annotated[Name, AfterValidator(folder_name)], dict[str, Any]] = Field(default_factory=dict)
    checkpoint_minutes: float = Field(10, gt=0, le=1440)
    core_hours: float | None = Field(None, gt=0)
    stop_when_decided: bool = False
    margin: float = Field(DEFAULT_MARGIN, gt=0, le=LARGEST_MARGIN)
    share_work: bool = True
    keep_models: bool = False
    keep_evaluations: bool | int = True
    plugins: Plugins = Field(default_factory=Plugins)
    datasets: dict[Annotated[Name, AfterValidator(folder_name)], DatasetSettings] = Field(default_factory=dict)
    applications: dict[Name, dict[str, Any]] = Field(min_length=1)

    @field_validator("datasets", "applications", "variants", mode="before")
    @classmethod
    def _distinct_in_any_case(cls, tables: Any) -> Any:
        if isinstance(tables, dict):
            distinct([tomlfile.fold_case(name) for name in tables])
        return tables

    @field_validator("keep_evaluations", mode="before")
    @classmethod
    def _yes_no_or_runs(cls, value: Any) -> Any:
        if not isinstance(value, int) or value < 0:
            raise ValueError(f"should be true, false, or the number of first runs to keep them for, not {value!r:.60}")
        return value

    @model_validator(mode="after")
    def _datasets_can_be_found(self) -> Self:
        for name, dataset in self.datasets.items():
            if dataset.path is None and name not in NAMED:
                raise ValueError(
                    f"datasets.{name}: a dataset of your own needs a path ({unknown('dataset', name, NAMED)})"
                )
        return self

    @model_validator(mode="after")
    def _names_are_known_and_distinct(self) -> Self:
        plugins = self.plugins
        # Users' plug-ins had the name "stream" before onmar did, and they keep it.
        built_in = [name for name in APPLICATIONS if name != "stream" or name not in plugins.applications]
        applications = [*built_in, *plugins.applications]
        learned = [f"{family}-{name}" for name in plugins.learners for family in ("onmar", "offmar")]
        every = [*applications, *OF_THE_FIRST_RELEASE, *learned, *plugins.approaches, *RESERVED_NAMES]
        every += [*plugins.metrics, *(name for name in METRICS if name in plugins.metrics)]
        if taken := [name for name in every if every.count(name) > 1]:
            raise ValueError(f"plugins: the name {taken[0]!r} is taken")
        _check_known("applications", "application", self.applications, applications)
        return self


def _check_known(key: str, kind: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            looks_like_code = ":" in name or name.endswith(".py")
            hint = "; give it a name in [plugins]" if looks_like_code else ""
            raise ValueError(f"{key}: {unknown(kind, name, known)}{hint}")


def load_experiment(name_or_file: str) -> Experiment:
    path = tomlfile.locate(name_or_file, "onmar.experiments", "experiment")
    return replace(experiment_of(tomlfile.read(path), path, path.parent), file=str(path))


def core_hours_in(file: Path) -> float | None:
    return tomlfile.validate(_File, tomlfile.read(file), file).core_hours


def experiment_of(keys: dict[str, Any], source: Path | str, folder: Path) -> Experiment:
    """Messages name the `source`, and paths are relative to the `folder`."""
    file = tomlfile.validate(_File, keys, source)
    file = file.model_copy(update={"plugins": file.plugins.beside(folder)})
    tables = {
        name: ApplicationTable(settings_class(name, file.plugins.applications.get(name)), table)
        for name, table in file.applications.items()
    }
    setups = {}
    for application, table in tables.items():
        where = f"{source}: applications.{application}"
        if "approach_options" in table.keys:
            raise InputError(f"{where}: approach_options belongs in a variant, which says whose options they are")
        settings = tomlfile.validate(table.settings, table.keys, where).beside(folder)
        for dataset in settings.datasets:
            setups[f"{application}/{dataset}"] = _setup(file, application, dataset, settings, {}, folder, where)

    known = with_plugins(file.plugins)
    definitions = define_variants(file.variants, tables.values(), known, RESERVED_NAMES, source)
    try:
        approaches = _listed(file, definitions)
        reference = _reference(file, approaches, definitions)
    except ValueError as error:
        raise InputError(f"{source}: {error}") from None
    listed = {name: definitions[name] for name in approaches if name in definitions}
    varied = _varied_setups(file, tables, listed, folder, source)
    runs = {name: setup.settings.runs for name, setup in (setups | varied).items()}
    experiment = Experiment(
        name=Path(source).stem,
        runs=file.runs,
        approaches=tuple(approaches),
        setups=setups,
        checkpoint_minutes=file.checkpoint_minutes,
        share_work=file.share_work,
        keep_models=file.keep_models,
        keep_evaluations=file.keep_evaluations,
        plugins=file.plugins,
        reference=reference,
        variants={name: definition.variant for name, definition in listed.items()},
        varied=varied,
        own_runs={name: theirs for name, theirs in runs.items() if theirs != file.runs},
        core_hours=file.core_hours,
        stop_when_decided=file.stop_when_decided,
        margin=file.margin,
    )
    if experiment.stop_when_decided:
        _check_stopping(experiment, source)
    for cell in experiment.first_runs():
        why = experiment.setup_of(cell).splitter.why_no_first_fold
        if why and 1 in experiment.approach(cell.approach).folds:
            raise InputError(
                f"{source}: {cell.approach} first runs on other data, so it cannot run {cell.application}, {why}. "
                "List the approaches that you want in `approaches`."
            )
    cells = sum(map(experiment.runs_of, experiment.first_runs()))
    if cells > MAX_CELLS:
        raise InputError(f"{source}: the grid has {cells:,} cells, and the limit is {MAX_CELLS:,}")
    print_warnings([*cautions(definitions, approaches, known), *repetitions(experiment)])
    return experiment


def _check_stopping(experiment: Experiment, source: Path | str) -> None:
    if len(experiment.approaches) < 2:
        raise InputError(f"{source}: stop_when_decided compares approaches, and `approaches` lists only one")
    for cell in experiment.first_runs():
        if experiment.runs_of(cell) != experiment.looks_of(cell.pair)[-1]:
            raise InputError(
                f"{source}: with stop_when_decided, the variant {cell.approach} cannot have runs of its own, since "
                "every approach is compared with the reference after the same numbers of runs"
            )
    if short := [pair for pair in experiment.setups if len(experiment.looks_of(pair)) < 2]:
        print_warnings([f"nothing can stop early on {some(short)}: that needs runs = {FEWEST_RUNS + 2} or more"])


def _listed(file: _File, definitions: Mapping[str, Definition]) -> list[str]:
    """`approaches`, with each sweep expanded."""
    _check_known("approaches", "approach", file.approaches, _every_name(file, definitions))
    names = [each for name in file.approaches for each in names_meant(name, definitions)]
    if len(names) > MAX_APPROACHES:
        raise ValueError(f"with its variants, this has {len(names):,} approaches, and the limit is {MAX_APPROACHES}")
    try:
        return distinct(names)
    except ValueError as error:
        raise ValueError(f"approaches: {error}, once as part of its sweep") from None


def _reference(file: _File, approaches: list[str], definitions: Mapping[str, Definition]) -> str:
    if file.reference is None:
        return default_reference(approaches)
    _check_known("reference", "approach", [file.reference], _every_name(file, definitions))
    meant = names_meant(file.reference, definitions)
    if len(meant) > 1:
        raise ValueError(f"reference: {file.reference!r} is a sweep; name one of its variants, such as {meant[0]}")
    if meant[0] not in approaches:
        raise ValueError(f"reference: `approaches` does not list {file.reference!r}")
    return meant[0]


def _every_name(file: _File, definitions: Mapping[str, Definition]) -> list[str]:
    return list(dict.fromkeys([*with_plugins(file.plugins), *file.variants, *definitions]))


def _varied_setups(
    file: _File,
    tables: Mapping[str, ApplicationTable],
    definitions: Mapping[str, Definition],
    folder: Path,
    source: Path | str,
) -> dict[str, Setup]:
    varied = {}
    for application, table in tables.items():
        for name, definition in definitions.items():
            where = f"{source}: variants.{definition.variant.table} (for {application})"
            settings = tomlfile.validate(table.settings, table.overridden(definition.overrides), where).beside(folder)
            own = {key: value for key, value in _given(settings).items() if key in definition.overrides}
            for dataset in settings.datasets:
                setup = _setup(file, application, dataset, settings, own, folder, where)
                varied[f"{setup.pair}/{name}"] = replace(setup, variant_of=definition.variant.approach)
    return varied


def _setup(
    file: _File,
    application: str,
    name: str,
    settings: ApplicationSettings,
    of_variant: dict[str, Any],
    folder: Path,
    where: str,
) -> Setup:
    """Of the application on the dataset of that name. `of_variant` has the Method keys that a variant sets."""
    if name not in NAMED and name not in file.datasets:
        raise InputError(f"{where}: {unknown('dataset', name, [*NAMED, *file.datasets])}")
    dataset = file.datasets.get(name, DatasetSettings())
    task = NAMED[name].task if name in NAMED and not dataset.path else None
    if task and "task" in dataset.model_fields_set and dataset.task != task:
        raise InputError(f'{where}: {name} is a dataset for {task}, so it cannot have task = "{dataset.task}"')
    dataset = dataset.model_copy(update={"task": task}) if task else dataset
    if not {"image_size", "largest_size"} & dataset.model_fields_set:
        dataset = dataset.model_copy(update={"largest_size": settings.largest_image_size()})
    levels = NAMED[name].method if name in NAMED else Method(), file, settings, dataset
    method = _most_specific(*map(_given, levels), of_variant)
    plugin = file.plugins.applications.get(application)
    setup = Setup(file.seed, application, name, settings, dataset.beside(folder), plugin)
    setup = replace(setup, data=setup.data.model_copy(update={"split": setup.splitter.prepared_as}))
    if name in NAMED and NAMED[name].medium not in setup.media:
        needed = " or ".join(setup.media)
        raise InputError(f"{where}: {application} needs {needed}, and {name} holds {NAMED[name].medium}")
    return with_method(setup, method, file.plugins, where)


def _given(level: Method) -> dict[str, Any]:
    """The Method keys that the file sets there."""
    return {key: getattr(level, key) for key in level.model_fields_set & Method.model_fields.keys()}


def _most_specific(*levels: dict[str, Any]) -> dict[str, Any]:
    """Each key from the last level that sets it."""
    chosen: dict[str, Any] = {}
    for given in levels:
        chosen |= given
        if "theta_p" in given:
            chosen["theta_p_relative"] = None
    return chosen
