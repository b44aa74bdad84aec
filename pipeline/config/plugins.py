"""Code of the user's own that an experiment names. It is imported only when it is about to run."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, JsonValue, model_validator

from . import plugin_import
from .plugin_source import SOURCE, Address, Snapshot, snapshot_of
from .settings import left_out_at
from .tomlfile import Name, Table, folder_name, one_of


class Plugin(Table):
    """Written as its `source` alone, or as a table."""

    source: str  # "file.py", "file.py:object" or "module:object".
    meta_features: bool = True  # Whether an approach reads them.
    folder: str = "."  # The experiment file's, where the file or module is looked for.
    version: str | None = left_out_at(None)  # Of the copy that an experiment's folder keeps, which then runs.
    copies: Path | None = Field(None, exclude=True)  # Where that folder has its copies just now.
    given: Any = Field(None, exclude=True)  # The object itself, from Python.

    @model_validator(mode="before")
    @classmethod
    def _from_its_source(cls, data: Any) -> Any:
        if callable(data):
            return {"source": "python:object", "given": data}
        return {"source": data.strip()} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        if not SOURCE.fullmatch(self.source):
            raise ValueError(f'{self.source!r} should be written as "file.py:object" or "module:object"')
        return self

    def load(self) -> Any:
        return self.given if callable(self.given) else self._loaded().object

    def digest(self) -> str:
        """Without a copy, it is that of the one file that defines the object, and of its options."""
        if callable(self.given):
            return "python"
        if self.copies and self.version:
            return self.version
        digest, settings = self._loaded().digest, self._settings()
        return Snapshot(digest, {}, settings).digest if settings else digest

    def snapshot(self) -> Snapshot | None:
        """Of the user's own files, as they are now."""
        return None if callable(self.given) else snapshot_of(Address.of(self.source, self.folder), self._settings())

    def kept_in(self, copies: Path, version: str | None) -> Self:
        return self.model_copy(update={"copies": copies, "version": version}) if version else self

    def at_its_source(self) -> Self:
        return self.model_copy(update={"copies": None, "version": None})

    def _settings(self) -> dict[str, Any]:
        return self.model_dump(include={"options", "keeps_to_budget"})

    def _loaded(self) -> plugin_import.Loaded:
        copy = self.copies / self.version if self.copies and self.version else None
        return plugin_import.load(self.source, self.folder, copy)


class ApproachPlugin(Plugin):
    options: dict[str, JsonValue] = left_out_at({})  # Its rule reads them as `context.options`.
    keeps_to_budget: bool = left_out_at(False)  # The engine then holds it to the budget, and reports its best state.


Needs = Literal["classes", "probabilities", "numbers"]


class MetricPlugin(Plugin):
    """A function of the truth and the predictions. Nothing is assumed about it, since a wrong direction is silent."""

    better: Annotated[str, one_of("direction", ("higher", "lower"))]
    needs: Annotated[Needs, one_of("kind of prediction", ("classes", "probabilities", "numbers"))]

    @model_validator(mode="before")
    @classmethod
    def _from_its_source(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            raise ValueError('write a metric as {source = "file.py:function", better = "lower", needs = "classes"}')
        return data


_PluginName = Annotated[Name, AfterValidator(folder_name)]
_Named = dict[_PluginName, Plugin]


class PluginKey(NamedTuple):
    kind: str  # A field of Plugins.
    name: str


class Plugins(Table):
    applications: _Named = Field(default_factory=dict)
    approaches: dict[_PluginName, ApproachPlugin] = Field(default_factory=dict)
    learners: _Named = Field(default_factory=dict)
    metrics: dict[_PluginName, MetricPlugin] = Field(default_factory=dict)

    def updated(self, newer: "Plugins") -> "Plugins":
        """Those that the newer file has dropped are kept, since queued cells may name them."""
        return Plugins(
            applications=self.applications | newer.applications,
            approaches=self.approaches | newer.approaches,
            learners=self.learners | newer.learners,
            metrics=self.metrics | newer.metrics,
        )

    def at(self, key: PluginKey) -> Plugin:
        return getattr(self, key.kind)[key.name]

    def replaced(self, key: PluginKey, plugin: Plugin) -> "Plugins":
        return self.model_copy(update={key.kind: getattr(self, key.kind) | {key.name: plugin}})

    def beside(self, folder: Path) -> "Plugins":
        return self._each(lambda one: one.model_copy(update={"folder": str(folder / Path(one.folder).expanduser())}))

    def kept_in(self, copies: Path) -> "Plugins":
        return self._each(lambda one: one.kept_in(copies, one.version))

    def _each(self, change: Callable[[Plugin], Plugin]) -> "Plugins":
        changed = {kind: {name: change(each) for name, each in named.items()} for kind, named in self}
        return self.model_copy(update=changed)
