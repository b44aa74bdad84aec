"""The algorithms that are designed while they run. Listing them imports only their settings."""

from dataclasses import dataclass

from ..config.settings import ApplicationSettings, Medium
from ..datasets.splits import Splitter
from ..datasets.windows import InWindows
from .clustering.settings import ClusteringSettings
from .cnn.settings import CnnSettings
from .stream.settings import StreamSettings
from .templates.settings import TemplatesSettings
from .video.settings import VideoSettings


@dataclass(frozen=True)
class Registered:
    settings: type[ApplicationSettings]
    media: tuple[Medium, ...]
    module: str
    name: str  # Of its class in that module, or of a function that makes one.
    probabilities: bool = True  # Whether that class has `predict_proba`, which planning must know without importing it.
    splitter: type[Splitter] = Splitter

    @property
    def predictor_module(self) -> str:
        """Its `load` reads an exported model."""
        return f"{self.module.rpartition('.')[0]}.predictor"


APPLICATIONS = {
    "clustering": Registered(
        ClusteringSettings, ("images",), f"{__name__}.clustering.application", "Clustering", probabilities=False
    ),
    "cnn": Registered(CnnSettings, ("images",), f"{__name__}.cnn.kinds", "build"),
    "video": Registered(VideoSettings, ("clips",), f"{__name__}.video.application", "Video"),
    "templates": Registered(TemplatesSettings, ("images", "tables"), f"{__name__}.templates.application", "Templates"),
    "stream": Registered(StreamSettings, ("tables",), f"{__name__}.stream.application", "Stream", splitter=InWindows),
}
