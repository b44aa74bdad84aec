"""Code of the user's own that an experiment names. It is imported only when it is about to run."""

import hashlib
import inspect
import re
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from importlib import import_module, util
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from ..common.errors import InputError, unknown
from ..common.formatting import some
from .tomlfile import Name, Table, folder_name, one_of

_SOURCE = re.compile(r"(?P<file>.+\.py)(?::(?P<within>\w+))?|(?P<module>\w+(?:\.\w+)*):(?P<name>\w+)")


class Plugin(Table):
    """Written as its `source` alone, or as a table."""

    source: str  # "file.py", "file.py:object" or "module:object".
    meta_features: bool = True  # Whether an approach reads them.
    folder: str = "."  # The experiment file's, where the file or module is looked for.
    given: Any = Field(None, exclude=True)  # The object itself, from Python.

    @model_validator(mode="before")
    @classmethod
    def _from_its_source(cls, data: Any) -> Any:
        if callable(data):
            return {"source": "python:object", "given": data}
        return {"source": data.strip()} if isinstance(data, str) else data

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        if not _SOURCE.fullmatch(self.source):
            raise ValueError(f'{self.source!r} should be written as "file.py:object" or "module:object"')
        return self

    def load(self) -> Any:
        return self.given if callable(self.given) else _load(self.source, self.folder).object

    def digest(self) -> str:
        """Of the file that defines it, as that was when it was imported. What that file imports is not followed."""
        return "python" if callable(self.given) else _load(self.source, self.folder).digest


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


class Plugins(Table):
    applications: _Named = Field(default_factory=dict)
    approaches: _Named = Field(default_factory=dict)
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

    def beside(self, folder: Path) -> "Plugins":
        def placed(each: Plugin) -> Plugin:
            return each.model_copy(update={"folder": str(folder / Path(each.folder).expanduser())})

        moved = {kind: {name: placed(each) for name, each in named.items()} for kind, named in self}
        return self.model_copy(update=moved)


@dataclass(frozen=True)
class _Loaded:
    object: Any
    digest: str


@cache
def _load(source: str, folder: str) -> _Loaded:
    match = _SOURCE.fullmatch(source)
    assert match
    file = Path(folder, Path(match["file"]).expanduser()) if match["file"] else None
    if file and not file.is_file():
        raise InputError(f"plug-in {source}: {file} is not a file")
    if (home := str(file.parent if file else folder)) not in sys.path:
        sys.path.append(home)  # Last, so that a file of the user's shadows no library.
    try:
        module = _module_of(file) if file else import_module(match["module"])
    except (Exception, SystemExit) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename.startswith(home)]
        where = f" at {frames[-1].filename}, line {frames[-1].lineno}" if frames else ""
        raise InputError(f"plug-in {source}: importing it raised {type(error).__name__}{where}: {error}") from None
    own = [
        name
        for name, value in vars(module).items()
        if callable(value) and getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
    ]
    if not (name := match["within"] or match["name"]):
        if len(own) != 1:
            raise InputError(f'plug-in {source}: it defines {some(own) or "nothing"}; write "{source}:NAME"')
        name = own[0]
    found = getattr(module, name, None)
    if not callable(found):
        raise InputError(f"plug-in {source}: {unknown('class or function', name, own)}")
    path = getattr(inspect.getmodule(found) or module, "__file__", None)
    return _Loaded(found, hashlib.sha256(name.encode() + (Path(path).read_bytes() if path else b"")).hexdigest()[:10])


@cache
def _module_of(file: Path) -> ModuleType:
    """Under a name of its own, since the file may well be called random.py."""
    name = f"onmar_plugin_{hashlib.sha256(bytes(file)).hexdigest()[:10]}"
    spec = util.spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = util.module_from_spec(spec)
    # From the source itself: cached bytecode can miss an edit made within a second.
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
