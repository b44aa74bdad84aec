"""`[applications.stream]`."""

from pydantic import Field

from ...config.settings import GAMBLING, ApplicationSettings, RuleOptions


class StreamSettings(ApplicationSettings):
    timesteps: int = Field(40, ge=2, le=10_000)
    population: int = Field(6, ge=2, le=10_000)
    generations: int = Field(2, ge=1, le=10_000)

    def rule_options(self) -> RuleOptions:
        return GAMBLING

    def usual_evaluations(self) -> int:
        return 3
