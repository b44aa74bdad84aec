"""The experiment file, checked and resolved into a grid."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from ..applications import APPLICATIONS
from ..approaches import APPROACHES, OF_THE_PAPER, with_plugins
from ..common.errors import InputError, unknown
from ..config import tomlfile
from ..config.plugins import Plugins
from ..config.settings import DatasetSettings, Method
from ..config.tomlfile import Name, distinct, folder_name
from ..datasets.named import NAMED
from ..engine.metrics import METRICS
from .grid import EXTRACTION, MEMBER, Experiment, Setup, settings_class
from .scoring import with_method

MAX_CELLS = 200_000
# Stored claims hold these in the place of an approach, so no plug-in may take them.
RESERVED_NAMES = (EXTRACTION, MEMBER)


class _File(Method):
    seed: int = Field(0, ge=0, lt=2**63)
    runs: int = Field(30, ge=1, le=10_000)
    approaches: Annotated[list[Name], Field(min_length=1, max_length=30), AfterValidator(distinct)] = Field(
        list(OF_THE_PAPER)
    )
    checkpoint_minutes: float = Field(10, gt=0, le=1440)
    share_work: bool = True
    keep_models: bool = False
    plugins: Plugins = Field(default_factory=Plugins)
    datasets: dict[Annotated[Name, AfterValidator(folder_name)], DatasetSettings] = Field(default_factory=dict)
    applications: dict[Name, dict[str, Any]] = Field(min_length=1)

    @field_validator("datasets", "applications", mode="before")
    @classmethod
    def _distinct_in_any_case(cls, tables: Any) -> Any:
        if isinstance(tables, dict):
            distinct([tomlfile.fold_case(name) for name in tables])
        return tables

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
        applications = [*APPLICATIONS, *plugins.applications]
        learned = [f"{family}-{name}" for name in plugins.learners for family in ("onmar", "offmar")]
        every = [*applications, *APPROACHES, *learned, *plugins.approaches, *RESERVED_NAMES]
        every += [*plugins.metrics, *(name for name in METRICS if name in plugins.metrics)]
        if taken := [name for name in every if every.count(name) > 1]:
            raise ValueError(f"plugins: the name {taken[0]!r} is taken")
        _check_known("applications", "application", self.applications, applications)
        _check_known("approaches", "approach", self.approaches, list(with_plugins(plugins)))
        return self


def _check_known(key: str, kind: str, names: Iterable[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            looks_like_code = ":" in name or name.endswith(".py")
            hint = "; give it a name in [plugins]" if looks_like_code else ""
            raise ValueError(f"{key}: {unknown(kind, name, known)}{hint}")


def load_experiment(name_or_file: str) -> Experiment:
    path = tomlfile.locate(name_or_file, "onmar.experiments", "experiment")
    return experiment_of(tomlfile.read(path), path, path.parent)


def experiment_of(keys: dict[str, Any], source: Path | str, folder: Path) -> Experiment:
    """Messages name the `source`, and paths are relative to the `folder`."""
    file = tomlfile.validate(_File, keys, source)
    setups, plugins = {}, file.plugins.beside(folder)
    for application, table in file.applications.items():
        where, plugin = f"{source}: applications.{application}", plugins.applications.get(application)
        settings = tomlfile.validate(settings_class(application, plugin), table, where).beside(folder)
        for name in settings.datasets:
            if name not in NAMED and name not in file.datasets:
                raise InputError(f"{where}: {unknown('dataset', name, [*NAMED, *file.datasets])}")
            dataset = file.datasets.get(name, DatasetSettings())
            method = _most_specific(NAMED[name].method if name in NAMED else Method(), file, settings, dataset)
            dataset = dataset.beside(folder)
            setup = Setup(file.seed, application, name, settings, dataset, plugin)
            if name in NAMED and NAMED[name].medium not in setup.media:
                needed = " or ".join(setup.media)
                raise InputError(f"{where}: {application} needs {needed}, and {name} holds {NAMED[name].medium}")
            setups[f"{application}/{name}"] = with_method(setup, method, plugins, where)
    cells = len(setups) * len(file.approaches) * file.runs
    if cells > MAX_CELLS:
        raise InputError(f"{source}: the grid has {cells:,} cells, and the limit is {MAX_CELLS:,}")
    options = file.checkpoint_minutes, file.share_work, file.keep_models
    return Experiment(Path(source).stem, file.runs, tuple(file.approaches), setups, *options, plugins)


def _most_specific(*levels: Method) -> dict[str, Any]:
    """The Method keys, each from the last level that sets it."""
    chosen: dict[str, Any] = {}
    for level in levels:
        given = level.model_dump(include=level.model_fields_set & set(Method.model_fields))
        if "theta_p" in given:
            given["theta_p_relative"] = None
        chosen |= given
    return chosen
