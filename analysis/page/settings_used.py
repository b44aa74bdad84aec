"""The settings that a cell's score depends on.

A key counts as used unless a rule here says that it was not. So a new key reaches Methods without any change here.
"""

from collections.abc import Iterator
from typing import Any

from ...pipeline.applications.cnn.settings import CnnSettings
from ...pipeline.applications.stream.settings import StreamSettings
from ...pipeline.applications.templates.settings import TemplatesSettings
from ...pipeline.backbones import BackboneSettings
from ...pipeline.config.settings import DatasetSettings, Method
from ...pipeline.engine.approach import Approach
from ...pipeline.experiment.grid import Setup

Settings = dict[str, Any]  # An entry of a table has a key such as "options.rate".
DATA_KEYS = frozenset(DatasetSettings.model_fields.keys() - Method.model_fields.keys())
SEARCH_KEYS = frozenset({"population", "generations", "trial_batches", "trial_epochs", "trials"})
_OF_THE_LANDSCAPE = frozenset({"landscape_engine", "landscape_points", "landscape_dimensions"})
_THRESHOLDS = frozenset({"theta_p", "theta_p_relative"})
_NEVER_RESIZED = ("digits", "mnist", "fashion-mnist", "cifar10", "cifar100")


def settings_given(setup: Setup) -> Settings:
    """Whether they are read or not, with the defaults that follow from other keys filled in."""
    settings = setup.settings
    # Not model_dump, which leaves some keys out at their defaults.
    keys = ["timesteps", *(key for key, field in type(settings).model_fields.items() if not field.exclude)]
    values = {key: getattr(settings, key) for key in keys}
    values |= {"theta_t": settings.warm_up, "budget": settings.most_evaluations}
    del values["datasets"], values["theta_p_relative" if settings.theta_p_relative is None else "theta_p"]
    if isinstance(settings, BackboneSettings) and "inception_v3" in settings.backbones:
        values["inception_size"] = settings.inception_size or settings.input_size
    return dict(flattened(values | _of_the_data(setup)))


def settings_used(setup: Setup, approach: Approach) -> Settings:
    unread = {*_unread_by_the_approach(setup, approach), *_unread_by_the_application(setup)}
    return {key: value for key, value in settings_given(setup).items() if key not in unread}


def flattened(values: Settings) -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", entry) for inner, entry in value.items())
        elif value is not None:
            yield key, value


def _of_the_data(setup: Setup) -> Settings:
    """At its default, a dataset's key only says that the files are read as they are. Large images are the exception."""
    usual = DatasetSettings()
    values = {key: value for key, value in setup.data if key in DATA_KEYS and value != getattr(usual, key)}
    values.pop("largest_size", None)
    may_be_resized = setup.medium == "images" and (setup.data.path or setup.dataset not in _NEVER_RESIZED)
    if may_be_resized and not setup.data.image_size:
        values["largest_size"] = setup.data.largest_size
    return values


def _unread_by_the_approach(setup: Setup, approach: Approach) -> Iterator[str]:
    settings = setup.settings
    yield from approach.unread_settings
    efforts = [phase.effort(settings) for phase in approach.phases]
    if not any(effort.most_searches for effort in efforts):
        yield from SEARCH_KEYS - approach.reads
    if not approach.learns:
        yield from _OF_THE_LANDSCAPE
    if "theta_t" in approach.reads and not any(effort.predictions for effort in efforts):  # All is warm-up.
        yield from _THRESHOLDS | _OF_THE_LANDSCAPE
    if len(approach.phases) > 1 and settings.theta_p_relative is None:  # OffMAR has no warm-up.
        yield "theta_t"


def _unread_by_the_application(setup: Setup) -> Iterator[str]:
    settings = setup.settings
    if isinstance(settings, TemplatesSettings | StreamSettings):
        yield from _OF_THE_LANDSCAPE
    if isinstance(settings, BackboneSettings):
        yield from (f"weights.{name}" for name in settings.weights if name not in settings.backbones)
        if not settings.backbones:
            yield "input_size"
    if isinstance(settings, CnnSettings) and settings.pretrained:
        yield from ("training", "multiply_adds_per_pixel")
    if isinstance(settings, CnnSettings) and settings.is_plain:
        yield "precision"
