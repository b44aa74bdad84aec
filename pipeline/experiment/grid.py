"""The grid of cells that an experiment describes."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

from ..applications import APPLICATIONS
from ..approaches import with_plugins
from ..common.errors import InputError
from ..config.plugins import MetricPlugin, Plugin, PluginKey, Plugins
from ..config.settings import ApplicationSettings, DatasetSettings, Medium, Method, PluginSettings
from ..datasets.named import NAMED
from ..datasets.splits import Splitter
from ..engine.application import Application
from ..engine.approach import Approach
from ..engine.metrics import METRICS, Metric, own_metric
from ..tabular import is_table_file
from .cell import Cell
from .looks import looks_for

EXTRACTION, MEMBER = "extraction", "member"
DEFAULT_MARGIN = 1.0  # In points, or in per cent of an error.
LARGEST_MARGIN = 50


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
    variant_of: str | None = None  # The approach, where these are a variant's settings.

    @property
    def pair(self) -> str:
        return f"{self.application}/{self.dataset}"

    @property
    def space_name(self) -> str:
        """Such as "cnn", or "cnn (modern)"."""
        kind = "plug-in" if self.plugin and self.application in APPLICATIONS else self.settings.kind_of_space()
        return f"{self.application} ({kind})" if kind else self.application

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
        if self.data.path:
            is_table = is_table_file(self.data.path) and not self.data.image_column
        else:
            is_table = self.dataset in NAMED and NAMED[self.dataset].medium == "tables"
        return "tables" if is_table and "tables" in self.media else self.media[0]

    @property
    def splitter(self) -> Splitter:
        kind = Splitter if self.plugin else APPLICATIONS[self.application].splitter
        return kind(self.data.split, self.settings)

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

    def with_plugins(self, plugins: Plugins) -> "Setup":
        plugin = self.plugin and plugins.applications.get(self.application, self.plugin)
        metric = self.metric_plugin and plugins.metrics.get(self.settings.metric, self.metric_plugin)
        return replace(self, plugin=plugin, metric_plugin=metric)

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
        if self.variant_of:
            record["variant_of"] = self.variant_of
        plugins = {"plugin": self.plugin, "metric": self.metric_plugin}
        return record | {key: plugin.model_dump() for key, plugin in plugins.items() if plugin}

    @classmethod
    def from_record(cls, name: str, record: dict[str, Any]) -> "Setup":
        application, dataset, *_ = name.split("/")
        plugin = Plugin.model_validate(record["plugin"]) if "plugin" in record else None
        settings = settings_class(application, plugin).model_validate(record["settings"] | {"datasets": [dataset]})
        data = DatasetSettings.model_validate(record["data"])
        metric = MetricPlugin.model_validate(record["metric"]) if "metric" in record else None
        return cls(record["seed"], application, dataset, settings, data, plugin, metric, record.get("variant_of"))


def settings_class(application: str, plugin: Plugin | None) -> type[ApplicationSettings]:
    return PluginSettings if plugin else APPLICATIONS[application].settings


@dataclass(frozen=True)
class Variant:
    approach: str
    table: str  # The NAME of its [variants.NAME].
    swept: dict[str, Any]  # Its own value of each key that the table sweeps.


def default_reference(approaches: Sequence[str]) -> str:
    return "baseline" if "baseline" in approaches else approaches[0]


@dataclass(frozen=True)
class Experiment:
    """A setup's name is its pair, or `pair/variant` for a variant's."""

    name: str
    runs: int
    approaches: tuple[str, ...]  # With each variant under its full name.
    setups: dict[str, Setup]  # by Cell.pair
    checkpoint_minutes: float
    share_work: bool
    keep_models: bool = False
    keep_evaluations: bool | int = True  # A number keeps those of so many first runs.
    plugins: Plugins = field(default_factory=Plugins)
    reference: str = "baseline"
    variants: dict[str, Variant] = field(default_factory=dict)  # Those among the approaches.
    varied: dict[str, Setup] = field(default_factory=dict)  # The variants' setups, by name.
    own_runs: dict[str, int] = field(default_factory=dict)  # By the setup's name, where they differ from `runs`.
    core_hours: float | None = None  # The most that its folder may spend.
    stop_when_decided: bool = False
    margin: float = DEFAULT_MARGIN
    file: str | None = None  # Where `resume` looks for a new `core_hours`.

    @property
    def known_approaches(self) -> dict[str, Approach]:
        """Built in or plugged in, whether they are listed or not."""
        return with_plugins(self.plugins)

    def approach(self, name: str) -> Approach:
        return self.known_approaches[self.variants[name].approach if name in self.variants else name]

    def setup_name(self, cell: Cell) -> str:
        return f"{cell.pair}/{cell.approach}" if cell.approach in self.variants else cell.pair

    def setup_of(self, cell: Cell) -> Setup:
        return (self.varied if cell.approach in self.variants else self.setups)[self.setup_name(cell)]

    def runs_of(self, cell: Cell) -> int:
        """Of its approach on its pair."""
        return self.own_runs.get(self.setup_name(cell), self.runs)

    def looks_of(self, pair: str) -> tuple[int, ...]:
        """With `stop_when_decided`, all approaches on a pair have the same most runs."""
        return looks_for(self.own_runs.get(pair, self.runs))

    def keeps_evaluations_of(self, cell: Cell) -> bool:
        kept = self.keep_evaluations
        return kept if isinstance(kept, bool) else cell.run < kept

    def all_setups(self) -> dict[str, Setup]:
        return self.setups | self.varied

    def setups_in_use(self) -> dict[str, Setup]:
        """By name. A pair's own setup is not among them if only variants are listed."""
        return {self.setup_name(cell): self.setup_of(cell) for cell in self.first_runs()}

    def only(self, pairs: Collection[str]) -> "Experiment":
        setups = {pair: setup for pair, setup in self.setups.items() if pair in pairs}
        varied = {name: setup for name, setup in self.varied.items() if setup.pair in pairs}
        return replace(self, setups=setups, varied=varied)

    def plugin_keys(self, cell: Cell, setup: Setup | None = None) -> dict[str, PluginKey]:
        """By the names in its stamp. A cell whose pair or variant has left the experiment needs its `setup`."""
        setup = setup or self.setup_of(cell)
        approach = setup.variant_of or cell.approach
        found = {}
        if setup.metric_plugin:
            found[setup.settings.metric] = PluginKey("metrics", setup.settings.metric)
        if setup.plugin:
            found[cell.application] = PluginKey("applications", cell.application)
        if approach in self.plugins.approaches:
            found[approach] = PluginKey("approaches", approach)
        elif self.known_approaches[approach].plugin:
            found[approach] = PluginKey("learners", approach.partition("-")[2])
        return found

    def plugins_of(self, cell: Cell, setup: Setup | None = None) -> dict[str, Plugin]:
        return {name: self.plugins.at(key) for name, key in self.plugin_keys(cell, setup).items()}

    def plugins_in_use(self) -> dict[PluginKey, set[str]]:
        """Each with its names in stamps. A meta-learner may have two."""
        found = defaultdict(set)
        for cell in self.first_runs():
            for name, key in self.plugin_keys(cell).items():
                found[key].add(name)
        return found

    def first_runs(self) -> list[Cell]:
        """One cell for each approach on each pair."""
        return [
            Cell(setup.application, setup.dataset, approach, 0)
            for setup in self.setups.values()
            for approach in self.approaches
        ]

    def cells(self) -> list[Cell]:
        """Run by run, so that an unfinished experiment can already compare its approaches."""
        runs = {cell: self.runs_of(cell) for cell in self.first_runs()}
        return [
            Cell(first.application, first.dataset, first.approach, run)
            for run in range(max(runs.values(), default=0))
            for first, theirs in runs.items()
            if run < theirs
        ]
