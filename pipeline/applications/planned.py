"""Settings of the paper's applications that can be planned but not yet run."""

from pydantic import Field

from ..settings import ApplicationSettings


class CnnSettings(ApplicationSettings):
    timesteps: int = Field(80, ge=1, le=10_000)


class VideoSettings(ApplicationSettings):
    timesteps: int = Field(100, ge=1, le=10_000)
    backbones: list[str] | None = None
    weights: dict[str, str] = Field(default_factory=dict)
