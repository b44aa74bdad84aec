"""`[applications.cnn]`."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from ...backbones import BackboneName, Backbones, BackboneSettings, WeightSources
from ...config.settings import DeviceSettings, RaceSettings, left_out_at
from ...config.tomlfile import fold_case, one_of

_MODERN_DEFAULTS = {"batch_size": 64, "multiply_adds_per_pixel": 20_000}


class CnnSettings(BackboneSettings, DeviceSettings, RaceSettings):
    timesteps: int = Field(80, ge=1, le=10_000)
    batch_size: int = Field(32, ge=4, le=4096)
    trial_batches: int = Field(40, ge=1, le=100_000)
    multiply_adds_per_pixel: int = Field(4000, ge=500, le=1_000_000)
    training: Annotated[str, one_of("training", ("plain", "modern"))] = left_out_at("plain")
    precision: Annotated[str, one_of("precision", ("float32", "bfloat16"))] = left_out_at("float32")
    pretrained: BackboneName | None = left_out_at(None)
    backbones: Backbones = Field(default_factory=list, exclude=True)  # It follows from `pretrained`.
    weights: WeightSources = left_out_at({})
    input_size: int = left_out_at(224, ge=32, le=512)

    @model_validator(mode="before")
    @classmethod
    def _with_dependent_defaults(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        if "backbones" in keys:
            raise ValueError('a CNN has one backbone, so write pretrained = "resnet18" in place of backbones')
        name = keys.get("pretrained")
        if name:
            source = keys.get("weights", {})
            return keys | {"backbones": [name], "weights": {name: source} if isinstance(source, str) else source}
        return _MODERN_DEFAULTS | keys if fold_case(keys.get("training", "")) == "modern" else keys

    @model_validator(mode="after")
    def _every_key_is_read(self) -> Self:
        if not self.pretrained and (self.weights or self.input_size != 224):
            raise ValueError('weights and input_size need a backbone, such as pretrained = "resnet18"')
        if self.precision != "float32" and self.is_plain:
            raise ValueError(f'precision = "{self.precision}" needs training = "modern" or a pretrained backbone')
        return self

    @property
    def is_plain(self) -> bool:
        return self.training == "plain" and not self.pretrained

    def kind_of_space(self) -> str:
        if self.pretrained:
            return f"pretrained {self.pretrained}"
        return "" if self.is_plain else "modern"

    def usual_evaluations(self) -> int:
        return 4 if self.is_plain else 2

    def largest_image_size(self) -> int:
        return self.input_size if self.pretrained else super().largest_image_size()

    def pools_stages(self) -> bool:
        return True
