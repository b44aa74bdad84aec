"""The algorithms that are designed while they run. Listing them imports only their settings."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ..application import Application
from ..datasets.named import Medium
from ..settings import ApplicationSettings
from .clustering.settings import ClusteringSettings
from .cnn.settings import CnnSettings
from .video.settings import VideoSettings


@dataclass(frozen=True)
class Registered:
    settings: type[ApplicationSettings]
    medium: Medium
    module: str  # Its `build(settings, fold, rng)` gives the application.


APPLICATIONS = {
    "clustering": Registered(ClusteringSettings, "images", f"{__name__}.clustering.application"),
    "cnn": Registered(CnnSettings, "images", f"{__name__}.cnn.application"),
    "video": Registered(VideoSettings, "clips", f"{__name__}.video.application"),
}


def builder(name: str) -> Callable[..., Application[Any]]:
    return import_module(APPLICATIONS[name].module).build
