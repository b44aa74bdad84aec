"""Pretrained image networks. This module lists them without importing torch."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from ..config.settings import ApplicationSettings
from ..config.tomlfile import distinct, one_of

# Each with the number of features that it gives. But for BN-Inception, the names are torchvision's.
OF_THE_PAPER = {
    "bn_inception": 1024,
    "resnet50": 2048,
    "resnet101": 2048,
    "inception_v3": 2048,
    "googlenet": 1024,
    "resnext50_32x4d": 2048,
    "mobilenet_v2": 1280,
    "shufflenet_v2_x1_0": 1024,
    "wide_resnet50_2": 2048,
}
WIDTHS = OF_THE_PAPER | {"resnet18": 512}
RANDOM = "random"
FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
_Name = Annotated[str, one_of("backbone", WIDTHS)]
Backbones = Annotated[list[_Name], AfterValidator(distinct)]


class BackboneSettings(ApplicationSettings):
    backbones: Backbones = Field(default_factory=list)
    weights: dict[_Name, Annotated[str, Field(min_length=1)]] = Field(default_factory=dict)
    input_size: int = Field(224, ge=32, le=512)

    @model_validator(mode="after")
    def _large_enough(self) -> Self:
        if "inception_v3" in self.backbones and self.input_size < 75:
            raise ValueError("inception_v3 needs an input_size of at least 75")
        return self

    def backbone_names(self) -> list[str]:
        return self.backbones

    def frames_per_clip(self) -> int | None:
        """None for an application that takes images."""
        return None

    def needs_pixels(self) -> bool:
        """Whether the cache must keep what the backbones saw, so that they can be trained further."""
        return False

    def beside(self, folder: Path) -> Self:
        files = {name: source for name, source in self.weights.items() if source.lower().endswith(FILE_SUFFIXES)}
        found = {name: str(folder / Path(source).expanduser()) for name, source in files.items()}
        return self.model_copy(update={"weights": self.weights | found})
