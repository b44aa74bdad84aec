"""The experiment file, and the grid of cells that it describes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from ..applications import APPLICATIONS
from ..approaches import APPROACHES, OF_THE_PAPER, with_plugins
from ..common.errors import InputError, unknown
from ..config import tomlfile
from ..config.plugins import Plugin, Plugins
from ..config.settings import ApplicationSettings, DatasetSettings, Medium, Method, PluginSettings
from ..config.tomlfile import Name, distinct, folder_name
from ..datasets.named import NAMED
from ..engine.application import Application
from ..engine.approach import Approach
from ..tabular import SUFFIXES
from .cell import Cell

MAX_CELLS = 200_000
EXTRACTION, MEMBER = (
    "extraction",
    "member",
)  # Work that is run like a cell has one of these in the place of an approach.


@dataclass(frozen=True)
class Setup:
    """All that decides the scores of one application on one dataset, but for the data itself."""

    seed: int
    application: str
    dataset: str
    settings: ApplicationSettings
    data: DatasetSettings
    plugin: Plugin | None = None  # The application, where it is the user's.

    @property
    def media(self) -> tuple[Medium, ...]:
        """That the application can take."""
        if isinstance(self.settings, PluginSettings):
            return (self.settings.medium,)
        return APPLICATIONS[self.application].media

    @property
    def medium(self) -> Medium:
        """That the dataset is read as."""
        is_table = Path(self.data.path or "").suffix.lower() in SUFFIXES and not self.data.image_column
        return "tables" if is_table and "tables" in self.media else self.media[0]

    def builder(self) -> Callable[..., Application[Any]]:
        if not self.plugin:
            return getattr(import_module(APPLICATIONS[self.application].module), APPLICATIONS[self.application].name)
        found = self.plugin.load()
        if isinstance(found, type) and not issubclass(found, Application):
            raise InputError(f"plug-in {self.plugin.source}: it should be a subclass of onmar.pipeline.Application")
        if lacking := sorted(getattr(found, "__abstractmethods__", ())):
            raise InputError(f"plug-in {self.plugin.source}: it lacks the methods {', '.join(lacking)}")
        return found

    def as_record(self) -> dict[str, Any]:
        """Every value spelled out, so that a later change of a default cannot change a stored experiment."""
        settings = self.settings.model_dump(exclude={"datasets"}) | {"theta_t": self.settings.warm_up}
        del settings["theta_p_relative" if self.settings.theta_p_relative is None else "theta_p"]
        record = {
            "seed": self.seed,
            "settings": settings,
            "data": self.data.model_dump(exclude=set(Method.model_fields)),
        }
        return record | ({"plugin": self.plugin.model_dump()} if self.plugin else {})

    @classmethod
    def from_record(cls, pair: str, record: dict[str, Any]) -> "Setup":
        application, dataset = pair.split("/")
        plugin = Plugin.model_validate(record["plugin"]) if "plugin" in record else None
        settings = _settings_of(application, plugin).model_validate(record["settings"] | {"datasets": [dataset]})
        data = DatasetSettings.model_validate(record["data"])
        return cls(record["seed"], application, dataset, settings, data, plugin)


def _settings_of(application: str, plugin: Plugin | None) -> type[ApplicationSettings]:
    return PluginSettings if plugin else APPLICATIONS[application].settings


@dataclass(frozen=True)
class Experiment:
    name: str
    runs: int
    approaches: tuple[str, ...]
    setups: dict[str, Setup]  # by Cell.pair
    checkpoint_minutes: float
    share_work: bool
    keep_models: bool = False
    plugins: Plugins = field(default_factory=Plugins)

    def approach(self, name: str) -> Approach:
        return APPROACHES.get(name) or with_plugins(self.plugins)[name]

    def plugins_of(self, cell: Cell) -> dict[str, Plugin]:
        """By the name of the application or approach."""
        found = {cell.application: self.setups[cell.pair].plugin, cell.approach: self.approach(cell.approach).plugin}
        return {name: plugin for name, plugin in found.items() if plugin}

    def cells(self) -> list[Cell]:
        """Run by run, so that an unfinished experiment can already compare its approaches."""
        return [
            Cell(setup.application, setup.dataset, approach, run)
            for run in range(self.runs)
            for setup in self.setups.values()
            for approach in self.approaches
        ]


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
        every = [*applications, *APPROACHES, *learned, *plugins.approaches, EXTRACTION, MEMBER]
        if taken := [name for name in every if every.count(name) > 1]:
            raise ValueError(f"plugins: the name {taken[0]!r} is taken")
        for key, kind, known in (
            ("applications", "application", applications),
            ("approaches", "approach", list(with_plugins(plugins))),
        ):
            if strangers := [name for name in getattr(self, key) if name not in known]:
                hint = "; give it a name in [plugins]" * (":" in strangers[0] or strangers[0].endswith(".py"))
                raise ValueError(f"{key}: {unknown(kind, strangers[0], known)}{hint}")
        return self


def load_experiment(name_or_file: str) -> Experiment:
    path = tomlfile.locate(name_or_file, "onmar.experiments", "experiment")
    return experiment_of(tomlfile.read(path), path, path.parent)


def experiment_of(keys: dict[str, Any], source: Path | str, folder: Path) -> Experiment:
    """Messages name the `source`, and paths are relative to the `folder`."""
    file = tomlfile.validate(_File, keys, source)
    setups, plugins = {}, file.plugins.beside(folder)
    for application, table in file.applications.items():
        where, plugin = f"{source}: applications.{application}", plugins.applications.get(application)
        settings = tomlfile.validate(_settings_of(application, plugin), table, where).beside(folder)
        for name in settings.datasets:
            if name not in NAMED and name not in file.datasets:
                raise InputError(f"{where}: {unknown('dataset', name, [*NAMED, *file.datasets])}")
            dataset = file.datasets.get(name, DatasetSettings())
            method = _most_specific(NAMED[name].method if name in NAMED else Method(), file, settings, dataset)
            paths = {key: getattr(dataset, key) for key in ("path", "labels") if getattr(dataset, key)}
            dataset = dataset.model_copy(
                update={key: str(folder / Path(given).expanduser()) for key, given in paths.items()}
            )
            setup = Setup(file.seed, application, name, settings.model_copy(update=method), dataset, plugin)
            if name in NAMED and NAMED[name].medium not in setup.media:
                needed = " or ".join(setup.media)
                raise InputError(f"{where}: {application} needs {needed}, and {name} holds {NAMED[name].medium}")
            setups[f"{application}/{name}"] = setup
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
