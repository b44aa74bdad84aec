"""`[applications.clustering]`."""

from typing import ClassVar

from pydantic import Field

from ...backbones import BackboneSettings


class ClusteringSettings(BackboneSettings):
    dimensions: int = Field(32, ge=2, le=256)
    inner_iterations: int = Field(3, ge=1, le=1000)
    random_schedules: ClassVar[bool] = True
