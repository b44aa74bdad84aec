"""`[applications.cnn]`."""

from typing import ClassVar

from pydantic import Field

from ...config.settings import DeviceSettings


class CnnSettings(DeviceSettings):
    timesteps: int = Field(80, ge=1, le=10_000)
    batch_size: int = Field(32, ge=4, le=4096)
    trial_batches: int = Field(40, ge=1, le=100_000)
    multiply_adds_per_pixel: int = Field(4000, ge=500, le=1_000_000)
    usual_evaluations: ClassVar[int] = 4
