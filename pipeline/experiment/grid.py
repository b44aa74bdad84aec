"""The grid of cells that an experiment describes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from ..applications import APPLICATIONS
from ..approaches import APPROACHES, with_plugins
from ..common.errors import InputError
from ..config.plugins import MetricPlugin, Plugin, Plugins
from ..config.settings import ApplicationSettings, DatasetSettings, Medium, Method, PluginSettings
from ..engine.application import Application
from ..engine.approach import Approach
from ..engine.metrics import METRICS, Metric, own_metric
from ..tabular import is_table_file
from .cell import Cell

EXTRACTION, MEMBER = "extraction", "member"


@dataclass(frozen=True)
class Setup:
    """All that decides the scores of one application on one dataset, but for the data itself."""

    seed: int
    application: str
    dataset: str
    settings: ApplicationSettings
    data: DatasetSettings
    plugin: Plugin | None = None  # The application, where it is the user's.
    metric_plugin: MetricPlugin | None = None

    @property
    def metric(self) -> Metric:
        name = self.settings.metric
        return own_metric(name, self.metric_plugin) if self.metric_plugin else METRICS[name]

    @property
    def media(self) -> tuple[Medium, ...]:
        """That the application can take."""
        if isinstance(self.settings, PluginSettings):
            return (self.settings.medium,)
        return APPLICATIONS[self.application].media

    @property
    def medium(self) -> Medium:
        """That the dataset is read as."""
        is_table = is_table_file(self.data.path or "") and not self.data.image_column
        return "tables" if is_table and "tables" in self.media else self.media[0]

    def builder(self) -> Callable[..., Application[Any]]:
        if not self.plugin:
            registered = APPLICATIONS[self.application]
            return getattr(import_module(registered.module), registered.name)
        found = self.plugin.load()
        if isinstance(found, type) and not issubclass(found, Application):
            raise InputError(f"plug-in {self.plugin.source}: it should be a subclass of onmar.pipeline.Application")
        if lacking := sorted(getattr(found, "__abstractmethods__", ())):
            raise InputError(f"plug-in {self.plugin.source}: it lacks the methods {', '.join(lacking)}")
        return found

    def as_record(self) -> dict[str, Any]:
        """Every value spelled out, so that a later change of a default cannot change a stored experiment."""
        settings = self.settings.model_dump(exclude={"datasets"})
        settings |= {"theta_t": self.settings.warm_up, "budget": self.settings.most_evaluations}
        del settings["theta_p_relative" if self.settings.theta_p_relative is None else "theta_p"]
        record = {
            "seed": self.seed,
            "settings": settings,
            "data": self.data.model_dump(exclude=set(Method.model_fields)),
        }
        plugins = {"plugin": self.plugin, "metric": self.metric_plugin}
        return record | {key: plugin.model_dump() for key, plugin in plugins.items() if plugin}

    @classmethod
    def from_record(cls, pair: str, record: dict[str, Any]) -> "Setup":
        application, dataset = pair.split("/")
        plugin = Plugin.model_validate(record["plugin"]) if "plugin" in record else None
        settings = settings_class(application, plugin).model_validate(record["settings"] | {"datasets": [dataset]})
        data = DatasetSettings.model_validate(record["data"])
        metric = MetricPlugin.model_validate(record["metric"]) if "metric" in record else None
        return cls(record["seed"], application, dataset, settings, data, plugin, metric)


def settings_class(application: str, plugin: Plugin | None) -> type[ApplicationSettings]:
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

    def plugins_of(self, cell: Cell, setup: Setup | None = None) -> dict[str, Plugin]:
        """By their names. A cell whose pair has left the experiment needs its `setup`."""
        setup = setup or self.setups[cell.pair]
        found = {
            setup.settings.metric: setup.metric_plugin,
            cell.application: setup.plugin,
            cell.approach: self.approach(cell.approach).plugin,
        }
        return {name: plugin for name, plugin in found.items() if plugin}

    def cells(self) -> list[Cell]:
        """Run by run, so that an unfinished experiment can already compare its approaches."""
        return [
            Cell(setup.application, setup.dataset, approach, run)
            for run in range(self.runs)
            for setup in self.setups.values()
            for approach in self.approaches
        ]
