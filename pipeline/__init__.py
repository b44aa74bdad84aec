"""One cell's science. It knows nothing of schedulers or reports.

The names in `__all__` are the whole public Python interface. Each is imported when it is first used.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "run_once": "api.run_once",
    "load_results": "api.results",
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
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
