"""`[applications.clustering]`."""

from pydantic import Field

from ...backbones import BackboneSettings
from ...config.settings import GAMBLING, RuleOptions


class ClusteringSettings(BackboneSettings):
    dimensions: int = Field(32, ge=2, le=256)
    inner_iterations: int = Field(3, ge=1, le=1000)

    def rule_options(self) -> RuleOptions:
        return GAMBLING
