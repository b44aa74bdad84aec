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
# The numbers of channels at the ends of the two stages before the last.
_EARLIER_WIDTHS = dict.fromkeys(WIDTHS, (512, 1024)) | {
    "bn_inception": (320, 608),
    "inception_v3": (288, 768),
    "googlenet": (480, 832),
    "mobilenet_v2": (32, 96),
    "shufflenet_v2_x1_0": (116, 232),
    "resnet18": (128, 256),
}
STAGE_WIDTHS = {name: (*_EARLIER_WIDTHS[name], width) for name, width in WIDTHS.items()}
INCEPTION_SIZE = 299
RANDOM = "random"
_FILE_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")
BackboneName = Annotated[str, one_of("backbone", WIDTHS)]
Backbones = Annotated[list[BackboneName], AfterValidator(distinct)]
WeightSources = dict[BackboneName, Annotated[str, Field(min_length=1)]]


def is_weights_file(source: str | None) -> bool:
    return source is not None and source.lower().endswith(_FILE_SUFFIXES)


def weights_advice(backbone: str) -> str:
    return (
        f'Set weights.{backbone} to a file or a Hugging Face name (or to "random", for a trial), '
        "or leave it out of `backbones`"
    )


class BackboneSettings(ApplicationSettings):
    backbones: Backbones = Field(default_factory=list)
    weights: WeightSources = Field(default_factory=dict)
    input_size: int = Field(224, ge=32, le=512)
    # None means input_size. A manifest leaves that out, as the manifests of the first release do.
    inception_size: int | None = Field(None, ge=75, le=512, exclude_if=lambda size: size is None)

    @model_validator(mode="after")
    def _settle_inception_size(self) -> Self:
        """Inception-v3 gets the size that it was trained on, unless a size is given."""
        size = self.inception_size
        if size is None:
            size = self.input_size if "input_size" in self.model_fields_set else INCEPTION_SIZE
        if "inception_v3" in self.backbones and size < 75:
            raise ValueError("inception_v3 needs an input_size or an inception_size of at least 75")
        is_resized = "inception_v3" in self.backbones and size != self.input_size
        object.__setattr__(self, "inception_size", size if is_resized else None)  # The settings are frozen.
        return self

    def resized_for(self, backbone: str) -> int | None:
        """The side to which frames are scaled for this backbone, if it is not input_size."""
        return self.inception_size if backbone == "inception_v3" else None

    def backbone_names(self) -> list[str]:
        return self.backbones

    def frames_per_clip(self) -> int | None:
        """None for an application that takes images."""
        return None

    def pools_stages(self) -> bool:
        """Whether the features come from each of the backbone's three stages, and not only from the last."""
        return False

    def needs_pixels(self) -> bool:
        """Whether the cache must keep what the backbones saw, so that they can be trained further."""
        return False

    def beside(self, folder: Path) -> Self:
        files = {name: source for name, source in self.weights.items() if is_weights_file(source)}
        found = {name: str(folder / Path(source).expanduser()) for name, source in files.items()}
        return super().beside(folder).model_copy(update={"weights": self.weights | found})

    def kind_of_space(self) -> str:
        return ", ".join(sorted(self.backbones))
