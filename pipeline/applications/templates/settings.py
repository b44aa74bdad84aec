"""`[applications.templates]`."""

from pydantic import Field

from ...config.settings import ApplicationSettings


class TemplatesSettings(ApplicationSettings):
    timesteps: int = Field(12, ge=1, le=10_000)
    population: int = Field(12, ge=2, le=10_000)
    generations: int = Field(4, ge=1, le=10_000)
    depth: int = Field(2, ge=0, le=8)
    fit_seconds: float = Field(1, gt=0, le=86_400)
