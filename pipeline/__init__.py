"""onmar's Python interface: tuning a training loop, running one cell, streams, templates, and the parts of plug-ins.

The names in `__all__` are all that is public. Each is imported when it is first used, and `help` explains it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # Editors and type checkers read these lines. A test holds them to `_HOMES`.
    from .api.load import load_model as load_model
    from .api.results import load_results as load_results
    from .api.run_once import run_once as run_once
    from .api.streams import StreamClassifier as StreamClassifier
    from .api.streams import StreamRegressor as StreamRegressor
    from .api.tuner import Tuner as Tuner
    from .common.errors import Diverged as Diverged
    from .common.errors import InputError as InputError
    from .engine.application import Application as Application
    from .engine.approach import Choice as Choice
    from .engine.approach import Keep as Keep
    from .engine.space import Chromosome as Chromosome
    from .engine.space import Interval as Interval
    from .templates.estimators import TemplateClassifier as TemplateClassifier
    from .templates.estimators import TemplateRegressor as TemplateRegressor
    from .templates.estimators import TemplateSearchClassifier as TemplateSearchClassifier
    from .templates.estimators import TemplateSearchRegressor as TemplateSearchRegressor

    __version__: str

_HOMES = {
    "run_once": "api.run_once",
    "load_results": "api.results",
    "load_model": "api.load",
    "Tuner": "api.tuner",
    "StreamClassifier": "api.streams",
    "StreamRegressor": "api.streams",
    "Application": "engine.application",
    "Chromosome": "engine.space",
    "Interval": "engine.space",
    "Choice": "engine.approach",
    "Keep": "engine.approach",
    "Diverged": "common.errors",
    "InputError": "common.errors",
    "TemplateSearchClassifier": "templates.estimators",
    "TemplateSearchRegressor": "templates.estimators",
    "TemplateClassifier": "templates.estimators",
    "TemplateRegressor": "templates.estimators",
}

if not TYPE_CHECKING:  # A checker that saw `__getattr__` would accept any misspelt name.
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("onmar")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
