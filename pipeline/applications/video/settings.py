"""`[applications.video]`."""

from pydantic import Field

from ...backbones import OF_THE_PAPER, Backbones, BackboneSettings
from ...config.settings import GAMBLING, DeviceSettings, RaceSettings, RuleOptions


class VideoSettings(BackboneSettings, DeviceSettings, RaceSettings):
    timesteps: int = Field(100, ge=1, le=10_000)
    backbones: Backbones = Field(list(OF_THE_PAPER), min_length=1)
    frames: int = Field(16, ge=10, le=64)
    batch_size: int = Field(16, ge=1, le=4096)
    trial_epochs: int = Field(1, ge=1, le=1000)
    finetune: bool = False

    def rule_options(self) -> RuleOptions:
        return GAMBLING

    def frames_per_clip(self) -> int | None:
        return self.frames

    def needs_pixels(self) -> bool:
        return self.finetune
