"""The metric of a setup, and the settings that depend on it."""

from dataclasses import replace
from typing import Any

from ..applications import APPLICATIONS
from ..common.errors import InputError, unknown
from ..config.plugins import Plugins
from ..engine.metrics import METRICS
from .grid import Setup

_FOR_REGRESSION = "rmse"
_RELATIVE_THRESHOLD = 0.95  # No fixed default suits a metric that has units.
_HIGHEST_THRESHOLD = 2  # Of a share. Anything above 1 makes OnMAR search at every timestep.


def with_method(setup: Setup, method: dict[str, Any], plugins: Plugins, where: str) -> Setup:
    """`method` has the Method keys that were given. Refuses those that do not go together."""
    method = dict(method)
    if setup.data.task == "regression":
        method.setdefault("metric", _FOR_REGRESSION)
    name = method.get("metric", setup.settings.metric)
    if name not in METRICS and name not in plugins.metrics:
        raise InputError(f"{where}: metric: {unknown('metric', name, [*METRICS, *plugins.metrics])}")
    is_share = name in METRICS and METRICS[name].is_share
    if not is_share and not {"theta_p", "theta_p_relative"} & method.keys():
        method["theta_p_relative"] = _RELATIVE_THRESHOLD
    setup = replace(setup, settings=setup.settings.model_copy(update=method), metric_plugin=plugins.metrics.get(name))
    if fault := _fault(setup):
        raise InputError(f"{where} on {setup.dataset}: {fault}")
    return setup


def _fault(setup: Setup) -> str | None:
    metric, settings = setup.metric, setup.settings
    is_regression = setup.data.task == "regression"
    if is_regression and setup.medium != "tables":
        return f'task = "regression" needs a table, and {setup.application} reads this dataset as {setup.medium}'
    if metric.needs == "numbers" and not is_regression:
        return f'{metric.name} is a metric for regression; give the dataset task = "regression", or use another metric'
    if metric.needs != "numbers" and is_regression:
        usual = ", ".join(name for name, each in METRICS.items() if each.needs == "numbers")
        return f'{metric.name} is a metric for classes, and the dataset has task = "regression"; use one of {usual}'
    if metric.needs == "probabilities" and not setup.plugin and not APPLICATIONS[setup.application].probabilities:
        return f"{metric.name} needs probabilities, and {setup.application} gives none"
    if metric.is_share and settings.theta_p_relative is None and not 0 <= settings.theta_p <= _HIGHEST_THRESHOLD:
        return f"theta_p = {settings.theta_p:g} is in the units of {metric.name}, which lies between 0 and 1"
    if fault := setup.splitter.fault():
        return fault
    if settings.most_evaluations < settings.timesteps:
        return f"budget = {settings.budget} is below timesteps = {settings.timesteps}, and each step is an evaluation"
    return None
