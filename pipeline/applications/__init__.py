"""The algorithms that are designed while they run. Listing them imports only their settings."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ..application import Application
from ..datasets.named import Medium
from ..errors import InputError
from ..settings import ApplicationSettings
from .clustering.settings import ClusteringSettings
from .planned import CnnSettings, VideoSettings


@dataclass(frozen=True)
class Registered:
    settings: type[ApplicationSettings]
    medium: Medium
    module: str | None  # Its `build(settings, fold, rng)` gives the application. None: it can only be planned.


APPLICATIONS = {
    "clustering": Registered(ClusteringSettings, "images", f"{__name__}.clustering.application"),
    "cnn": Registered(CnnSettings, "images", None),
    "video": Registered(VideoSettings, "clips", None),
}


def module_of(name: str) -> str:
    module = APPLICATIONS[name].module
    if module is None:
        raise InputError(
            f"this version of onmar can plan the {name} application but not run it; take it out of the experiment"
        )
    return module


def builder(name: str) -> Callable[..., Application[Any]]:
    return import_module(module_of(name)).build
